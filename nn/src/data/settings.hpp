#pragma once

// What the ranks of any loader must agree on. Both functions are collective.

#include <hearth/nn/data.hpp>

#include "data/schedule.hpp"

namespace hearth::detail {

Schedule::Settings agree_on_settings(const char* op, Index samples,
                                     const nn::DataLoaderOptions& options,
                                     const Communicator& comm);

/// Ranks in different epochs would use some samples twice and others never.
void check_same_epoch(const char* op, Index epoch, const Communicator& comm);

}  // namespace hearth::detail
