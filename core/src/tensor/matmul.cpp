#include "tensor/matmul.hpp"

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "tensor/precision.hpp"
#include "tensor/promotion.hpp"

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

Shape stack_of(const Shape& shape) {
  return {shape.begin(), shape.begin() + std::max(shape.size() - 2, 0)};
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
  // A stack of equal products needs only one, and oneDNN refuses it.
  if (out.ndim() == 3 && out.shape(0) > 1 && a.strides()[0] == 0 && b.strides()[0] == 0) {
    matmul_into(out[0], a[0], b[0], bias);
    out[Slice{1}] = out[0];
    return;
  }
  if (is_integer(out.dtype())) return integer_matmul_into(out, a, b);
  // A sum of zeros and ones may round, but never to 0, so float32 serves for bool too.
  if (out.dtype() == bool_ ||
      (is_16_bit_float(out.dtype()) && !backend_of(out).multiplies(out.dtype()))) {
    const Tensor wide = empty_strided(out.shape(), strides_like(out), float32, out.device());
    matmul_into(wide, a.astype(float32), b.astype(float32), widened(bias));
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

void add_matmul_to(const Tensor& out, const Tensor& a, const Tensor& b) {
  Tensor packed[3];
  backend_of(out).matmul({out.dtype(), 1, out.shape(0), out.shape(1), a.shape(1),
                          usable_matrix(a, packed[0]), usable_matrix(b, packed[1]),
                          usable_matrix(out, packed[2]), nullptr, true});
}

Shape matmul_shape(const Shape& a, const Shape& b) {
  if (a.empty() || b.empty()) {
    fail<ValueError>("matmul: both need an axis, but the shapes are {} and {}; use *", a, b);
  }
  if (a.back() != b[std::max(b.size() - 2, 0)]) {
    fail<ValueError>("matmul: inner sizes differ: {} and {}", a, b);
  }
  Shape shape = broadcast_shapes("matmul", stack_of(a), stack_of(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  checked_size("matmul", shape);
  return shape;
}

DType matmul_dtype(DType a, DType b) {
  const DType dtype = promoted("matmul", a, b);
  return compute_dtype(dtype) == float32 ? get_autocast_dtype().value_or(dtype) : dtype;
}

Tensor matmul_as(DType dtype, const Tensor& a, const Tensor& b) {
  const Shape shape = matmul_shape(a.shape(), b.shape());
  const Tensor left = (a.ndim() == 1 ? a[{newaxis}] : a).astype(dtype);
  const Tensor right = (b.ndim() == 1 ? b[{ellipsis, newaxis}] : b).astype(dtype);
  if (product(stack_of(b.shape())) == 1) {
    const Tensor matrix = right.ndim() == 2 ? right : right.flatten(0, -2);
    return multiply_matrices(left.flatten(0, -2), matrix).reshape(shape);
  }
  const Shape stack = broadcast_shapes("matmul", stack_of(a.shape()), stack_of(b.shape()));
  return multiply_matrices(as_stack(left, stack), as_stack(right, stack)).reshape(shape);
}

}  // namespace detail

Tensor matmul(const Tensor& a, const Tensor& b) {
  detail::check_same_device("matmul", a, b);
  return detail::matmul_as(detail::matmul_dtype(a.dtype(), b.dtype()), a, b);
}

}  // namespace hearth
