#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/onednn.hpp"

namespace hearth::detail::host {
namespace {

using Memory = dnnl::memory;
using Tag = Memory::format_tag;
constexpr auto f32 = Memory::data_type::f32;
constexpr auto direct = dnnl::algorithm::convolution_direct;

struct Layouts {
  explicit Layouts(const ConvShape& shape) {
    const Window& w = shape.window;
    x = {{shape.batch, shape.in_channels, w.input[0], w.input[1]}, f32, Tag::nhwc};
    y = {{shape.batch, shape.out_channels, w.output[0], w.output[1]}, f32, Tag::nhwc};
    bias = {{shape.out_channels}, f32, Tag::x};
    Memory::dims filters{shape.out_channels / shape.groups, shape.in_channels / shape.groups,
                         w.kernel[0], w.kernel[1]};
    if (shape.groups > 1) filters.insert(filters.begin(), shape.groups);
    weight = {filters, f32, shape.groups > 1 ? Tag::goihw : Tag::oihw};
    any_weight = {filters, f32, Tag::any};
    stride = {w.stride[0], w.stride[1]};
    gaps = {w.dilation[0] - 1, w.dilation[1] - 1};
    padding = {w.padding[0], w.padding[1]};
  }

  auto forward(bool with_bias) const {
    return HEARTH_DNNL_PLAN(convolution_forward, dnnl::prop_kind::forward_training, direct, x,
                            any_weight, with_bias ? bias : Memory::desc(), y, stride, gaps, padding,
                            padding);
  }

  Memory::desc x, y, bias, weight, any_weight;
  Memory::dims stride, gaps, padding;
};

/// A primitive, with the reorder between our weights and the blocked layout that it chose.
struct Plan : Layouts {
  using Layouts::Layouts;

  void prepare(const dnnl::primitive& made, const Memory::desc& chosen, bool writes_weights) {
    primitive = made;
    blocked = chosen;
    reorder = dnnl::reorder(dnnl::reorder::primitive_desc(
        engine(), writes_weights ? blocked : weight, engine(), writes_weights ? weight : blocked));
  }

  void run(int weight_arg, const void* weights, std::unordered_map<int, Memory> args) const {
    const Buffer buffer(host::memory(), blocked.get_size());
    Memory ours = wrap(weight, weights);
    Memory theirs = wrap(blocked, buffer.data());
    args.emplace(weight_arg, theirs);
    if (weight_arg == DNNL_ARG_WEIGHTS) reorder.execute(onednn_stream(), ours, theirs);
    primitive.execute(onednn_stream(), args);
    if (weight_arg != DNNL_ARG_WEIGHTS) reorder.execute(onednn_stream(), theirs, ours);
    onednn_stream().wait();
  }

  dnnl::primitive primitive;
  Memory::desc blocked;
  dnnl::reorder reorder;
};

struct ForwardPlan : Plan {
  explicit ForwardPlan(const ConvCall& call) : Plan(call.shape) {
    const auto chosen = forward(call.bias != nullptr);
    prepare(dnnl::convolution_forward(chosen), chosen.weights_desc(), false);
  }
};

struct InputGradientPlan : Plan {
  explicit InputGradientPlan(const ConvShape& shape) : Plan(shape) {
    const auto chosen = HEARTH_DNNL_BACKWARD_PLAN(convolution_backward_data, forward(false), direct,
                                                  x, any_weight, y, stride, gaps, padding, padding);
    prepare(dnnl::convolution_backward_data(chosen), chosen.weights_desc(), false);
  }
};

struct ParameterGradientPlan : Plan {
  explicit ParameterGradientPlan(const ConvBackwardCall& call) : Plan(call.shape) {
    const bool with_bias = call.dbias != nullptr;
    const auto chosen = HEARTH_DNNL_BACKWARD_PLAN(
        convolution_backward_weights, forward(with_bias), direct, x, any_weight,
        with_bias ? bias : Memory::desc(), y, stride, gaps, padding, padding);
    prepare(dnnl::convolution_backward_weights(chosen), chosen.diff_weights_desc(), true);
  }
};

std::vector<Index> key_of(const ConvShape& shape, const void* bias) {
  std::vector<Index> key{shape.batch, shape.in_channels, shape.out_channels, shape.groups,
                         bias != nullptr ? 1 : 0};
  const Window& w = shape.window;
  for (const Window::Pair& pair : {w.input, w.kernel, w.stride, w.padding, w.dilation}) {
    key.insert(key.end(), pair.begin(), pair.end());
  }
  return key;
}

}  // namespace

void onednn_conv(const ConvCall& call) {
  with_plan<ForwardPlan>("conv2d", key_of(call.shape, call.bias), call, [&](const Plan& plan) {
    std::unordered_map<int, Memory> args{{DNNL_ARG_SRC, wrap(plan.x, call.x)},
                                         {DNNL_ARG_DST, wrap(plan.y, call.y)}};
    if (call.bias != nullptr) args.emplace(DNNL_ARG_BIAS, wrap(plan.bias, call.bias));
    plan.run(DNNL_ARG_WEIGHTS, call.weight, std::move(args));
  });
}

void onednn_conv_backward(const ConvBackwardCall& call) {
  const ConvShape& shape = call.shape;
  if (call.dweight != nullptr || call.dbias != nullptr) {
    with_plan<ParameterGradientPlan>(
        "conv2d", key_of(shape, call.dbias), call, [&](const Plan& plan) {
          std::unordered_map<int, Memory> args{{DNNL_ARG_SRC, wrap(plan.x, call.x)},
                                               {DNNL_ARG_DIFF_DST, wrap(plan.y, call.dy)}};
          if (call.dbias != nullptr) args.emplace(DNNL_ARG_DIFF_BIAS, wrap(plan.bias, call.dbias));
          const Buffer unwanted(host::memory(),
                                call.dweight != nullptr ? 0 : plan.weight.get_size());
          plan.run(DNNL_ARG_DIFF_WEIGHTS, call.dweight != nullptr ? call.dweight : unwanted.data(),
                   std::move(args));
        });
  }
  if (call.dx == nullptr) return;
  with_plan<InputGradientPlan>("conv2d", key_of(shape, nullptr), shape, [&](const Plan& plan) {
    plan.run(
        DNNL_ARG_WEIGHTS, call.weight,
        {{DNNL_ARG_DIFF_DST, wrap(plan.y, call.dy)}, {DNNL_ARG_DIFF_SRC, wrap(plan.x, call.dx)}});
  });
}

}  // namespace hearth::detail::host
