#pragma once

// The inspection functions of the array API standard. None communicates.

#include <hearth/core/dtype_functions.hpp>

namespace hearth::info {

inline constexpr std::string_view array_api_version = "2024.12";

struct Capabilities {
  bool boolean_indexing = true;
  bool data_dependent_shapes = true;
  int max_dimensions = max_ndim;
};

struct DefaultDTypes {
  DType real_floating = float32;
  DType complex_floating = complex64;
  DType integral = int64;
  DType indexing = int64;
};

constexpr Capabilities capabilities() { return {}; }

inline Device default_device() { return get_device(); }
/// The CPU, and then each GPU that this rank can use.
std::vector<Device> devices();

// All devices have the same dtypes, which include the 16-bit floats that the standard lacks.
constexpr DefaultDTypes default_dtypes() { return {}; }
std::vector<DType> dtypes();
/// Those of a kind, or of any of several, as `isdtype` names them.
std::vector<DType> dtypes(const DTypeKind& kind);
std::vector<DType> dtypes(std::initializer_list<DTypeKind> kinds);

}  // namespace hearth::info
