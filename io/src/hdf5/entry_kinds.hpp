#pragma once

// The attributes that tell what kind of StateDict entry a dataset was. A Tensor has none.

namespace hearth::detail::hdf5 {

/// 1 on a Scalar.
inline constexpr const char* scalar_attribute = "hearth_scalar";
/// A DNDarray's split axis, or `replicated`.
inline constexpr const char* split_attribute = "hearth_split";
inline constexpr int replicated = -1;
/// 1 on Replicas, whose axis 0 counts the ranks that saved them.
inline constexpr const char* replicas_attribute = "hearth_replicas";

}  // namespace hearth::detail::hdf5
