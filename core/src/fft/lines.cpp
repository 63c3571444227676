#include "fft/lines.hpp"

#include <cmath>
#include <hearth/core/elementwise.hpp>

#include "array/finite.hpp"
#include "base/dispatch.hpp"
#include "fft/roots.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail::fourier {
namespace {

Tensor padded(const Tensor& x, int axis, Index extent, DType dtype) {
  const Index given = x.shape(axis);
  if (given == extent) return x.astype(dtype);
  Tensor result = empty_along(x, axis, extent, dtype);
  result.narrow(axis, 0, given).copy_(x);
  result.narrow(axis, given, extent - given).zero_();
  return result;
}

/// A side of a call: the dense `x`, with `inner` elements between the points of a line.
FourierLines lines_of(const Tensor& x, Index length, Index inner) {
  return {x.raw_data(), length * inner, inner, 1};
}

/// From `[rows, length, inner]` to `[length, rows, inner]`, both contiguous.
void transpose_into(const Tensor& result, const Tensor& x, Transform kind) {
  const Index rows = x.shape(0);
  const Index length = x.shape(1);
  const Index inner = x.shape(2);
  backend_of(x).fourier().transform({kind,
                                     x.dtype(),
                                     rows,
                                     length,
                                     inner,
                                     lines_of(x, length, inner),
                                     {result.raw_data(), inner, rows * inner, 1}});
}

/// The four steps of across_ranks.cpp on one rank, for a call on `x` and `result`.
void transform_as_matrices(const Tensor& result, const Tensor& x, const FourierCall& call,
                           Index height) {
  const Index width = call.length / height;
  const Tensor matrix = Tensor::empty({height, width, call.inner}, {x.dtype(), x.device()});
  const Index row = width * call.inner;
  for (Index slab = 0; slab < call.outer; ++slab) {
    const auto slab_of = [&](const Tensor& side) {
      return strided_view(side, {matrix.size()}, {1}, slab * matrix.size());
    };
    backend_of(x).fourier().transform({call.kind, call.dtype, 1, height, row,
                                       lines_of(slab_of(x), height, row),
                                       lines_of(matrix, height, row)});
    apply_twiddles(matrix, 0, call.length, call.kind);
    transpose_into(slab_of(result), matrix, call.kind);
  }
}

Tensor transform_complex(Tensor x, const Step& step) {
  constexpr Index least_height = 16;
  if (!is_dense(x)) x = x.clone();
  Tensor result = is_sole_owner(x) ? x : empty_like(x);
  const Index inner = x.strides()[step.axis];
  const FourierCall call{step.kind,
                         x.dtype(),
                         x.size() / (step.length * inner),
                         step.length,
                         inner,
                         lines_of(x, step.length, inner),
                         lines_of(result, step.length, inner)};
  FourierKernels& kernels = backend_of(x).fourier();
  const Index height = kernels.prefers_short_lines(step.length) ? squarest_height(step.length) : 1;
  if (height >= least_height) {
    transform_as_matrices(result, x, call, height);
  } else {
    kernels.transform(call);
  }
  return result;
}

/// Along the last axis.
Tensor transform_real(Tensor x, const Step& step, DType result_dtype) {
  const int last = x.ndim() - 1;
  const bool to_real = step.kind == Transform::to_real;
  if (!x.is_contiguous() || (to_real && !is_sole_owner(x))) x = x.clone();
  if (to_real) {
    const auto make_real = [&](Index term) {
      x.narrow(last, term, 1) = real(x.narrow(last, term, 1));
    };
    make_real(0);
    if (step.length % 2 == 0) make_real(step.length / 2);
  }
  Tensor result = empty_along(x, last, step.out_extent(), result_dtype);
  const auto lines = [&](const Tensor& side) {
    return FourierLines{side.raw_data(), side.shape(last), 1, 1};
  };
  backend_of(x).fourier().transform({step.kind, spectrum_dtype(x.dtype()), x.size() / x.shape(last),
                                     step.length, 1, lines(x), lines(result)});
  return result;
}

}  // namespace

DType spectrum_dtype(DType dtype) {
  return real_dtype(working_dtype(dtype)) == float32 ? complex64 : complex128;
}

Tensor transform_lines(Tensor x, const Step& step) {
  const DType spectrum = spectrum_dtype(x.dtype());
  const DType in = step.kind == Transform::from_real ? real_dtype(spectrum) : spectrum;
  const DType out = step.kind == Transform::to_real ? real_dtype(spectrum) : spectrum;
  if (x.size() == 0) return empty_along(x, step.axis, step.out_extent(), out);
  if (step.length == 1) {
    const Tensor result = empty_along(x, step.axis, 1, out);
    return result.copy_(step.kind == Transform::to_real ? real(x.astype(in)) : x);
  }
  if (!has_real_side(step.kind)) {
    x = padded(x, step.axis, step.length, in);
    return transform_complex(std::move(x), step);
  }
  const int last = x.ndim() - 1;
  x = padded(x.transpose(step.axis, last), last, step.in_extent(), in);
  return transform_real(std::move(x), step, out).transpose(step.axis, last);
}

Tensor transform_and_transpose(const Tensor& x, Transform kind) {
  if (x.size() == 0 || x.shape(1) == 1) return x.transpose(0, 1).clone();
  Tensor result = Tensor::empty({x.shape(1), x.shape(0), x.shape(2)}, {x.dtype(), x.device()});
  transpose_into(result, x.contiguous(), kind);
  return result;
}

Index squarest_height(Index length) {
  auto height = static_cast<Index>(std::sqrt(static_cast<double>(length)));
  while (length % height != 0) --height;
  return height;
}

}  // namespace hearth::detail::fourier
