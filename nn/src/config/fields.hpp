#pragma once

// The one list of settings, from which they are read, checked and printed.

#include <hearth/nn/engine_config.hpp>

#include "option_checks.hpp"

namespace hearth::detail {

using Betas = std::array<double, 2>;

struct Field {
  const char* name;
  std::variant<bool*, int*, Index*, double*, std::string*, Betas*, optim::PerGroup*,
               std::optional<Index>*, std::optional<double>*, std::optional<DType>*>
      target;
  Range range = non_negative;  ///< Of each of its numbers.
  bool required = false;       ///< It has no default.
};
using Fields = std::vector<Field>;

/// The top level's own.
Fields fields_of(nn::EngineConfig& config);
Fields data_type_fields(nn::EngineConfig& config);
Fields fields_of(nn::Fp16Config& fp16);
Fields fields_of(nn::Bf16Config& bf16);
/// Without the two kinds of offload.
Fields fields_of(nn::ZeroConfig& zero);
Fields fields_of(optim::OptimizerOptions& optimizer);
Fields fields_of(nn::SchedulerOptions& scheduler);

/// Calls `visit` with each of the fields above, and its path.
void for_each_field(nn::EngineConfig config,
                    const std::function<void(const std::string&, const Field&)>& visit);

const char* type_name(const optim::OptimizerOptions& optimizer);
const char* type_name(const nn::SchedulerOptions& scheduler);

/// The numbers that a field holds now.
std::vector<double> numbers_in(const Field& field);

}  // namespace hearth::detail
