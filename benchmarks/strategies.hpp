#pragma once

#include <functional>
#include <hearth/nn/module.hpp>
#include <hearth/optim/optimizer.hpp>

namespace bench {

/// A way for ranks to train one model together.
class Strategy {
 public:
  using Loss = std::function<hearth::Tensor(const hearth::Tensor& output)>;

  virtual ~Strategy() = default;
  /// Returns the loss.
  virtual hearth::Tensor step(const hearth::Tensor& inputs, const Loss& loss_of) = 0;
  /// Steps differ, and repeat after this many.
  virtual hearth::Index period() const { return 1; }
  /// Leaves the whole model on every rank, with the same weights.
  virtual void finish() {}
};

/// `sync` is a value of the flag. The model and the optimizer must outlive the result.
std::unique_ptr<Strategy> make_strategy(const std::string& sync, hearth::nn::Module& net,
                                        hearth::optim::Optimizer& optimizer,
                                        const hearth::Communicator& comm);

}  // namespace bench
