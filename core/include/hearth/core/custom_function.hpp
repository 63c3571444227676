#pragma once

#include <hearth/core/tensor.hpp>
#include <string>

namespace hearth {

/// What one call of a Function keeps for its backward pass.
class FunctionContext {
 public:
  /// Adds to the saved tensors. If one is then changed in place, the backward pass is an error.
  virtual void save_for_backward(const std::vector<Tensor>& tensors) = 0;
  virtual std::vector<Tensor> saved_tensors() const = 0;
  virtual bool needs_input_grad(int input) const = 0;

 protected:
  ~FunctionContext() = default;
};

/// An operation with a derivative of your own. Autograd records nothing within either pass, so all
/// tensors that need a gradient must be inputs.
struct Function {
  using Tensors = std::vector<Tensor>;

  std::string name = "Function";  ///< For error messages.
  std::function<Tensors(FunctionContext&, const Tensors& inputs)> forward = {};
  /// Gets a gradient for each output, which it must not write to: zeros where none arrived. Returns
  /// one for each input, in that input's shape, or an undefined tensor for none.
  std::function<Tensors(const FunctionContext&, const Tensors& gradients)> backward = {};

  Tensors apply(const Tensors& inputs) const;

  /// The same for a function with one output.
  template <class... More>
  Tensor operator()(const Tensor& x, const More&... more) const {
    return only_output(apply({x, more...}));
  }

 private:
  Tensor only_output(Tensors outputs) const;
};

}  // namespace hearth
