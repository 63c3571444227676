#pragma once

// A parameter that keeps its shape, dtype and device while its values lie in shards.

#include <hearth/core/dndarray.hpp>

#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

/// Frees the parameter's values, which `shards` hold in row order, and gives it their dtype.
void make_absent(const Tensor& parameter, const std::string& name, const DNDarray& shards,
                 Device device);

/// Null for a tensor that has its values.
const DNDarray* shards_of(const Tensor& x);

/// Converts and moves an absent parameter's shards. Not collective.
void convert_absent(const Tensor& parameter, DType dtype, Device device);

/// Lends an absent parameter its values while it lives. Its gradient and hooks are left alone.
class Presence {
 public:
  /// `whole` is contiguous, and has the parameter's size, dtype and device.
  Presence(const Tensor& parameter, const Tensor& whole);
  /// What has been written meanwhile goes into this rank's shard.
  ~Presence();
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;

 private:
  Tensor parameter_;
  Tensor whole_;
  std::shared_ptr<Storage> absent_;
  std::uint64_t version_;
};

}  // namespace hearth::detail
