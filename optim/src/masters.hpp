#pragma once

#include <hearth/core/elementwise.hpp>

namespace hearth::detail {

/// The entry of a parameter's state that holds its float32 copy.
inline constexpr const char* master_name = "master_param";

/// Where someone else has written to the parameter, its value wins over the master's.
inline Expr newest_of(Expr master, Expr parameter) {
  return where(master.astype(parameter.dtype()) == parameter, master, parameter);
}

}  // namespace hearth::detail
