#pragma once

#include <hearth/optim/daso.hpp>

namespace hearth::detail {

/// Those that the schedule reads.
void check_schedule_options(const optim::DASOOptions& options);

/// Checks all options, and that every rank has the same. Collective.
void agree_on_options(const optim::DASOOptions& options);

}  // namespace hearth::detail
