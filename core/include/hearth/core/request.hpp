#pragma once

#include <memory>
#include <utility>

namespace hearth {

namespace detail {
class Operation;
}

/// Communication in flight, which advances during compute. It holds its buffers until it is done,
/// and waits if dropped; while an exception unwinds, the runtime takes it over instead.
class [[nodiscard]] Request {
 public:
  /// A request that is already done.
  Request() = default;
  /// Not part of the interface.
  explicit Request(std::shared_ptr<detail::Operation> operation);
  Request(Request&& other) noexcept;
  Request& operator=(Request&& other) noexcept;
  ~Request();

  /// Whether it is done. Never blocks.
  bool test();
  void wait();

 private:
  std::shared_ptr<detail::Operation> operation_;
};

/// A request with a result, which must not be touched before `wait` returns it.
template <class T>
class [[nodiscard]] Pending {
 public:
  Pending() = default;
  Pending(Request request, T result) : result_(std::move(result)), request_(std::move(request)) {}

  bool test() { return request_.test(); }
  T wait() {
    request_.wait();
    return result_;
  }

 private:
  T result_;
  Request request_;
};

}  // namespace hearth
