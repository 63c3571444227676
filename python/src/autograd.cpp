// Python functions that the backward pass calls.

#include <hearth/core/activation_checkpoint.hpp>
#include <hearth/core/custom_function.hpp>

#include "casters.hpp"

namespace hearth::python {
namespace {

using Tensors = std::vector<Tensor>;

/// From a list of tensors and Nones.
Tensors tensors_of(nb::handle list) {
  Tensors tensors;
  for (const nb::handle entry : list) {
    tensors.push_back(entry.is_none() ? Tensor() : nb::cast<Tensor>(entry));
  }
  return tensors;
}

/// `forward()` gives the outputs and the tensors to save, and `backward(saved, gradients)` the
/// inputs' gradients.
Tensors apply_function(std::string name, nb::handle forward, nb::object backward,
                       const Tensors& inputs) {
  const Function function{std::move(name),
                          [forward](FunctionContext& context, const Tensors& /*inputs*/) {
                            const nb::gil_scoped_acquire locked;
                            const nb::object results = forward();
                            context.save_for_backward(tensors_of(results[1]));
                            return tensors_of(results[0]);
                          },
                          [rule = share_across_threads(std::move(backward))](
                              const FunctionContext& context, const Tensors& gradients) {
                            const Tensors saved = context.saved_tensors();
                            const nb::gil_scoped_acquire locked;
                            return tensors_of((*rule)(saved, gradients));
                          }};
  const Unlocked scope;
  return function.apply(inputs);
}

Tensors run_checkpointed(nb::object function, const Tensors& inputs) {
  const std::function<Tensors(const Tensors&)> call =
      [held = share_across_threads(std::move(function))](const Tensors& same_inputs) {
        const nb::gil_scoped_acquire locked;
        return tensors_of((*held)(same_inputs));
      };
  const Unlocked scope;
  return checkpoint(call, inputs);
}

HEARTH_BINDINGS(autograd, "autograd", m) {
  m.def("apply_function", apply_function);
  m.def("checkpoint", run_checkpointed);
  m.def("is_recomputing", is_recomputing);
}

}  // namespace
}  // namespace hearth::python
