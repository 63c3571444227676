#pragma once

// Optimizers, schedules and wrappers refer to one another, and Python drops them in any order.

#include "capture/recording.hpp"
#include "options.hpp"

namespace hearth::python {

/// An object with all that must outlive it.
struct Life {
  std::vector<std::shared_ptr<Life>> needs;
  std::shared_ptr<void> object;
  bool is_destroyed_engine = false;

  void check() const {
    if (is_destroyed_engine) throw ValueError("the Engine has been destroyed");
    for (const auto& need : needs) need->check();
  }
};

/// What Python has of a `T`. No Python object is owned through it, so it hides no cycle.
template <class T>
class Held {
 public:
  explicit Held(std::shared_ptr<T> object, const auto&... needs)
      : object_(object.get()),
        life_(std::make_shared<Life>(Life{{needs.life()...}, std::move(object)})) {}
  /// A part of what `whole` holds.
  Held(T& part, std::shared_ptr<Life> whole) : object_(&part), life_(std::move(whole)) {}
  Held(const Held&) = default;
  Held(Held&&) noexcept = default;
  Held& operator=(const Held&) = delete;

  ~Held() {
    if (life_.use_count() != 1) return;
    // A captured step may have recorded a call of it.
    detail::outdate_recordings();
    PyThreadState* thread = PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr;
    life_.reset();
    if (thread != nullptr) PyEval_RestoreThread(thread);
  }

  T& operator*() const {
    life_->check();
    return *object_;
  }
  T* operator->() const { return &**this; }

  const std::shared_ptr<Life>& life() const { return life_; }
  void keep(std::shared_ptr<void> object) const {
    life_->needs.push_back(std::make_shared<Life>(Life{{}, std::move(object)}));
  }
  /// Returns the address of what `other` holds, if anything.
  template <class Other>
  Other* keep(const Held<Other>* other) const {
    if (other == nullptr) return nullptr;
    life_->needs.push_back(other->life());
    return &**other;
  }

 private:
  T* object_;
  std::shared_ptr<Life> life_;
};

/// A scope that Python ends, and not its garbage collector. It ends without the GIL.
struct TrainingScope {
  std::shared_ptr<void> open;
};

/// A method of `T` as one of `Held<T>`.
template <class T, class Result, class... Arguments>
auto held(Result (T::*method)(Arguments...)) {
  return [method](const Held<T>& x, Arguments... given) {
    return ((*x).*method)(std::forward<Arguments>(given)...);
  };
}

template <class T, class Result, class... Arguments>
auto held(Result (T::*method)(Arguments...) const) {
  return [method](const Held<T>& x, Arguments... given) {
    return ((*x).*method)(std::forward<Arguments>(given)...);
  };
}

template <class T>
nb::class_<Held<T>> stateful_class(const nb::module_& m, const char* name) {
  return nb::class_<Held<T>>(m, name)
      .def("state_dict", held(&T::state_dict), unlocked)
      .def("load_state_dict", held(&T::load_state_dict), unlocked);
}

/// A Python function that any thread may call and drop. Pass a weak proxy of what the user gave.
template <class Result>
auto callback(nb::object function, const char* result = "") {
  return [function = share_across_threads(std::move(function)), result](auto... arguments) {
    const nb::gil_scoped_acquire locked;
    [[maybe_unused]] const nb::object returned = (*function)(arguments...);
    if constexpr (!std::is_void_v<Result>) {
      Result value{};
      read_option(result, returned, value);
      return value;
    }
  };
}

}  // namespace hearth::python
