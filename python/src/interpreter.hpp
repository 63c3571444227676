#pragma once

// Sharing the process with Python: its lock, its objects' lives, and how bindings join the module.

#include <nanobind/nanobind.h>

#include <memory>

namespace nb = nanobind;

namespace hearth::python {

/// Lets other Python threads run until the end of the scope. Whatever may compute or communicate
/// needs it, since Hearth's own threads may wait for the GIL. Throws at its end if a warning was
/// raised as an error meanwhile.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  ~Unlocked() noexcept(false);
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  PyThreadState* state_;
};

inline constexpr nb::call_guard<Unlocked> unlocked;

/// Runs `release` with the GIL: now if this thread has it, and otherwise soon.
void release_with_gil(void (*release)(void*), void* held);

/// An owner of a Python object that any thread may drop. Using the object needs the GIL.
template <class T>
std::shared_ptr<T> share_across_threads(T object) {
  return {new T(std::move(object)), [](T* held) {
            release_with_gil([](void* address) { delete static_cast<T*>(address); }, held);
          }};
}

struct Bindings {
  /// Into the submodule of that name, which several files may share.
  Bindings(const char* submodule, void (*define)(nb::module_));
};

/// Starts a file's bindings: `HEARTH_BINDINGS(file, "linalg", m) { ... }`. Files run in no order.
#define HEARTH_BINDINGS(name, submodule, m)                                   \
  void define_##name(nb::module_ m);                                          \
  const ::hearth::python::Bindings name##_bindings(submodule, define_##name); \
  void define_##name(nb::module_ m) /* NOLINT(performance-unnecessary-value-param) */

}  // namespace hearth::python
