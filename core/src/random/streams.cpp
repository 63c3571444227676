#include "random/streams.hpp"

#include <algorithm>
#include <cmath>
#include <hearth/core/random.hpp>
#include <mutex>

#include "backend/portable/philox.hpp"
#include "base/check.hpp"
#include "base/settings.hpp"
#include "capture/recording.hpp"
#include "tensor/map.hpp"

namespace hearth {
namespace {

std::mutex state_mutex;
random::State state;

using Position = Index random::State::*;

detail::Draw reserve(Position position, std::uint64_t key, Index count) {
  Tensor drift;
  if (detail::is_being_recorded()) {
    drift = detail::drift_of(position == &random::State::local_position ? 1 : 0,
                             [position] { return random::get_state().*position; });
    detail::repeat_in_replays([=] { reserve(position, key, count); });
  }
  const std::lock_guard lock(state_mutex);
  return {key, std::exchange(state.*position, state.*position + count), drift};
}

int significant_bits(DType dtype) {
  switch (dtype) {
    case bfloat16: return 8;
    case float16: return 11;
    case float32: return 24;
    case float64: return 53;
    default: detail::fail<TypeError>("uniform: expected a floating dtype, got {}", dtype);
  }
}

}  // namespace

void random::seed(std::uint64_t value) { set_state({.seed = value}); }

random::State random::get_state() {
  const std::lock_guard lock(state_mutex);
  return state;
}

void random::set_state(const State& new_state) {
  if (new_state.shared_position < 0 || new_state.local_position < 0) {
    detail::fail<ValueError>("set_state: positions cannot be negative, got {} and {}",
                             new_state.shared_position, new_state.local_position);
  }
  const std::lock_guard lock(state_mutex);
  const auto parts = [](const State& s) {
    return std::tie(s.seed, s.shared_position, s.local_position);
  };
  if (parts(new_state) != parts(state)) {
    detail::refuse_recording("set the random state, as checkpoint() does in a model with dropout");
  }
  state = new_state;
}

namespace detail {

Draw reserve_shared(Index count) {
  return reserve(&random::State::shared_position, current_seed(), count);
}

Draw reserve_shared(Index count, const Communicator& comm) {
  refuse_recording("draw a DNDarray, which is collective; use random::normal_ or random::uniform_");
  const random::State own = random::get_state();
  std::uint64_t agreed[] = {comm.rank() == 0 ? own.seed : 0,
                            static_cast<std::uint64_t>(own.shared_position)};
  comm.allreduce(Tensor::from_memory(agreed, {2}, uint64), Reduce::Max);
  const std::lock_guard lock(state_mutex);
  const auto first = static_cast<Index>(agreed[1]);
  state.shared_position = std::max(state.shared_position, first + count);
  return {agreed[0], first};
}

Draw reserve_local(Index count) {
  // Each rank's key is a number from the far end of the shared stream, which no array reaches.
  const auto rank = static_cast<std::uint64_t>(node_placement().world_rank);
  return reserve(&random::State::local_position, ops::philox(current_seed(), ~rank), count);
}

std::uint64_t current_seed() { return random::get_state().seed; }

Expr uniform(std::uint64_t key, Expr position, DType dtype) {
  // No more bits than the dtype holds, or rounding could give 1.
  const int bits = significant_bits(dtype);
  const Expr steps = bitwise_right_shift(random_bits(key, position.astype(uint64)), 64 - bits);
  // Signed integers convert to floats in one vector instruction.
  const Expr whole =
      dtype == float64 ? steps.astype(int64).astype(float64) : steps.astype(int32).astype(float32);
  return (whole * std::ldexp(1.0, -bits)).astype(dtype);
}

}  // namespace detail
}  // namespace hearth
