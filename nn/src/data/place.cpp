#include "data/place.hpp"

#include <algorithm>
#include <limits>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

Index saved_count(const StateDict& state, const char* name, Index least, Index most) {
  const auto count = state.scalar(name).to<Index>();
  if (count < least || count > most) {
    fail<ValueError>("load_state_dict: the loader's \"{}\" cannot be {}", name, count);
  }
  return count;
}

}  // namespace

StateDict to_state_dict(const Place& place, const Schedule& schedule, Index samples) {
  StateDict state;
  state.set("epoch", Scalar(place.epoch));
  state.set("step", Scalar(place.step));
  state.set("steps", Scalar(schedule.steps()));
  state.set("samples", Scalar(samples));
  state.set("global_batch_size", Scalar(schedule.global_batch_size()));
  if (const auto seed = schedule.shuffle_seed()) state.set("seed", Scalar(*seed));
  return state;
}

Place resume_from(const StateDict& state, Schedule& schedule, Index samples) {
  constexpr Index most = std::numeric_limits<Index>::max() - 1;
  const Index epoch = saved_count(state, "epoch", 0, most);
  const Index saved_samples = saved_count(state, "samples", 0, most);
  const Index saved_steps = saved_count(state, "steps", 0, saved_samples);
  const Index saved_step = saved_count(state, "step", 0, saved_steps);
  const Index saved_batch = saved_count(state, "global_batch_size", 1, most);
  if (saved_samples != samples) {
    fail<ValueError>("load_state_dict: the state is that of a loader of {} samples, not {}",
                     saved_samples, samples);
  }
  const bool shuffled = state.contains("seed");
  if (shuffled != schedule.shuffle_seed().has_value()) {
    fail<ValueError>("load_state_dict: the saved loader {}, unlike this one",
                     shuffled ? "shuffled" : "did not shuffle");
  }
  if (shuffled) schedule.set_shuffle_seed(state.scalar("seed").to<std::uint64_t>());
  if (saved_step > 0 && saved_step == saved_steps) return {epoch, schedule.steps()};

  const auto used = static_cast<__int128_t>(saved_step) * saved_batch;
  const Index batch = schedule.global_batch_size();
  if (const auto repeated = static_cast<Index>(used % batch); repeated > 0) {
    warn(
        fmt::format("DataLoader: the global batch size was {} and is now {}, so {} samples of "
                    "epoch {} come again",
                    saved_batch, batch, repeated, epoch));
  }
  return {epoch, static_cast<Index>(std::min<__int128_t>(used / batch, schedule.steps()))};
}

}  // namespace hearth::detail
