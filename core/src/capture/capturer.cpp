#include <hearth/core/autocast.hpp>
#include <hearth/core/grad_mode.hpp>

#include "base/check.hpp"
#include "capture/tape.hpp"

namespace hearth::detail {
namespace {

/// What two calls must share to run the same kernels.
struct Signature {
  struct Input {
    Shape shape, strides;
    DType dtype;
    Device device;

    friend bool operator==(const Input&, const Input&) = default;
  };

  explicit Signature(const Capturer::Tensors& tensors) {
    for (const Tensor& x : tensors) {
      inputs.emplace_back();
      if (!x.defined()) continue;
      if (x.requires_grad()) {
        fail<ValueError>(
            "capture: input {} requires a gradient, which it would not get; detach() it",
            inputs.size() - 1);
      }
      inputs.back() = Input{x.shape(), strides_like(x), x.dtype(), x.device()};
      if (x.device().is_gpu()) device = x.device();
    }
  }

  friend bool operator==(const Signature&, const Signature&) = default;

  std::vector<std::optional<Input>> inputs;
  Device device = sanitize_device();
  bool tracks = is_grad_enabled();
  bool repeats = is_deterministic();
  std::optional<DType> autocast = get_autocast_dtype();
};

/// So that a result can be kept, as that of a replay can.
Capturer::Tensors detached(Capturer::Tensors tensors) {
  for (Tensor& x : tensors) {
    if (!x.defined()) continue;
    x = x.detach();
    if (!is_sole_owner(x)) x = x.clone();
  }
  return tensors;
}

}  // namespace

/// There is one tape, since each keeps a step's memory. A call that it does not fit, such as an
/// epoch's short last batch, just runs.
struct Capturer::State {
  /// One run comes first, to compile kernels and choose plans.
  static constexpr Index least_patience = 2;
  static constexpr Index replays_that_pay = 8;

  std::optional<Signature> taped;
  std::unique_ptr<Tape> tape;
  Index replays = 0;
  Index replays_before_tape = 0;

  std::optional<Signature> missed;
  Index misses = 0;  ///< In a row, and alike.
  Index patience = least_patience;

  void record(const Step& step, const Tensors& inputs, const Signature& signature) {
    // Tapes that are dropped before they pay are made ever more seldom.
    const bool has_paid = !taped || replays - replays_before_tape >= replays_that_pay;
    patience = has_paid ? least_patience : 2 * patience;
    tape.reset();
    tape = std::make_unique<Tape>(step, inputs, signature.device);
    taped = signature;
    replays_before_tape = replays;
    misses = 0;
  }
};

Capturer::Capturer() : state_(std::make_unique<State>()) {}
Capturer::Capturer(Capturer&& other) noexcept = default;
Capturer& Capturer::operator=(Capturer&& other) noexcept = default;
Capturer::~Capturer() = default;

Index Capturer::replays() const { return state_->replays; }

Capturer::Tensors Capturer::call(const Step& step, const Tensors& inputs) {
  const Signature signature(inputs);
  if (Tape::open() != nullptr || backend_for(signature.device).recorder() == nullptr) {
    return detached(step(inputs));
  }
  State& state = *state_;
  if (state.tape && state.taped == signature && state.tape->is_current()) {
    state.misses = 0;
    ++state.replays;
    state.tape->replay(inputs);
    return state.tape->copy_of_outputs();
  }
  state.misses = state.missed == signature ? state.misses + 1 : 1;
  state.missed = signature;
  if (state.misses < state.patience) return detached(step(inputs));
  state.record(step, inputs, signature);
  return state.tape->copy_of_outputs();
}

}  // namespace hearth::detail
