#pragma once

#include <hearth/core/shape.hpp>

#include "base/function_ref.hpp"

namespace hearth::detail {

/// Sets the thread count, unless the user has, by `set_num_threads` or OMP_NUM_THREADS.
void set_default_num_threads(int count);

namespace host {

/// How many threads are worth waking for `work` simple operations.
int threads_for(Index work);

/// Calls `body(part)` for each of `parts`, side by side. One of their exceptions is passed on.
void parallel(int parts, FunctionRef<void(int)> body);

/// Calls `body(begin, end)` on runs that cover `count` items of `cost` operations each.
void parallel_for(Index count, Index cost, FunctionRef<void(Index, Index)> body);

}  // namespace host
}  // namespace hearth::detail
