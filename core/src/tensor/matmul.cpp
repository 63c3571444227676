#include "tensor/matmul.hpp"

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "tensor/precision.hpp"

namespace hearth {
namespace detail {
namespace {

std::optional<Matrix> as_matrix(const Tensor& x) {
  const int last = x.ndim() - 1;
  const Index batch_stride = x.ndim() == 3 && x.shape()[0] > 1 ? x.strides()[0] : 0;
  for (const bool transposed : {false, true}) {
    const int along = transposed ? last - 1 : last;
    const int across = transposed ? last : last - 1;
    const Index length = x.shape()[along];
    const Index leading = x.shape()[across] > 1 ? x.strides()[across] : length;
    if ((length == 1 || x.strides()[along] == 1) && leading >= length &&
        (batch_stride == 0 || batch_stride >= leading * x.shape()[across])) {
      return Matrix{x.raw_data(), leading, transposed, batch_stride};
    }
  }
  return std::nullopt;
}

/// Copies `x` into `packed` if its strides are none that a matrix library takes.
Matrix usable_matrix(const Tensor& x, Tensor& packed) {
  if (const auto matrix = as_matrix(x)) return *matrix;
  packed = x.detach().clone();
  return usable_matrix(packed, packed);
}

/// `x` broadcast to the stack's shape, with the stack's axes merged into one.
Tensor as_stack(const Tensor& x, Shape stack) {
  const Index count = product(stack);
  stack.push_back(x.shape(-2));
  stack.push_back(x.shape(-1));
  return x.broadcast_to(stack).reshape({count, x.shape(-2), x.shape(-1)});
}

Tensor multiply_matrices(const Tensor& a, const Tensor& b) {
  Shape shape = a.shape();
  shape.back() = b.shape(-1);
  Tensor result = Tensor::empty(shape, {a.dtype(), a.device()});
  matmul_into(result, a, b);
  if (needs_recording(a, b)) {
    const SavedTensor left = b.requires_grad() ? SavedTensor(a) : SavedTensor();
    const SavedTensor right = a.requires_grad() ? SavedTensor(b) : SavedTensor();
    record("matmul", result, {a, b}, [left, right](BackwardContext& context) {
      const auto set = [&](int input, const Tensor& first, const Tensor& second) {
        Tensor gradient = context.allocate_gradient(input);
        matmul_into(gradient, first, second);
        context.set_gradient(input, std::move(gradient));
      };
      if (context.needs(0)) set(0, context.gradient, context.saved(right).transpose(-1, -2));
      if (context.needs(1)) set(1, context.saved(left).transpose(-1, -2), context.gradient);
    });
  }
  return result;
}

}  // namespace

void matmul_into(const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& bias) {
  if (out.size() == 0) return;
  const NoGrad no_grad;
  if (a.shape(-1) == 0) {
    bias.defined() ? out.copy_(bias) : out.zero_();
    return;
  }
  if (is_16_bit_float(out.dtype()) && !backend_of(out).multiplies(out.dtype())) {
    const Tensor wide = empty_strided(out.shape(), strides_like(out), float32, out.device());
    matmul_into(wide, widened(a), widened(b), widened(bias));
    out.copy_(wide);
    return;
  }
  Tensor packed[3];
  const Tensor dense_bias = bias.defined() ? bias.contiguous() : bias;
  backend_of(out).matmul({out.dtype(), out.ndim() == 3 ? out.shape(0) : 1, out.shape(-2),
                          out.shape(-1), a.shape(-1), usable_matrix(a, packed[0]),
                          usable_matrix(b, packed[1]), usable_matrix(out, packed[2]),
                          bias.defined() ? dense_bias.raw_data() : nullptr});
  if (packed[2].defined()) out.copy_(packed[2]);
}

}  // namespace detail

Tensor matmul(const Tensor& a, const Tensor& b) {
  using detail::fail;
  detail::check_same_device("matmul", a, b);
  if (a.ndim() == 0 || b.ndim() == 0 || a.shape(-1) != b.shape(b.ndim() == 1 ? 0 : -2)) {
    fail<ValueError>("matmul: inner sizes differ: {} and {}", a.shape(), b.shape());
  }
  DType dtype = result_type(a.dtype(), b.dtype());
  if (detail::compute_dtype(dtype) == float32) dtype = get_autocast_dtype().value_or(dtype);
  if (!is_floating(dtype) && !is_complex(dtype)) {
    fail<TypeError>("matmul: {} is not supported; convert it with astype", dtype);
  }
  const Tensor left = (a.ndim() == 1 ? a[{newaxis}] : a).astype(dtype);
  const Tensor right = (b.ndim() == 1 ? b[{ellipsis, newaxis}] : b).astype(dtype);
  const Shape stack =
      detail::broadcast_shapes("matmul", {left.shape().begin(), left.shape().end() - 2},
                               {right.shape().begin(), right.shape().end() - 2});
  Shape shape = stack;
  if (a.ndim() > 1) shape.push_back(a.shape(-2));
  if (b.ndim() > 1) shape.push_back(b.shape(-1));
  const Tensor result = right.ndim() == 2
                            ? detail::multiply_matrices(left.flatten(0, -2), right)
                            : detail::multiply_matrices(detail::as_stack(left, stack),
                                                        detail::as_stack(right, stack));
  return result.reshape(shape);
}

}  // namespace hearth
