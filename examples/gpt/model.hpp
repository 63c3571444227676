#pragma once

// GPT-2, with the parameter names that it has at Hugging Face.

#include <cmath>
#include <hearth/nn/activations.hpp>
#include <hearth/nn/attention.hpp>
#include <hearth/nn/embedding.hpp>
#include <hearth/nn/init.hpp>
#include <hearth/nn/normalization.hpp>

namespace example::gpt {

namespace ht = hearth;

/// By default that of the smallest GPT-2, which has 124 million parameters.
struct Config {
  ht::Index vocab_size = 50257;
  ht::Index n_positions = 1024;
  ht::Index n_embd = 768;
  ht::Index n_layer = 12;
  ht::Index n_head = 12;
  double dropout = 0;  ///< Of the embeddings, the attention weights and each block's branches.
  double layer_norm_epsilon = 1e-5;
};

inline constexpr double initial_deviation = 0.02;

inline ht::nn::Linear& initialized(ht::nn::Linear& layer, double deviation = initial_deviation) {
  ht::nn::init::normal_(layer.weight, 0, deviation);
  ht::nn::init::zeros_(layer.bias);
  return layer;
}

/// For the last layer of a branch, so that the sum of all branches does not grow with the depth.
inline double branch_deviation(const Config& config) {
  return initial_deviation / std::sqrt(2.0 * static_cast<double>(config.n_layer));
}

class Attention : public ht::nn::Module {
 public:
  explicit Attention(const Config& config)
      : c_attn_(initialized(add<ht::nn::Linear>("c_attn", config.n_embd, 3 * config.n_embd))),
        c_proj_(initialized(add<ht::nn::Linear>("c_proj", config.n_embd, config.n_embd),
                            branch_deviation(config))),
        heads_(config.n_head),
        dropout_(config.dropout) {}

  ht::Tensor forward(const ht::Tensor& x) override {
    return c_proj_(ht::nn::functional::self_attention(
        c_attn_(x), heads_, {.dropout_p = is_training() ? dropout_ : 0, .is_causal = true}));
  }

 private:
  ht::nn::Linear& c_attn_;
  ht::nn::Linear& c_proj_;
  ht::Index heads_;
  double dropout_;
};

class FeedForward : public ht::nn::Module {
 public:
  explicit FeedForward(const Config& config)
      : c_fc_(initialized(add<ht::nn::Linear>("c_fc", config.n_embd, 4 * config.n_embd))),
        c_proj_(initialized(add<ht::nn::Linear>("c_proj", 4 * config.n_embd, config.n_embd),
                            branch_deviation(config))) {}

  ht::Tensor forward(const ht::Tensor& x) override {
    return c_proj_(ht::nn::functional::gelu(c_fc_(x), ht::nn::Approximate::tanh));
  }

 private:
  ht::nn::Linear& c_fc_;
  ht::nn::Linear& c_proj_;
};

class Norm : public ht::nn::LayerNorm {
 public:
  explicit Norm(const Config& config)
      : LayerNorm(config.n_embd, {.eps = config.layer_norm_epsilon, .autocast_result = true}) {}
};

class Block : public ht::nn::Module {
 public:
  explicit Block(const Config& config)
      : ln_1_(add<Norm>("ln_1", config)),
        attn_(add<Attention>("attn", config)),
        ln_2_(add<Norm>("ln_2", config)),
        mlp_(add<FeedForward>("mlp", config)),
        drop_(add<ht::nn::Dropout>("drop", config.dropout)) {}

  ht::Tensor forward(const ht::Tensor& x) override {
    const ht::Tensor attended = x + drop_(attn_(ln_1_(x)));
    return attended + drop_(mlp_(ln_2_(attended)));
  }

 private:
  Norm& ln_1_;
  Attention& attn_;
  Norm& ln_2_;
  FeedForward& mlp_;
  ht::nn::Dropout& drop_;
};

/// From token ids, [batch, tokens], to the logits of each next one, [batch, tokens, vocabulary].
class Model : public ht::nn::Module {
 public:
  explicit Model(const Config& config = {})
      : config_(config),
        wte_(add<ht::nn::Embedding>("wte", config.vocab_size, config.n_embd)),
        wpe_(add<ht::nn::Embedding>("wpe", config.n_positions, config.n_embd)),
        drop_(add<ht::nn::Dropout>("drop", config.dropout)),
        h_(add<ht::nn::Sequential>("h")),
        ln_f_(add<Norm>("ln_f", config)),
        lm_head_(add<ht::nn::Linear>("lm_head", config.n_embd, config.vocab_size,
                                     ht::nn::LinearOptions{.bias = false})) {
    lm_head_.weight = wte_.weight;
    for (const ht::Tensor& table : {wte_.weight, wpe_.weight}) {
      ht::nn::init::normal_(table, 0, initial_deviation);
    }
    for (ht::Index layer = 0; layer < config.n_layer; ++layer) h_.append<Block>(config);
  }

  const Config& config() const { return config_; }

  ht::Tensor forward(const ht::Tensor& tokens) override {
    if (tokens.ndim() != 2 || tokens.shape(1) > config_.n_positions) {
      throw ht::ValueError("GPT: expected shape (batch, tokens) with at most " +
                           std::to_string(config_.n_positions) + " tokens, got " +
                           ht::to_string(tokens.shape()));
    }
    const ht::Tensor words = wte_(tokens);
    const ht::Tensor places = wpe_(ht::Tensor::arange(tokens.shape(1), {.device = words.device()}));
    return lm_head_(ln_f_(h_(drop_(words + places))));
  }

 private:
  Config config_;
  ht::nn::Embedding& wte_;
  ht::nn::Embedding& wpe_;
  ht::nn::Dropout& drop_;
  ht::nn::Sequential& h_;
  Norm& ln_f_;
  ht::nn::Linear& lm_head_;
};

}  // namespace example::gpt
