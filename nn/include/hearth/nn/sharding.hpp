#pragma once

// Parameters that are spread over the ranks, as they are at ZeRO stage 3.

#include <hearth/core/communicator.hpp>

namespace hearth::nn {

/// Builds a model that no rank could hold. While it lives, each parameter that this thread
/// registers in a module is cut over the ranks at once, with the values of rank 0. So registering
/// is collective, and later writes need GatheredParameters.
class [[nodiscard]] ShardedInit {
 public:
  explicit ShardedInit(Communicator comm = {});
  ~ShardedInit();
  ShardedInit(const ShardedInit&) = delete;
  ShardedInit& operator=(const ShardedInit&) = delete;

 private:
  Communicator comm_;
  const Communicator* outer_;
};

/// While it lives, these parameters have all their values on every rank. What is written to them is
/// kept, and all ranks must write the same. Those that are not sharded are passed over. Collective.
class [[nodiscard]] GatheredParameters {
 public:
  explicit GatheredParameters(const std::vector<Tensor>& parameters);
  GatheredParameters(const GatheredParameters&) = delete;
  GatheredParameters& operator=(const GatheredParameters&) = delete;
  ~GatheredParameters() = default;

 private:
  std::vector<std::shared_ptr<void>> held_;
};

}  // namespace hearth::nn
