// Layers, losses and initialisers as functions.

#include <hearth/nn/activations.hpp>
#include <hearth/nn/augment.hpp>
#include <hearth/nn/channel_dropout.hpp>
#include <hearth/nn/convolution.hpp>
#include <hearth/nn/embedding.hpp>
#include <hearth/nn/init.hpp>
#include <hearth/nn/losses.hpp>
#include <hearth/nn/normalization.hpp>
#include <hearth/nn/padding.hpp>
#include <hearth/nn/pooling.hpp>
#include <hearth/nn/resampling.hpp>

#include "base/check.hpp"
#include "functional/attention.hpp"
#include "functional/batch_norm.hpp"
#include "named.hpp"
#include "training/mirror.hpp"

HEARTH_ENUM(nn::Reduction, "none", "mean", "sum", "batchmean")
HEARTH_ENUM(nn::Approximate, "none", "tanh")
HEARTH_ENUM(nn::PaddingMode, "constant", "reflect", "replicate", "circular")
HEARTH_ENUM(nn::InterpolationMode, "nearest", "linear", "bilinear", "trilinear")
HEARTH_ENUM(nn::init::Nonlinearity, "linear", "sigmoid", "tanh", "relu", "leaky_relu", "selu")
HEARTH_ENUM(nn::init::FanMode, "fan_in", "fan_out")
HEARTH_OPTIONS(nn::init::TruncNormalOptions, mean, std, a, b)
HEARTH_OPTIONS(nn::init::KaimingOptions, a, mode, nonlinearity)
HEARTH_OPTIONS(nn::UpsampleOptions, size, scale_factor, mode, align_corners)
HEARTH_OPTIONS(nn::MultiheadAttentionOptions, dropout, kdim, vdim, batch_first, is_causal,
               need_weights, average_attn_weights)
HEARTH_OPTIONS(detail::MultiheadCall, width, heads, options, training)

