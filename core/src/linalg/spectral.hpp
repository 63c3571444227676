#pragma once

#include "linalg/operands.hpp"

namespace hearth::detail {

/// `linalg::svd` without full matrices, of a `factorable` operand. Without vectors, only S is set.
linalg::SvdResult thin_svd(const char* op, const DNDarray& x, bool with_vectors = true);

}  // namespace hearth::detail
