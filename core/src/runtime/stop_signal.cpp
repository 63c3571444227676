#include <array>
#include <atomic>
#include <csignal>
#include <hearth/core/stop_signal.hpp>
#include <mutex>

#include "comm/watch.hpp"

namespace hearth {
namespace {

constexpr std::array stop_signals = {SIGTERM, SIGUSR1};

std::atomic<unsigned> signals_received = 0;
static_assert(decltype(signals_received)::is_always_lock_free, "a signal handler adds to it");

std::mutex handlers_mutex;
int listeners = 0;
std::array<struct sigaction, stop_signals.size()> previous_handlers;

}  // namespace

StopSignal::StopSignal(const Communicator& comm)
    : comm_(comm.duplicate()), signals_at_start_(signals_received) {
  const std::lock_guard lock(handlers_mutex);
  if (listeners++ > 0) return;
  struct sigaction action {};
  action.sa_handler = [](int signal) {
    ++signals_received;
    if (signal == SIGTERM) detail::outlives_sigterm = true;
  };
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < stop_signals.size(); ++i) {
    sigaction(stop_signals[i], &action, &previous_handlers[i]);
  }
}

StopSignal::~StopSignal() {
  const std::lock_guard lock(handlers_mutex);
  if (--listeners > 0) return;
  for (std::size_t i = 0; i < stop_signals.size(); ++i) {
    sigaction(stop_signals[i], &previous_handlers[i], nullptr);
  }
  detail::outlives_sigterm = false;
}

bool StopSignal::requested() const { return requested_ || signals_received != signals_at_start_; }

bool StopSignal::agreed() {
  if (agreed_) return true;
  const Tensor last_vote = vote_.wait();
  agreed_ = last_vote.defined() && last_vote.item<bool>();
  if (!agreed_) vote_ = comm_.iallreduce(Tensor::full({}, requested(), {bool_, cpu}), Reduce::Or);
  return agreed_;
}

}  // namespace hearth
