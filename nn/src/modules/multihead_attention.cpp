#include <hearth/nn/init.hpp>
#include <hearth/nn/sharding.hpp>

#include "base/check.hpp"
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
  check_heads(width, heads);
  check_probability(op, options.dropout);
  return projection_if(is_packed(width, options), 3 * width, width);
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

Module::Tensors MultiheadAttention::forward_many(const Tensors& inputs) {
  if (inputs.empty() || inputs.size() == 2 || inputs.size() > 5) {
    fail<TypeError>("{}: expected one input, or a query, key, value and up to two masks, not {}",
                    op, inputs.size());
  }
  Tensors all = inputs.size() == 1 ? Tensors(3, inputs[0]) : inputs;
  all.resize(5);
  Tensors outputs = multihead_attention(
      std::move(all), {width_, heads_, options_, is_training(), in_proj_weight, q_proj_weight,
                       k_proj_weight, v_proj_weight, in_proj_bias});
  outputs[0] = out_proj(outputs[0]);
  return outputs;
}

}  // namespace hearth::nn
