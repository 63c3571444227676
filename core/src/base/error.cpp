#include <cstdio>
#include <hearth/core/error.hpp>
#include <mutex>
#include <utility>

namespace hearth {
namespace {

std::mutex handler_mutex;
WarningHandler current_handler;

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  const std::lock_guard lock(handler_mutex);
  return std::exchange(current_handler, std::move(handler));
}

void warn(const std::string& message) {
  std::unique_lock lock(handler_mutex);
  const WarningHandler handler = current_handler;
  lock.unlock();
  if (handler) return handler(message);
  // In one write, since the launcher interleaves the ranks' output.
  std::fputs(("hearth: warning: " + message + "\n").c_str(), stderr);
}

}  // namespace hearth
