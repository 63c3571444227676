#pragma once

#include <coroutine>
#include <cstdint>
#include <utility>

namespace hearth::detail {

enum class Step : std::uint8_t {
  blocked,  ///< Waits for another rank or a device.
  busy,     ///< Has more work that it could do at once.
  done,
};

/// A coroutine that runs only while it is polled, so that one text serves the blocking and the
/// non-blocking form of an algorithm. It pauses with `co_yield` and calls another with `co_await`.
///
/// g++ 12 destroys braced temporaries in a `co_await` expression twice: name such arguments first.
class [[nodiscard]] Task {
 public:
  struct promise_type {
    Task* callee = nullptr;
    Step step = Step::blocked;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    // NOLINTBEGIN(readability-convert-member-functions-to-static): called on the object.
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    [[noreturn]] void unhandled_exception() { throw; }
    // NOLINTEND(readability-convert-member-functions-to-static)
    std::suspend_always yield_value(Step reason) {
      step = reason;
      return {};
    }
  };
  using Handle = std::coroutine_handle<promise_type>;

  /// A task with nothing to do.
  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  /// Runs up to the next pause.
  Step advance() {
    promise_type& state = handle_.promise();
    do {
      if (state.callee != nullptr) {
        if (const Step step = state.callee->advance(); step != Step::done) return step;
        state.callee = nullptr;
      }
      handle_.resume();
      if (handle_.done()) return Step::done;
    } while (state.callee != nullptr);
    return state.step;
  }

  bool await_ready() const { return !handle_; }
  void await_suspend(Handle caller) { caller.promise().callee = this; }
  void await_resume() const {}

 private:
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace hearth::detail
