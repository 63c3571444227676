#pragma once

#include "backend/backend.hpp"

namespace hearth::detail::host {

/// Runs any elementwise program, in the row order of the call's shape.
void interpret(const MapCall& call);

}  // namespace hearth::detail::host
