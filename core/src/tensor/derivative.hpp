#pragma once

#include "tensor/trace.hpp"

namespace hearth::detail {

/// Traces the backward pass of a pruned program with one output and n inputs. The result reads
/// those inputs as slots 0 to n - 1, the output as slot n and its gradient as slot n + 1, and is
/// not yet pruned. It has an output for each input that `wanted` marks and that the output depends
/// on; `differentiated` receives their numbers.
Trace trace_derivative(const Trace& forward, std::span<const bool> wanted,
                       SmallVector<int, 8>& differentiated);

}  // namespace hearth::detail
