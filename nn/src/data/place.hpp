#pragma once

// A loader's place in its data, as it is saved.

#include <hearth/core/state_dict.hpp>

#include "data/schedule.hpp"

namespace hearth::detail {

/// The next batch. `step` may be the length of the epoch, whose end is then still to come.
struct Place {
  Index epoch = 0;
  Index step = 0;
};

StateDict to_state_dict(const Place& place, const Schedule& schedule, Index samples);

/// Returns the saved place in terms of `schedule`, and gives that the saved seed. A state of other
/// data is a ValueError, and changes nothing.
Place resume_from(const StateDict& state, Schedule& schedule, Index samples);

}  // namespace hearth::detail
