#pragma once

// Products of distributed arrays, in every dtype. Integers are exact, and wrap on overflow.

#include <hearth/core/dndarray.hpp>

namespace hearth {

/// The matrix product, with NumPy's rules for vectors and stacks.
///
/// The result is cut like the first operand that is split along an axis which the result has in
/// full. If split operands have no such axis, a number or vector is replicated, and any other
/// result has the default cut along its longest axis. Collective, unless one operand gives the cut
/// and the other is replicated or cut like it.
DNDarray matmul(const DNDarray& a, const DNDarray& b);

/// Sums the products over pairs of axes. The result has the other axes of `a` and then those of
/// `b`, and is cut like the first operand that is split along one of them. Collective as `matmul`.
DNDarray tensordot(const DNDarray& a, const DNDarray& b, const Shape& a_axes, const Shape& b_axes);
/// The same for the last `axes` axes of `a` and the first of `b`.
DNDarray tensordot(const DNDarray& a, const DNDarray& b, int axes = 2);

/// The sum of `conj(a) * b` along `axis`, with the cut and communication of that expression. The
/// other axes broadcast. `axis` must be negative if the operands differ in their number of axes.
DNDarray vecdot(const DNDarray& a, const DNDarray& b, int axis = -1);

/// `a[i] * b[j]` for two vectors, cut like the first that is split. If both are, `b` is gathered.
DNDarray outer(const DNDarray& a, const DNDarray& b);

}  // namespace hearth
