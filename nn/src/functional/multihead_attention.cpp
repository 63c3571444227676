#include <hearth/core/tensor_functions.hpp>

#include "base/dispatch.hpp"
#include "functional/attention.hpp"
#include "functional/checks.hpp"

namespace hearth::detail {
namespace {

using namespace nn;
using Tensors = Module::Tensors;

constexpr const char* multihead_name = "MultiheadAttention";

Tensor as_offsets(const char* name, const Tensor& mask) {
  if (mask.dtype() == bool_) return additive_mask(logical_not(mask), float32);
  if (!is_floating(mask.dtype())) {
    fail<TypeError>("{}: {} is {}; convert it to bool or to a floating dtype", multihead_name, name,
                    mask.dtype());
  }
  return mask;
}

/// One floating mask for scores of shape [batch, heads, queries, keys], or none.
Tensor merge_masks(const Tensor& key_padding_mask, const Tensor& attn_mask, const Shape& scores) {
  Tensor merged;
  if (attn_mask.defined()) {
    const Shape shared{scores[2], scores[3]};
    const Shape each{scores[0] * scores[1], scores[2], scores[3]};
    if (attn_mask.shape() != shared && attn_mask.shape() != each) {
      fail<ValueError>("{}: attn_mask must have shape {} or {}, not {}", multihead_name, shared,
                       each, attn_mask.shape());
    }
    merged = as_offsets("attn_mask", attn_mask.ndim() == 2 ? attn_mask : attn_mask.reshape(scores));
  }
  if (!key_padding_mask.defined()) return merged;
  if (const Shape wanted{scores[0], scores[3]}; key_padding_mask.shape() != wanted) {
    fail<ValueError>("{}: key_padding_mask must have shape {}, not {}", multihead_name, wanted,
                     key_padding_mask.shape());
  }
  const Tensor padding =
      as_offsets("key_padding_mask", key_padding_mask).reshape({scores[0], 1, 1, scores[3]});
  return merged.defined() ? merged + padding : padding;
}

void check_inputs(const Tensors& inputs, const MultiheadCall& call) {
  const Shape& query = inputs[0].shape();
  const Shape& key = inputs[1].shape();
  const Shape& value = inputs[2].shape();
  const Shape widths{call.width, call.options.kdim.value_or(call.width),
                     call.options.vdim.value_or(call.width)};
  const int batch_axis = call.options.batch_first ? 0 : 1;
  const int ndim = query.size();
  if ((ndim == 2 || ndim == 3) && key.size() == ndim && value.size() == ndim &&
      Shape{query.back(), key.back(), value.back()} == widths &&
      std::equal(key.begin(), key.end() - 1, value.begin()) &&
      (ndim == 2 || query[batch_axis] == key[batch_axis])) {
    return;
  }
  fail<ValueError>(
      "{}: expected a query, key and value of shape {} or (tokens, width), with widths {} and as "
      "many values as keys, got {}, {} and {}",
      multihead_name,
      call.options.batch_first ? "(batch, tokens, width)" : "(tokens, batch, width)", widths, query,
      key, value);
}

Tensor project(const Tensor& x, int part, const MultiheadCall& call) {
  const auto rows_of = [&](const Tensor& packed) {
    return packed.defined() ? packed.narrow(0, part * call.width, call.width) : packed;
  };
  const Tensor separate[] = {call.q_proj_weight, call.k_proj_weight, call.v_proj_weight};
  const Tensor weight =
      call.in_proj_weight.defined() ? rows_of(call.in_proj_weight) : separate[part];
  return split_heads(functional::linear(x, weight, rows_of(call.in_proj_bias)), call.heads);
}

/// Takes its inputs with the batch first.
Tensors attend(const Tensors& inputs, bool is_self_attention, const MultiheadCall& call) {
  const Shape scores{inputs[0].shape(0), call.heads, inputs[0].shape(1), inputs[1].shape(1)};
  const AttentionOptions options{.attn_mask = merge_masks(inputs[3], inputs[4], scores),
                                 .dropout_p = call.training ? call.options.dropout : 0,
                                 .is_causal = call.options.is_causal};
  if (is_self_attention && call.in_proj_weight.defined() && !call.options.need_weights) {
    const Tensor qkv = functional::linear(inputs[0], call.in_proj_weight, call.in_proj_bias);
    return {functional::self_attention(qkv, call.heads, options)};
  }
  const Tensor query = project(inputs[0], 0, call);
  const Tensor key = project(inputs[1], 1, call);
  const Tensor value = project(inputs[2], 2, call);
  if (!call.options.need_weights) {
    return {join_heads(functional::scaled_dot_product_attention(query, key, value, options))};
  }
  const Tensor weights = attention_weights(query, key, options);
  return {join_heads(matmul(weights, widened(value))).astype(value.dtype()),
          (call.options.average_attn_weights ? mean(weights, 1) : weights)
              .astype(ranged_dtype(value.dtype()))};
}

}  // namespace

void check_heads(Index width, Index heads) {
  if (width < 1 || heads < 1 || width % heads != 0) {
    fail<ValueError>("{}: a width of {} does not divide into {} head(s)", multihead_name, width,
                     heads);
  }
}

Tensors multihead_attention(Tensors all, const MultiheadCall& call) {
  check_heads(call.width, call.heads);
  check_inputs(all, call);
  const bool is_self_attention = all[0].is(all[1]) && all[0].is(all[2]);
  const bool is_batched = all[0].ndim() == 3;
  if (!is_batched) {
    for (int k = 0; k < 4; ++k) {
      if (all[k].defined()) all[k] = all[k][{newaxis}];
    }
  } else if (!call.options.batch_first) {
    for (int k = 0; k < 3; ++k) all[k] = all[k].transpose(0, 1);
  }

  Tensors outputs = attend(all, is_self_attention, call);
  if (!is_batched) {
    for (Tensor& output : outputs) output = output.flatten(0, 1);
  } else if (!call.options.batch_first) {
    outputs[0] = outputs[0].transpose(0, 1);
  }
  return outputs;
}

}  // namespace hearth::detail