namespace hearth::python {
namespace {

namespace F = nn::functional;
using nn::Reduction;
using nn::Size2;
using nn::Size3;
using T = const Tensor&;
using MaybeT = const std::optional<Tensor>&;
using Sizes = const Shape&;
using MaybeNumber = std::optional<double>;

Tensor given(MaybeT x) { return x.value_or(Tensor()); }

/// An Index, a Size2 or a Size3, from one number or one for each axis.
template <class Size>
Size size_of(const char* name, Sizes sizes) {
  constexpr int axes = sizeof(Size) / sizeof(Index);
  if (sizes.size() == 1) return sizes[0];
  if (sizes.size() == axes) {
    if constexpr (axes == 2) return {sizes[0], sizes[1]};
    if constexpr (axes == 3) return {sizes[0], sizes[1], sizes[2]};
  }
  detail::fail<ValueError>("{} is {}; give one number, or one for each of {} axes", name, sizes,
                           axes);
}

template <class Size, auto convolve>
void define_convolution(nb::module_& m, const char* name) {
  const auto call = [](T x, T weight, MaybeT bias, Sizes stride, Sizes padding, Sizes dilation,
                       Index groups) {
    return convolve(x, weight, given(bias),
                    {size_of<Size>("stride", stride), size_of<Size>("padding", padding),
                     size_of<Size>("dilation", dilation), groups});
  };
  define_named(m, name, +call,
               {"input", "weight", "bias", "stride", "padding", "dilation", "groups"});
}

template <class Size, auto convolve>
void define_transposed(nb::module_& m, const char* name) {
  const auto call = [](T x, T weight, MaybeT bias, Sizes stride, Sizes padding, Sizes extra,
                       Index groups, Sizes dilation) {
    return convolve(x, weight, given(bias),
                    {size_of<Size>("stride", stride), size_of<Size>("padding", padding),
                     size_of<Size>("output_padding", extra), groups, true,
                     size_of<Size>("dilation", dilation)});
  };
  define_named(
      m, name, +call,
      {"input", "weight", "bias", "stride", "padding", "output_padding", "groups", "dilation"});
}

template <class Size, auto largest, auto average, auto adaptive_largest, auto adaptive_average>
void define_pooling(nb::module_& m, const std::string& suffix) {
  const auto max_pool = [](T x, Sizes kernel, MaybeAxes stride, Sizes padding, Sizes dilation,
                           bool ceil_mode) {
    const auto window = size_of<Size>("kernel_size", kernel);
    return largest(
        x, window,
        {size_of<Size>("stride", stride.value_or(kernel)), size_of<Size>("padding", padding),
         size_of<Size>("dilation", dilation), ceil_mode});
  };
  const auto avg_pool = [](T x, Sizes kernel, MaybeAxes stride, Sizes padding, bool ceil_mode,
                           bool count_include_pad) {
    const auto window = size_of<Size>("kernel_size", kernel);
    return average(x, window,
                   {size_of<Size>("stride", stride.value_or(kernel)),
                    size_of<Size>("padding", padding), ceil_mode, count_include_pad});
  };
  define_named(m, ("max" + suffix).c_str(), +max_pool,
               {"input", "kernel_size", "stride", "padding", "dilation", "ceil_mode"});
  define_named(m, ("avg" + suffix).c_str(), +avg_pool,
               {"input", "kernel_size", "stride", "padding", "ceil_mode", "count_include_pad"});
  define_named(
      m, ("adaptive_max" + suffix).c_str(),
      +[](T x, Sizes size) { return adaptive_largest(x, size_of<Size>("output_size", size)); },
      {"input", "output_size"});
  define_named(
      m, ("adaptive_avg" + suffix).c_str(),
      +[](T x, Sizes size) { return adaptive_average(x, size_of<Size>("output_size", size)); },
      {"input", "output_size"});
}

void define_spatial(nb::module_& m) {
  define_convolution<Index, F::conv1d>(m, "conv1d");
  define_convolution<Size2, F::conv2d>(m, "conv2d");
  define_convolution<Size3, F::conv3d>(m, "conv3d");
  define_transposed<Index, F::conv_transpose1d>(m, "conv_transpose1d");
  define_transposed<Size2, F::conv_transpose2d>(m, "conv_transpose2d");
  define_transposed<Size3, F::conv_transpose3d>(m, "conv_transpose3d");
  define_pooling<Index, F::max_pool1d, F::avg_pool1d, F::adaptive_max_pool1d,
                 F::adaptive_avg_pool1d>(m, "_pool1d");
  define_pooling<Size2, F::max_pool2d, F::avg_pool2d, F::adaptive_max_pool2d,
                 F::adaptive_avg_pool2d>(m, "_pool2d");
  define_pooling<Size3, F::max_pool3d, F::avg_pool3d, F::adaptive_max_pool3d,
                 F::adaptive_avg_pool3d>(m, "_pool3d");
  define_named(m, "pad", F::pad, {"input", "pad", "mode", "value"});
  define_named(m, "interpolate", F::interpolate, {"input", "options"});
  const auto crop = [](T x, Sizes padding) {
    return F::random_crop(x, size_of<Size2>("padding", padding));
  };
  define_named(m, "random_crop", +crop, {"images", "padding"});
  define_named(m, "random_horizontal_flip", F::random_horizontal_flip, {"images", "p"});
}

void define_activations(nb::module_& m) {
  define_named(m, "gelu", F::gelu, {"input", "approximate"});
  define_named(m, "silu", F::silu, {"input"});
  define_named(m, "mish", F::mish, {"input"});
  define_named(m, "leaky_relu", F::leaky_relu, {"input", "negative_slope"});
  define_named(m, "prelu", F::prelu, {"input", "weight"});
  define_named(m, "elu", F::elu, {"input", "alpha"});
  define_named(m, "softplus", F::softplus, {"input", "beta", "threshold"});
  define_named(m, "hardtanh", F::hardtanh, {"input", "min_val", "max_val"});
  define_named(m, "softmax", F::softmax, {"input", "dim"});
  define_named(m, "log_softmax", F::log_softmax, {"input", "dim"});
  define_named(m, "dropout", F::dropout, {"input", "p", "training"});
  define_named(m, "dropout1d", F::dropout1d, {"input", "p", "training"});
  define_named(m, "dropout2d", F::dropout2d, {"input", "p", "training"});
  define_named(m, "dropout3d", F::dropout3d, {"input", "p", "training"});
}

Tensor layer_norm(T x, Sizes shape, MaybeT weight, MaybeT bias, double eps, bool narrow) {
  return F::layer_norm(x, shape, given(weight), given(bias), eps, narrow);
}

Tensor rms_norm(T x, Sizes shape, MaybeT weight, MaybeNumber eps, bool narrow) {
  return F::rms_norm(x, shape, given(weight), eps, narrow);
}

Tensor group_norm(T x, Index groups, MaybeT weight, MaybeT bias, double eps) {
  return F::group_norm(x, groups, given(weight), given(bias), eps);
}

Tensor batch_norm(T x, MaybeT mean, MaybeT variance, MaybeT weight, MaybeT bias, bool training,
                  double momentum, double eps, MaybeT residual, bool relu, MaybeT batches,
                  const std::optional<Communicator>& comm, const std::optional<Mirror>& layer) {
  std::weak_ptr<detail::RankWeight> rank_weight;
  if (layer) rank_weight = detail::RankWeight::followed_by(*layer->module);
  return detail::batch_norm(
      x, {"batch_norm", given(mean), given(variance), given(weight), given(bias), training,
          momentum, eps, comm, rank_weight, given(residual), relu, given(batches)});
}

Tensor attention(T query, T key, T value, MaybeT mask, double dropout, bool causal,
                 MaybeNumber scale) {
  return F::scaled_dot_product_attention(query, key, value, {given(mask), dropout, causal, scale});
}

Tensor self_attention(T qkv, Index heads, MaybeT mask, double dropout, bool causal,
                      MaybeNumber scale) {
  return F::self_attention(qkv, heads, {given(mask), dropout, causal, scale});
}

std::vector<Tensor> multihead_attention(T query, T key, T value, MaybeT padding, MaybeT mask,
                                        MaybeT packed, MaybeT of_query, MaybeT of_key,
                                        MaybeT of_value, MaybeT bias, detail::MultiheadCall call) {
  if (!packed && !(of_query && of_key && of_value)) {
    throw ValueError("MultiheadAttention: it needs in_proj_weight, or the three that replace it");
  }
  call.in_proj_weight = given(packed);
  call.q_proj_weight = given(of_query);
  call.k_proj_weight = given(of_key);
  call.v_proj_weight = given(of_value);
  call.in_proj_bias = given(bias);
  return detail::multihead_attention({query, key, value, given(padding), given(mask)}, call);
}

void define_layers(nb::module_& m) {
  define_named(m, "linear",
               +[](T x, T weight, MaybeT bias) { return F::linear(x, weight, given(bias)); },
               {"input", "weight", "bias"});
  define_named(
      m, "embedding",
      +[](T x, T weight, std::optional<Index> row) { return F::embedding(x, weight, {row}); },
      {"input", "weight", "padding_idx"});
  define_named(m, "layer_norm", layer_norm,
               {"input", "normalized_shape", "weight", "bias", "eps", "autocast_result"});
  define_named(m, "rms_norm", rms_norm,
               {"input", "normalized_shape", "weight", "eps", "autocast_result"});
  define_named(m, "group_norm", group_norm, {"input", "num_groups", "weight", "bias", "eps"});
  define_named(m, "batch_norm", batch_norm,
               {"input", "running_mean", "running_var", "weight", "bias", "training", "momentum",
                "eps", "residual", "relu", "num_batches_tracked", "process_group", "layer"});
  define_named(m, "scaled_dot_product_attention", attention,
               {"query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale"});
  define_named(m, "self_attention", self_attention,
               {"qkv", "heads", "attn_mask", "dropout_p", "is_causal", "scale"});
  define_named(m, "multihead_attention", multihead_attention,
               {"query", "key", "value", "key_padding_mask", "attn_mask", "in_proj_weight",
                "q_proj_weight", "k_proj_weight", "v_proj_weight", "in_proj_bias", "options"});
}

Tensor cross_entropy(T x, T y, Reduction how, MaybeT weight, Index ignored, double smoothing) {
  return F::cross_entropy(x, y, {ignored, how, given(weight), smoothing});
}

Tensor nll_loss(T x, T y, Reduction how, MaybeT weight, Index ignored) {
  return F::nll_loss(x, y, {ignored, how, given(weight)});
}

Tensor binary_loss(T x, T y, Reduction how, MaybeT weight) {
  return F::binary_cross_entropy(x, y, {given(weight), how});
}

Tensor binary_loss_of_logits(T x, T y, Reduction how, MaybeT weight, MaybeT of_positives) {
  return F::binary_cross_entropy_with_logits(x, y, {given(weight), how, given(of_positives)});
}

template <auto loss, class... More>
Tensor plain_loss(T x, T y, Reduction how, More... more) {
  return loss(x, y, {how, more...});
}

void define_losses(nb::module_& m) {
  const auto define = [&](const char* name, auto* loss, auto... more) {
    define_named(m, name, loss, {"input", "target", "reduction", more...});
  };
  using Plain = Tensor (*)(T, T, Reduction);
  using WithNumber = Tensor (*)(T, T, Reduction, double);
  using WithFlag = Tensor (*)(T, T, Reduction, bool);
  define("mse_loss", Plain{plain_loss<F::mse_loss>});
  define("l1_loss", Plain{plain_loss<F::l1_loss>});
  define("smooth_l1_loss", WithNumber{plain_loss<F::smooth_l1_loss>}, "beta");
  define("huber_loss", WithNumber{plain_loss<F::huber_loss>}, "delta");
  define("kl_div", WithFlag{plain_loss<F::kl_div>}, "log_target");
  define("cross_entropy", cross_entropy, "weight", "ignore_index", "label_smoothing");
  define("nll_loss", nll_loss, "weight", "ignore_index");
  define("binary_cross_entropy", binary_loss, "weight");
  define("binary_cross_entropy_with_logits", binary_loss_of_logits, "weight", "pos_weight");
}

template <auto fill, class... Settings>
Tensor filled(T x, Settings... settings) {
  return fill(x, settings...);
}

void define_initialisers(nb::module_& m) {
  namespace init = nn::init;
  const auto define = [&]<auto fill, class... Settings>(const char* name, auto... labels) {
    Tensor (*function)(T, Settings...) = filled<fill>;
    define_named(m, name, function, {"tensor", labels...});
  };
  define_named(m, "calculate_gain", init::calculate_gain, {"nonlinearity", "param"});
  define.operator()<init::uniform_, double, double>("uniform_", "a", "b");
  define.operator()<init::normal_, double, double>("normal_", "mean", "std");
  define.operator()<init::constant_, double>("constant_", "val");
  define.operator()<init::xavier_uniform_, double>("xavier_uniform_", "gain");
  define.operator()<init::xavier_normal_, double>("xavier_normal_", "gain");
  define.operator()<init::trunc_normal_, init::TruncNormalOptions>("trunc_normal_", "options");
  define.operator()<init::kaiming_uniform_, init::KaimingOptions>("kaiming_uniform_", "options");
  define.operator()<init::kaiming_normal_, init::KaimingOptions>("kaiming_normal_", "options");
}

HEARTH_BINDINGS(functional, "functional", m) {
  define_spatial(m);
  define_activations(m);
  define_layers(m);
  define_losses(m);
  define_initialisers(m);
}

}  // namespace
}  // namespace hearth::python
