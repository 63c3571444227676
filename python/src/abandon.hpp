#pragma once

#include <utility>

namespace hearth::python {

/// Destroys something that holds Requests, without waiting for them: the garbage collector runs
/// when it likes, and other ranks may need this one to go on.
template <class T>
void abandon(T& owner) noexcept {
  struct Abandoned {};
  try {
    // The runtime takes over a Request that is dropped during an exception.
    const T dropped = std::move(owner);
    throw Abandoned();
  } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace hearth::python
