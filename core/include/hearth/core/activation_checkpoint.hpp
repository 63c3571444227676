#pragma once

// Trading time for memory: the backward pass computes again what the forward pass would have saved.

#include <hearth/core/dndarray.hpp>

namespace hearth {

/// Calls `function`, and keeps only `inputs` for the backward pass. That calls it once more, with
/// the same random numbers and autocast state, so what it refers to must live until then.
std::vector<Tensor> checkpoint(
    const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
    const std::vector<Tensor>& inputs);
std::vector<DNDarray> checkpoint(
    const std::function<std::vector<DNDarray>(const std::vector<DNDarray>&)>& function,
    const std::vector<DNDarray>& inputs);

/// The same for `function(x, more...)` with one output. It is copied, unless it cannot be, as a
/// module cannot.
template <class Callable, class Array, std::same_as<Array>... More>
  requires std::same_as<Array, Tensor> || std::same_as<Array, DNDarray>
Array checkpoint(Callable&& function, const Array& x, const More&... more) {
  if constexpr (std::copy_constructible<std::decay_t<Callable>>) {
    using Arrays = std::vector<Array>;
    const auto call = [function = std::forward<Callable>(function)](const Arrays& inputs) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return Arrays{function(inputs[I]...)};
      }(std::index_sequence_for<Array, More...>());
    };
    return checkpoint(std::function<Arrays(const Arrays&)>(call), Arrays{x, more...})[0];
  } else {
    return checkpoint(std::ref(std::forward<Callable>(function)), x, more...);
  }
}

/// Whether this thread is in the second call of a checkpointed function, where side effects should
/// be left out. Modules need not ask: what they then write to their buffers is dropped.
bool is_recomputing();

}  // namespace hearth
