#pragma once

// Normalisation, with PyTorch's names and defaults. A result lies in memory as the input does.
// 16-bit floats are computed in float32, and may meet float32 parameters.

#include <hearth/core/communicator.hpp>
#include <hearth/nn/module.hpp>

namespace hearth::detail {
class RankWeight;
}

namespace hearth::nn {

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
  /// Under autocast, gives the scope's dtype and not float32, which spares a linear layer its cast.
  bool autocast_result = false;
};

struct RMSNormOptions {
  std::optional<double> eps = std::nullopt;  ///< By default that of float32, or of float64.
  bool elementwise_affine = true;
  bool autocast_result = false;  ///< As in a layer norm.
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};

struct BatchNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;  ///< Without one, all batches count equally.
  bool affine = true;
  bool track_running_stats = true;
  bool relu = false;  ///< Rectifies the result, in the same pass.
};

namespace functional {

/// Over the last axes, which have `normalized_shape`, as the weight and the bias do.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {},
                  const Tensor& bias = {}, double eps = 1e-5, bool autocast_result = false);
Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {},
                std::optional<double> eps = std::nullopt, bool autocast_result = false);

// These take [N, C, ...], and a value for each channel in the other tensors.

Tensor group_norm(const Tensor& x, Index num_groups, const Tensor& weight = {},
                  const Tensor& bias = {}, double eps = 1e-5);
/// In training it uses the batch's statistics, and updates the running ones if they are defined.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight = {}, const Tensor& bias = {}, bool training = false,
                  double momentum = 0.1, double eps = 1e-5);

}  // namespace functional

class LayerNorm : public Module {
 public:
  explicit LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {});
  explicit LayerNorm(Index size, const LayerNormOptions& options = {})
      : LayerNorm(Shape{size}, options) {}
  Tensor forward(const Tensor& x) override;

  Tensor& weight;
  Tensor& bias;

 private:
  Shape shape_;
  LayerNormOptions options_;
};

class RMSNorm : public Module {
 public:
  explicit RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options = {});
  explicit RMSNorm(Index size, const RMSNormOptions& options = {})
      : RMSNorm(Shape{size}, options) {}
  Tensor forward(const Tensor& x) override;

  Tensor& weight;

 private:
  Shape shape_;
  RMSNormOptions options_;
};

class GroupNorm : public Module {
 public:
  GroupNorm(Index num_groups, Index num_channels, const GroupNormOptions& options = {});
  Tensor forward(const Tensor& x) override;

  Tensor& weight;
  Tensor& bias;

 private:
  Index groups_;
  double eps_;
};

/// What the batch norms share. `norm(x, residual)` adds a tensor like `x`, before any `relu`.
class BatchNorm : public Module {
 public:
  Tensor forward(const Tensor& x) override;
  Tensors forward_many(const Tensors& inputs) override;

  Tensor& weight;
  Tensor& bias;
  Tensor& running_mean;
  Tensor& running_var;
  Tensor& num_batches_tracked;

 protected:
  BatchNorm(const char* name, int least_axes, int most_axes, Index num_features,
            const BatchNormOptions& options, std::optional<Communicator> comm = std::nullopt);

 private:
  friend class detail::RankWeight;

  Tensor normalize(const Tensor& x, const Tensor& residual);

  const char* name_;
  int least_axes_;
  int most_axes_;
  Index features_;
  BatchNormOptions options_;
  std::optional<Communicator> comm_;
  std::weak_ptr<detail::RankWeight> rank_weight_;
};

/// Takes [N, C] or [N, C, L].
class BatchNorm1d : public BatchNorm {
 public:
  explicit BatchNorm1d(Index num_features, const BatchNormOptions& options = {})
      : BatchNorm("BatchNorm1d", 2, 3, num_features, options) {}
};

class BatchNorm2d : public BatchNorm {
 public:
  explicit BatchNorm2d(Index num_features, const BatchNormOptions& options = {})
      : BatchNorm("BatchNorm2d", 4, 4, num_features, options) {}
};

class BatchNorm3d : public BatchNorm {
 public:
  explicit BatchNorm3d(Index num_features, const BatchNormOptions& options = {})
      : BatchNorm("BatchNorm3d", 5, 5, num_features, options) {}
};

/// Takes [N, C, ...], with the statistics of all ranks' samples. In training its forward and
/// backward passes are collective, also on a rank whose batch is empty.
class SyncBatchNorm : public BatchNorm {
 public:
  explicit SyncBatchNorm(Index num_features, const BatchNormOptions& options = {},
                         const Communicator& comm = {})
      : BatchNorm("SyncBatchNorm", 2, 64, num_features, options, comm) {}
};

}  // namespace hearth::nn
