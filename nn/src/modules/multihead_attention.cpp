#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/init.hpp>
#include <hearth/nn/sharding.hpp>

#include "base/dispatch.hpp"
#include "functional/attention.hpp"
#include "functional/checks.hpp"

namespace hearth::nn {
namespace {

using namespace detail;

constexpr const char* op = "MultiheadAttention";

bool is_packed(Index width, const MultiheadAttentionOptions& options) {
  return options.kdim.value_or(width) == width && options.vdim.value_or(width) == width;
}

Tensor projection_if(bool wanted, Index outputs, Index inputs) {
  return wanted ? init::xavier_uniform_(Tensor::empty({outputs, inputs})) : Tensor();
}

Tensor packed_projection(Index width, Index heads, const MultiheadAttentionOptions& options) {
  if (width < 1 || heads < 1 || width % heads != 0) {
    fail<ValueError>("{}: a width of {} does not divide into {} head(s)", op, width, heads);
  }
  check_probability(op, options.dropout);
  return projection_if(is_packed(width, options), 3 * width, width);
}

Tensor as_offsets(const char* name, const Tensor& mask) {
  if (mask.dtype() == bool_) return additive_mask(logical_not(mask), float32);
  if (!is_floating(mask.dtype())) {
    fail<TypeError>("{}: {} is {}; convert it to bool or to a floating dtype", op, name,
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
      fail<ValueError>("{}: attn_mask must have shape {} or {}, not {}", op, shared, each,
                       attn_mask.shape());
    }
    merged = as_offsets("attn_mask", attn_mask.ndim() == 2 ? attn_mask : attn_mask.reshape(scores));
  }
  if (!key_padding_mask.defined()) return merged;
  if (const Shape wanted{scores[0], scores[3]}; key_padding_mask.shape() != wanted) {
    fail<ValueError>("{}: key_padding_mask must have shape {}, not {}", op, wanted,
                     key_padding_mask.shape());
  }
  const Tensor padding =
      as_offsets("key_padding_mask", key_padding_mask).reshape({scores[0], 1, 1, scores[3]});
  return merged.defined() ? merged + padding : padding;
}

}  // namespace

MultiheadAttention::MultiheadAttention(Index embed_dim, Index num_heads,
                                       const MultiheadAttentionOptions& options)
    : in_proj_weight(
          register_parameter("in_proj_weight", packed_projection(embed_dim, num_heads, options))),
      q_proj_weight(register_parameter(
          "q_proj_weight", projection_if(!in_proj_weight.defined(), embed_dim, embed_dim))),
      k_proj_weight(register_parameter(
          "k_proj_weight",
          projection_if(!in_proj_weight.defined(), embed_dim, options.kdim.value_or(embed_dim)))),
      v_proj_weight(register_parameter(
          "v_proj_weight",
          projection_if(!in_proj_weight.defined(), embed_dim, options.vdim.value_or(embed_dim)))),
      in_proj_bias(register_parameter("in_proj_bias",
                                      options.bias ? Tensor::zeros({3 * embed_dim}) : Tensor())),
      out_proj(add<Linear>("out_proj", embed_dim, embed_dim, LinearOptions{options.bias})),
      width_(embed_dim),
      heads_(num_heads),
      options_(options) {
  if (!options.bias) return;
  const GatheredParameters whole({out_proj.bias});
  init::zeros_(out_proj.bias);
}

void MultiheadAttention::check_inputs(const Tensors& inputs) const {
  const Shape& query = inputs[0].shape();
  const Shape& key = inputs[1].shape();
  const Shape& value = inputs[2].shape();
  const Shape widths{width_, options_.kdim.value_or(width_), options_.vdim.value_or(width_)};
  const int batch_axis = options_.batch_first ? 0 : 1;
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
      op, options_.batch_first ? "(batch, tokens, width)" : "(tokens, batch, width)", widths, query,
      key, value);
}

Tensor MultiheadAttention::project(const Tensor& x, int part) const {
  const auto rows_of = [&](const Tensor& packed) {
    return packed.defined() ? packed.narrow(0, part * width_, width_) : packed;
  };
  const Tensor separate[] = {q_proj_weight, k_proj_weight, v_proj_weight};
  const Tensor weight = in_proj_weight.defined() ? rows_of(in_proj_weight) : separate[part];
  return split_heads(functional::linear(x, weight, rows_of(in_proj_bias)), heads_);
}

Module::Tensors MultiheadAttention::attend(const Tensors& inputs, bool is_self_attention) const {
  const Shape scores{inputs[0].shape(0), heads_, inputs[0].shape(1), inputs[1].shape(1)};
  const AttentionOptions options{.attn_mask = merge_masks(inputs[3], inputs[4], scores),
                                 .dropout_p = is_training() ? options_.dropout : 0,
                                 .is_causal = options_.is_causal};
  if (is_self_attention && !options_.need_weights) {
    const Tensor qkv = functional::linear(inputs[0], in_proj_weight, in_proj_bias);
    return {functional::self_attention(qkv, heads_, options)};
  }
  const Tensor query = project(inputs[0], 0);
  const Tensor key = project(inputs[1], 1);
  const Tensor value = project(inputs[2], 2);
  if (!options_.need_weights) {
    return {join_heads(functional::scaled_dot_product_attention(query, key, value, options))};
  }
  const Tensor weights = attention_weights(query, key, options);
  return {join_heads(matmul(weights, widened(value))).astype(value.dtype()),
          (options_.average_attn_weights ? mean(weights, 1) : weights)
              .astype(ranged_dtype(value.dtype()))};
}

Module::Tensors MultiheadAttention::forward_many(const Tensors& inputs) {
  if (inputs.empty() || inputs.size() == 2 || inputs.size() > 5) {
    fail<TypeError>("{}: expected one input, or a query, key, value and up to two masks, not {}",
                    op, inputs.size());
  }
  Tensors all = inputs.size() == 1 ? Tensors(3, inputs[0]) : inputs;
  all.resize(5);
  check_inputs(all);
  const bool is_self_attention = all[0].is(all[1]) && all[0].is(all[2]);
  const bool is_batched = all[0].ndim() == 3;
  if (!is_batched) {
    for (int k = 0; k < 4; ++k) {
      if (all[k].defined()) all[k] = all[k][{newaxis}];
    }
  } else if (!options_.batch_first) {
    for (int k = 0; k < 3; ++k) all[k] = all[k].transpose(0, 1);
  }

  Tensors outputs = attend(all, is_self_attention);
  if (!is_batched) {
    for (Tensor& output : outputs) output = output.flatten(0, 1);
  } else if (!options_.batch_first) {
    outputs[0] = outputs[0].transpose(0, 1);
  }
  outputs[0] = out_proj(outputs[0]);
  return outputs;
}

}  // namespace hearth::nn
