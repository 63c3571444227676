#include "fft/lines.hpp"

#include <hearth/core/elementwise.hpp>

#include "array/finite.hpp"
#include "base/dispatch.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail::fourier {
namespace {

Tensor empty_along(const Tensor& x, int axis, Index extent, DType dtype) {
  Shape shape = x.shape();
  shape[axis] = extent;
  return Tensor::empty(shape, {dtype, x.device()});
}

Tensor padded(const Tensor& x, int axis, Index extent, DType dtype) {
  const Index given = x.shape(axis);
  if (given == extent) return x.astype(dtype);
  Tensor result = empty_along(x, axis, extent, dtype);
  result.narrow(axis, 0, given).copy_(x);
  result.narrow(axis, given, extent - given).zero_();
  return result;
}

Tensor transform_complex(Tensor x, const Step& step) {
  if (!is_dense(x)) x = x.clone();
  const Index inner = x.strides()[step.axis];
  const Index outer = x.size() / (step.length * inner);
  // One line has to be copied to be transformed in place.
  Tensor result = outer * inner > 1 && is_sole_owner(x) ? x : empty_like(x);
  const auto lines = [&](const Tensor& side) {
    return FourierLines{side.raw_data(), step.length * inner, inner, 1};
  };
  backend_of(x).fourier().transform(
      {step.kind, x.dtype(), outer, step.length, inner, lines(x), lines(result)});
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
  const Index rows = x.shape(0);
  const Index length = x.shape(1);
  const Index inner = x.shape(2);
  if (x.size() == 0 || length == 1) return x.transpose(0, 1).clone();
  const Tensor source = x.contiguous();
  Tensor result = Tensor::empty({length, rows, inner}, {x.dtype(), x.device()});
  backend_of(x).fourier().transform({kind,
                                     x.dtype(),
                                     rows,
                                     length,
                                     inner,
                                     {source.raw_data(), length * inner, inner, 1},
                                     {result.raw_data(), inner, rows * inner, 1}});
  return result;
}

}  // namespace hearth::detail::fourier
