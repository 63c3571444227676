#include "autograd/node.hpp"
#include "backend/layer_kernels.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/fused.hpp"
#include "functional/kernel_operands.hpp"

namespace hearth::detail {
namespace {

/// [batch, heads, tokens, width] views.
struct Qkv {
  Tensor q, k, v;
};

Heads heads_of(const Tensor& x) {
  return {x.raw_data(), {x.strides()[0], x.strides()[1], x.strides()[2]}};
}

/// Tokens outside heads, as the layers on both sides have them.
Shape token_major(const Shape& shape) { return dense_strides(shape, {0, 2, 1, 3}); }

/// Part `number` of the `count` that a contiguous [batch, tokens, count * heads * width] holds.
Tensor part_of(const Tensor& x, Index heads, Index number = 0, Index count = 1) {
  const Index length = x.shape(2);
  const Index width = length / count / heads;
  return strided_view(x, {x.shape(0), heads, x.shape(1), width},
                      {x.shape(1) * length, width, length, 1}, number * heads * width);
}

Qkv unpacked(const Tensor& qkv, Index heads) {
  return {part_of(qkv, heads, 0, 3), part_of(qkv, heads, 1, 3), part_of(qkv, heads, 2, 3)};
}

/// Gapless, in the order of its own memory if the width is innermost, and with no stride of 0.
Tensor usable(const Tensor& x) {
  const Shape strides = x.is_contiguous() ? row_major_strides(x.shape()) : token_major(x.shape());
  return strided_view(aligned(x, strides), x.shape(), strides);
}

bool may_fuse(const Tensor& x, Index width) {
  return backend_of(x).gpu_layers() != nullptr && is_16_bit_float(x.dtype()) && x.size() > 0 &&
         width % AttentionCall::width_step == 0;
}

/// What both passes need, apart from the operands and the result.
class Attention {
 public:
  Attention(const Tensor& q, double scale, bool causal)
      : kernels_(backend_of(q).gpu_layers()),
        statistics_(Tensor::empty({q.shape(0), q.shape(1), q.shape(2)}, {float32, q.device()})),
        scale_(static_cast<float>(scale)),
        causal_(causal) {}

  /// False if there is no kernel.
  bool forward(const Qkv& in, const Tensor& out, bool is_tracked) const {
    const AttentionCall call = call_of(in, out);
    if (call.keys == 1 || !kernels_->attends(call, is_tracked)) return false;
    kernels_->attention(call);
    return true;
  }

  void backward(const Qkv& in, const Tensor& out, const Tensor& dout, const Qkv& gradients) const {
    AttentionCall call = call_of(in, out);
    call.dq = gradients.q.raw_data();
    call.dk = gradients.k.raw_data();
    call.dv = gradients.v.raw_data();
    call.dout = dout.raw_data();
    kernels_->attention_backward(call);
  }

 private:
  AttentionCall call_of(const Qkv& in, const Tensor& out) const {
    const Shape& shape = in.q.shape();
    return {in.q.dtype(),
            shape[0],
            shape[1],
            shape[2],
            in.k.shape(2),
            shape[3],
            causal_,
            scale_,
            heads_of(in.q),
            heads_of(in.k),
            heads_of(in.v),
            heads_of(out),
            statistics_.data<float>()};
  }

  GpuLayerKernels* kernels_;
  Tensor statistics_;
  float scale_;
  bool causal_;
};

Tensor with_same_strides(const Tensor& x) {
  return empty_strided(x.shape(), x.strides(), x.dtype(), x.device());
}

}  // namespace

Tensor fused_attention(const Tensor& q, const Tensor& k, const Tensor& v, double scale,
                       bool causal) {
  if (q.ndim() != 4 || k.ndim() != 4 || !may_fuse(q, q.shape(3)) || k.size() == 0 ||
      k.shape() != v.shape() || k.shape(0) != q.shape(0) || k.shape(1) != q.shape(1)) {
    return {};
  }
  const Qkv in{usable(q), usable(k), usable(v)};
  Tensor y = with_same_strides(in.q);
  const Attention attention(in.q, scale, causal);
  if (!attention.forward(in, y, needs_recording(q, k, v))) return {};
  if (!needs_recording(q, k, v)) return y;

  const std::array saved{SavedTensor(in.q), SavedTensor(in.k), SavedTensor(in.v), SavedTensor(y)};
  record(
      "scaled_dot_product_attention", y, {q, k, v}, [attention, saved](BackwardContext& context) {
        const Qkv own{context.saved(saved[0]), context.saved(saved[1]), context.saved(saved[2])};
        const Tensor out = context.saved(saved[3]);
        Qkv gradients{with_same_strides(own.q), with_same_strides(own.k), with_same_strides(own.v)};
        attention.backward(own, out, aligned(context.gradient, out.strides()), gradients);
        context.set_gradient(0, std::move(gradients.q));
        context.set_gradient(1, std::move(gradients.k));
        context.set_gradient(2, std::move(gradients.v));
      });
  return y;
}

Tensor fused_self_attention(const Tensor& qkv, Index heads, double scale, bool causal) {
  if (!may_fuse(qkv, qkv.shape(2) / 3 / heads)) return {};
  const Tensor input = aligned(qkv, row_major_strides(qkv.shape()));
  const Qkv in = unpacked(input, heads);
  Tensor y =
      Tensor::empty({qkv.shape(0), qkv.shape(1), qkv.shape(2) / 3}, {qkv.dtype(), qkv.device()});
  const Attention attention(in.q, scale, causal);
  if (!attention.forward(in, part_of(y, heads), needs_recording(qkv))) return {};
  if (!needs_recording(qkv)) return y;

  const auto rule = [attention, heads, saved_input = SavedTensor(input),
                     saved_y = SavedTensor(y)](BackwardContext& context) {
    const Tensor packed = context.saved(saved_input);
    const Tensor out = context.saved(saved_y);
    Tensor gradient = empty_like(packed);
    attention.backward(unpacked(packed, heads), part_of(out, heads),
                       aligned(context.gradient, out.strides()), unpacked(gradient, heads));
    context.set_gradient(0, std::move(gradient));
  };
  record("self_attention", y, {qkv}, rule);
  return y;
}

}  // namespace hearth::detail
