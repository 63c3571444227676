#include <hearth/core/request.hpp>
#include <thread>

#include "comm/errors.hpp"
#include "comm/notices.hpp"
#include "comm/progress.hpp"

namespace hearth {

Request::Request(std::shared_ptr<detail::Operation> operation) : operation_(std::move(operation)) {}

Request::Request(Request&& other) noexcept = default;

Request& Request::operator=(Request&& other) noexcept {
  if (this != &other) {
    const Request dropped(std::exchange(operation_, std::move(other.operation_)));
  }
  return *this;
}

Request::~Request() {
  if (!operation_) return;
  if (std::uncaught_exceptions() > operation_->exceptions_at_start) {
    operation_->abandoned = true;
    return;
  }
  try {
    wait();
  } catch (...) {
    detail::fail_job(detail::describe_error(std::current_exception()));
  }
}

bool Request::test() {
  if (!operation_) return true;
  if (!operation_->done && detail::progress::poll() == detail::Step::blocked) {
    std::this_thread::yield();
  }
  if (!operation_->done) return false;
  wait();
  return true;
}

void Request::wait() {
  const auto operation = std::move(operation_);
  if (!operation) return;
  try {
    detail::progress::wait(*operation);
  } catch (...) {
    operation->abandoned = true;
    throw;
  }
  if (operation->error) std::rethrow_exception(operation->error);
  operation->buffers.deliver();
  if (operation->epilogue) operation->epilogue();
}

}  // namespace hearth
