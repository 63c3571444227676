#include "functional/attention.hpp"

#include <cmath>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/nn/activations.hpp>
#include <limits>

#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/fused.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using namespace detail;

constexpr const char* attention_name = "scaled_dot_product_attention";
constexpr double forbidden = -std::numeric_limits<double>::infinity();

Shape leading_axes(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }

void check_mask(const Tensor& mask, const Shape& scores) {
  if (mask.dtype() != bool_ && !is_floating(mask.dtype())) {
    fail<TypeError>("{}: the mask is {}; convert it to bool or to a floating dtype", attention_name,
                    mask.dtype());
  }
  if (!broadcasts_to(mask.shape(), scores)) {
    fail<ValueError>("{}: a mask of shape {} does not broadcast to the scores, of shape {}",
                     attention_name, mask.shape(), scores);
  }
}

void check_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                     const nn::AttentionOptions& options) {
  check_floating(attention_name, query);
  check_probability(attention_name, options.dropout_p);
  if (key.dtype() != query.dtype() || value.dtype() != query.dtype()) {
    fail<TypeError>("{}: the query, key and value are {}, {} and {}; convert them to one dtype",
                    attention_name, query.dtype(), key.dtype(), value.dtype());
  }
  for (const Tensor* other : {&key, &value, &options.attn_mask}) {
    check_same_device(attention_name, query, *other);
  }
  if (query.ndim() < 2 || key.ndim() < 2 || value.ndim() < 2 || query.shape(-1) != key.shape(-1) ||
      key.shape(-2) != value.shape(-2)) {
    fail<ValueError>(
        "{}: expected shapes (..., L, E), (..., S, E) and (..., S, V), got {}, {} and {}",
        attention_name, query.shape(), key.shape(), value.shape());
  }
  Shape scores = broadcast_shapes(attention_name, leading_axes(query), leading_axes(key));
  broadcast_shapes(attention_name, scores, leading_axes(value));
  scores.push_back(query.shape(-2));
  scores.push_back(key.shape(-2));
  if (options.attn_mask.defined()) check_mask(options.attn_mask, scores);
}

/// The sum of the masks, which has at least one axis; undefined if there are none.
Tensor score_offsets(const Tensor& scores, const nn::AttentionOptions& options) {
  Tensor offsets = options.attn_mask;
  if (offsets.defined()) {
    if (offsets.ndim() == 0) offsets = offsets[{newaxis}];
    offsets = offsets.dtype() == bool_ ? additive_mask(offsets, scores.dtype())
                                       : offsets.astype(scores.dtype());
  }
  if (!options.is_causal) return offsets;
  const Tensor queries = Tensor::arange(scores.shape(-2), {.device = scores.device()});
  const Tensor keys = Tensor::arange(scores.shape(-1), {.device = scores.device()});
  const Tensor causal = additive_mask(keys <= queries[{ellipsis, newaxis}], scores.dtype());
  return offsets.defined() ? offsets + causal : causal;
}

Tensor masked_softmax(Tensor scores, const nn::AttentionOptions& options) {
  const Tensor offsets = score_offsets(scores, options);
  if (!offsets.defined()) return nn::functional::softmax(scores, -1);
  if (!options.attn_mask.defined()) return nn::functional::softmax(std::move(scores) + offsets, -1);
  // A row without any key would be NaN, and so would every gradient.
  const Tensor blind = all(offsets == forbidden, -1, {.keepdims = true});
  return where(blind, 0, nn::functional::softmax(std::move(scores) + where(blind, 0, offsets), -1));
}

double scale_of(const nn::AttentionOptions& options, Index width) {
  return options.scale.value_or(1 / std::sqrt(static_cast<double>(width)));
}

bool may_fuse(const nn::AttentionOptions& options) {
  return !options.attn_mask.defined() && options.dropout_p == 0;
}

}  // namespace

Tensor detail::additive_mask(const Tensor& allowed, DType dtype) {
  return fuse([dtype](Expr kept) { return where(kept, 0.0, forbidden).astype(dtype); }, allowed);
}

Tensor detail::split_heads(const Tensor& x, Index heads) {
  return x.reshape({x.shape(0), x.shape(1), heads, x.shape(2) / heads}).transpose(1, 2);
}

Tensor detail::attention_weights(const Tensor& query, const Tensor& key,
                                 const nn::AttentionOptions& options) {
  // Scores in 16 bits would overflow, or lose the differences that the softmax goes by.
  const Autocast off(float16, false);
  const double scale = scale_of(options, query.shape(-1));
  Tensor scores = matmul(widened(query) * scale, widened(key).transpose(-1, -2));
  return nn::functional::dropout(masked_softmax(std::move(scores), options), options.dropout_p);
}

Tensor nn::functional::scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                                    const Tensor& value,
                                                    const AttentionOptions& options) {
  if (get_autocast_dtype()) {
    const Tensor operands[] = {lowered(query), lowered(key), lowered(value)};
    const Autocast off(float16, false);
    return scaled_dot_product_attention(operands[0], operands[1], operands[2], options);
  }
  check_attention(query, key, value, options);
  if (may_fuse(options)) {
    Tensor fused =
        fused_attention(query, key, value, scale_of(options, query.shape(-1)), options.is_causal);
    if (fused.defined()) return fused;
  }
  return matmul(attention_weights(query, key, options), widened(value)).astype(query.dtype());
}

Tensor nn::functional::self_attention(const Tensor& qkv, Index heads,
                                      const AttentionOptions& options) {
  if (qkv.ndim() != 3 || heads < 1 || qkv.shape(2) % 3 != 0 || qkv.shape(2) / 3 % heads != 0) {
    fail<ValueError>(
        "self_attention: expected shape (batch, tokens, 3 * width), with a width that divides into "
        "{} head(s), got {}",
        heads, qkv.shape());
  }
  const Index width = qkv.shape(2) / 3;
  if (may_fuse(options)) {
    Tensor fused = fused_self_attention(lowered(qkv), heads, scale_of(options, width / heads),
                                        options.is_causal);
    if (fused.defined()) return fused;
  }
  const auto part = [&](Index k) { return split_heads(qkv.narrow(2, k * width, width), heads); };
  const Tensor parts[] = {part(0), part(1), part(2)};
  return join_heads(scaled_dot_product_attention(parts[0], parts[1], parts[2], options));
}

}  // namespace hearth
