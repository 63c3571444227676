#pragma once

// What the library's parts tell a step that is being recorded. Outside one, none of it has effect.

#include <functional>
#include <hearth/core/tensor.hpp>

namespace hearth::detail {

/// Whether this thread's kernels are being recorded.
bool is_being_recorded();

/// `what` completes "a captured step cannot ...".
void refuse_recording(const char* what);

/// `change` is run again in each replay, in its order with other changes and with
/// `outside_capture`, but ahead of the kernels around it. So it must not depend on them.
void repeat_in_replays(std::function<void()> change);

/// Runs `work` unrecorded, ahead of the kernels recorded since the last `outside_capture`.
void run_ahead(const std::function<void()>& work);

/// Around each change to the gradient of a leaf: the step goes on from the one that it has now, and
/// leaves it the one that it has then.
void note_gradient_read(const Tensor& leaf);
void note_gradient_written(const Tensor& leaf);

/// A tensor that each replay sets to how far `position()` is from where it is now, or none outside
/// a recording. Stretches of kernels share one for each `stream`.
Tensor drift_of(int stream, const std::function<Index()>& position);

/// Makes every captured step record anew, after a change that its kernels would not follow.
void outdate_recordings();

}  // namespace hearth::detail
