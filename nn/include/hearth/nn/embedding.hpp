#pragma once

#include <hearth/nn/module.hpp>

namespace hearth::nn {

struct EmbeddingOptions {
  /// A row that gets no gradient, and starts as zeros. Negative ones count from the end.
  std::optional<Index> padding_idx = std::nullopt;
};

namespace functional {

/// The rows of `weight` that integer `indices` of any shape name. One out of range is an
/// IndexError. The gradient has the same bits in every run. Waits for the device of `indices`.
Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options = {});

}  // namespace functional

class Embedding : public Module {
 public:
  Embedding(Index num_embeddings, Index embedding_dim, const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& indices) override;

  Tensor& weight;

 private:
  EmbeddingOptions options_;
};

}  // namespace hearth::nn
