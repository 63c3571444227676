#pragma once

#include <hearth/nn/module.hpp>

namespace hearth::detail {

/// What this rank's gradients count for in a wrapper's mean. A synchronised batch norm has to know,
/// since its backward pass mixes the ranks' gradients before the wrapper weighs them.
class RankWeight {
 public:
  /// A new one, which the module's batch norms follow while it lives.
  static std::shared_ptr<RankWeight> shared_with(nn::Module& module);
  /// The loss of the module's last forward pass is global already, so all ranks count equally.
  static void make_batch_global(nn::Module& module);
  /// The one that a batch norm follows. Empty for any other module.
  static std::weak_ptr<RankWeight> followed_by(const nn::Module& layer);

  // As the gradient reducer's.
  void start_batch(double weight) {
    is_global_ = false;
    if (!override_is_new_) override_.reset();
    of_batch_ = weight;
  }
  void override_weight(double weight) {
    override_ = weight;
    override_is_new_ = true;
  }

  double for_this_pass() {
    override_is_new_ = false;
    return is_global_ ? 1 : override_.value_or(of_batch_);
  }

 private:
  double of_batch_ = 1;
  std::optional<double> override_;
  bool override_is_new_ = false;
  bool is_global_ = false;
};

}  // namespace hearth::detail
