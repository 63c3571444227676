#pragma once

// HEARTH_TRACE. Each rank records into a file of its own, which outlives a crash, and rank 0 joins
// them at the end. So the ranks need no file system in common.

namespace hearth::detail::job_trace {

/// Rank 0's settings hold for all. Collective.
void start();
/// For when no operation is in flight any more. A failure is a warning. Collective.
void finish();
/// Leaves this rank's part as it is, for a job that has no time to join them. All ranks call it.
void abandon();

}  // namespace hearth::detail::job_trace
