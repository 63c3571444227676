#pragma once

#include <functional>
#include <hearth/core/tensor.hpp>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace hearth {
namespace detail {

/// Decides for each call whether to run a step, record it, or replay it.
class Capturer {
 public:
  using Tensors = std::vector<Tensor>;
  using Step = std::function<Tensors(const Tensors&)>;

  Capturer();
  Capturer(Capturer&& other) noexcept;
  Capturer& operator=(Capturer&& other) noexcept;
  ~Capturer();

  Tensors call(const Step& step, const Tensors& inputs);
  Index replays() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace detail

/// What `capture` returns. It is called like the function, from one thread at a time.
template <class Function>
class Captured {
 public:
  explicit Captured(Function function) : function_(std::move(function)) {}

  template <class... Inputs>
  auto operator()(const Inputs&... inputs) {
    static_assert((std::is_same_v<Inputs, Tensor> && ...), "a captured step takes tensors");
    using Result = std::decay_t<std::invoke_result_t<Function&, const Inputs&...>>;
    const auto step = [&](const Tensors& own) {
      return call_with<Result>(own, std::index_sequence_for<Inputs...>());
    };
    [[maybe_unused]] Tensors outputs = capturer_.call(step, {inputs...});
    if constexpr (std::is_same_v<Result, Tensor>) {
      return std::move(outputs[0]);
    } else if constexpr (!std::is_void_v<Result>) {
      return outputs;
    }
  }

  /// How many calls have been replayed, without running the function.
  Index replays() const { return capturer_.replays(); }

 private:
  using Tensors = detail::Capturer::Tensors;

  template <class Result, std::size_t... Numbers>
  Tensors call_with([[maybe_unused]] const Tensors& inputs, std::index_sequence<Numbers...>) {
    if constexpr (std::is_void_v<Result>) {
      function_(inputs[Numbers]...);
      return {};
    } else {
      return Tensors{function_(inputs[Numbers]...)};
    }
  }

  Function function_;
  detail::Capturer capturer_;
};

/// Turns a step that takes tensors, and returns none, one or a std::vector of them, into CUDA
/// graphs. The first call runs it, the second records it, and later ones replay its kernels.
/// Optimizers, schedules, random numbers and DataParallel go on as usual. The function's own C++
/// values stay as they were recorded, so whatever changes must be a tensor. Results are detached.
/// On the CPU every call runs the function.
template <class Function>
Captured<Function> capture(Function function) {
  return Captured<Function>(std::move(function));
}

/// Runs `work` now, and within a captured step also at this point of every replay. It may do all
/// that a step cannot, and is kept for as long as the recording.
void outside_capture(const std::function<void()>& work);

}  // namespace hearth
