#include "comm/progress.hpp"

#include <pthread.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/interrupts.hpp"
#include "comm/errors.hpp"
#include "comm/messages.hpp"
#include "comm/notices.hpp"
#include "comm/stats.hpp"
#include "comm/watch.hpp"

namespace hearth::detail::progress {
namespace {

using namespace std::chrono_literals;

struct Engine {
  std::mutex mutex;
  std::vector<std::shared_ptr<Operation>> operations;
  /// Collectives that an interrupt left unanswered. They never go on, since their caller's memory
  /// may be gone, but MPI may still fill their roll calls.
  std::vector<std::shared_ptr<Operation>> given_up;
  std::atomic<std::uint64_t> launches = 0;
  unsigned passes = 0;
  /// Whether the progress thread sleeps until it is woken.
  bool parked = false;
  Clock::time_point last_watch;
  std::thread::id first_caller;
  std::atomic<bool> several_callers = false;
  /// Threads inside `wait`, which leave the progress thread nothing to do.
  std::atomic<int> waiters = 0;
  /// Whether an urgent operation may be in flight while the program computes.
  std::atomic<bool> urgent = false;

  std::thread thread;
  pid_t process = 0;  ///< That has the thread; a forked child has not.
  std::atomic<bool> threaded = false;
  std::mutex sleep_mutex;
  std::condition_variable wake;
  bool woken = false;
  std::atomic<bool> stopping = false;
};

/// Never destroyed, since the thread may still run when the program exits.
Engine& engine() {
  static auto* instance = new Engine;
  return *instance;
}

thread_local bool advancing = false;

/// The caller holds the lock.
Step advance_all(Engine& e) {
  Step result = e.operations.empty() ? Step::done : Step::blocked;
  advancing = true;
  try {
    std::erase_if(e.operations, [&](const std::shared_ptr<Operation>& operation) {
      const Step step = operation->task.advance();
      if (step != Step::blocked) result = Step::busy;
      return step == Step::done;
    });
    if (++e.passes % 32 == 0 && Clock::now() - e.last_watch > 20ms) {
      e.last_watch = Clock::now();
      notices::receive();
      check_neighbours_live();
      for (const auto& operation : e.operations) check_peers_remain(*operation);
    }
  } catch (...) {
    fail_job(describe_error(std::current_exception()));
  }
  advancing = false;
  return result;
}

void wake_thread(Engine& e) {
  {
    const std::lock_guard lock(e.sleep_mutex);
    e.woken = true;
  }
  e.wake.notify_one();
}

/// Whether it is worth a wake-up: the network and devices move data while the cores compute. Within
/// a node the cores do the moving, and most operations are waited for before the thread looks.
bool is_urgent(const Operation& operation) {
  return operation.on_device || operation.group->layout.node_count() > 1;
}

/// What the progress thread found.
struct Survey {
  Step step = Step::done;
  bool on_device = false;
};

Survey survey(Engine& e) {
  std::unique_lock lock(e.mutex, std::defer_lock);
  if (e.waiters > 0 || !lock.try_lock()) return {e.urgent ? Step::blocked : Step::done};
  Survey result;
  bool urgent = false;
  bool overdue = false;
  for (const auto& operation : e.operations) {
    urgent |= is_urgent(*operation);
    overdue |= std::exchange(operation->overdue, true);
    result.on_device |= operation->on_device;
  }
  e.urgent = urgent;
  if (urgent || overdue) result.step = advance_all(e);
  return result;
}

bool park(Engine& e) {
  const std::lock_guard lock(e.mutex);
  e.parked = e.operations.empty();
  return e.parked;
}

void run_in_background(Engine& e) {
  become_background_thread("hearth-progress");
  Clock::time_point last_work;
  Clock::time_point last_launch;
  Clock::time_point last_notices;
  std::uint64_t launches = 0;
  while (!e.stopping) {
    const Survey found = survey(e);
    const auto now = Clock::now();
    // So that a rank answers pings whatever its program does.
    if (now - last_notices > 500ms) {
      last_notices = now;
      notices::receive();
      timeline::flush();
    }
    if (const std::uint64_t count = e.launches; std::exchange(launches, count) != count) {
      last_launch = now;
    }
    if (found.step == Step::busy) {
      last_work = now;
      continue;
    }
    // While a device computes, the rank's other cores are free to keep pace with its peers.
    if (found.on_device && now - last_work < 200us && get_num_threads() > 1) {
      std::this_thread::yield();
      continue;
    }

    Clock::duration nap = 8ms;
    if (found.step == Step::blocked) {
      nap = std::clamp<Clock::duration>((now - std::max(last_work, last_launch)) / 4, 50us, 1ms);
    } else if (now - last_launch > 100ms && park(e)) {
      nap = 1s;
    }
    std::unique_lock lock(e.sleep_mutex);
    e.wake.wait_for(lock, nap, [&] { return e.woken; });
    e.woken = false;
  }
}

/// The caller holds the lock.
void refuse_after_interrupt(const Engine& e, const Operation& operation) {
  for (const auto& lost : e.given_up) {
    if (operation.peer || lost->group != operation.group) continue;
    throw CommError(operation.describe() + ": the ranks are out of step, since " +
                    lost->describe() + " was interrupted; end the job");
  }
}

/// Lets an interrupt end a wait for ranks that have not come. Once they have, it ends by itself.
void allow_giving_up(const Operation& operation) {
  if (!operation.unanswered) return;
  Engine& e = engine();
  try {
    allow_interrupt();
  } catch (...) {
    if (operation.peer) throw;
    for (std::unique_lock lock(e.mutex); !operation.done; advance_all(e)) {
      if (!operation.unanswered) continue;
      const auto entry = std::find_if(e.operations.begin(), e.operations.end(),
                                      [&](const auto& held) { return held.get() == &operation; });
      e.given_up.push_back(std::move(*entry));
      e.operations.erase(entry);
      break;
    }
    throw;
  }
  const std::lock_guard lock(e.mutex);
  refuse_after_interrupt(e, operation);
}

/// Polls until `finished`, and calls `stalled` with the time since anything last moved.
template <class Finished, class Stalled>
void poll_until(const Finished& finished, const Stalled& stalled) {
  if (finished()) return;
  constexpr int spins_before_yield = 32;
  const struct Waiter {
    Waiter() { ++engine().waiters; }
    ~Waiter() { --engine().waiters; }
  } waiter;
  const Clock::time_point start = Clock::now();
  Clock::time_point since;
  for (int idle = 0; !finished();) {
    if (poll() == Step::busy) {
      idle = 0;
    } else if (idle < spins_before_yield) {
      if (++idle == spins_before_yield) since = Clock::now();
    } else {
      std::this_thread::yield();
      stalled(Clock::now() - since);
    }
  }
  stats::count_wait(Clock::now() - start);
}

}  // namespace

void become_background_thread(const char* name) {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  pthread_setname_np(pthread_self(), name);
}

void start(bool background) {
  Engine& e = engine();
  e.stopping = false;
  e.threaded = background;
  e.process = getpid();
  if (background) e.thread = std::thread(run_in_background, std::ref(e));
}

bool has_thread() { return engine().threaded; }

void end_thread() {
  Engine& e = engine();
  if (e.process != getpid()) return;
  e.stopping = true;
  wake_thread(e);
  if (e.thread.joinable()) e.thread.join();
  e.threaded = false;
}

bool stop() {
  if (advancing) return false;
  end_thread();
  Engine& e = engine();
  const std::lock_guard lock(e.mutex);
  if (!e.given_up.empty()) return false;
  const auto may_finish = [](const std::shared_ptr<Operation>& operation) {
    return !(operation->peer && operation->abandoned && operation->unanswered);
  };
  // All ranks have joined these, so they will finish, however slow the link.
  const auto is_under_way = [](const std::shared_ptr<Operation>& operation) {
    return !operation->peer && !operation->unanswered;
  };
  for (auto last_work = Clock::now(); Clock::now() - last_work < 500ms;) {
    if (advance_all(e) == Step::busy ||
        std::any_of(e.operations.begin(), e.operations.end(), is_under_way)) {
      last_work = Clock::now();
    }
    if (std::none_of(e.operations.begin(), e.operations.end(), may_finish)) break;
    std::this_thread::yield();
  }
  for (const auto& operation : e.operations) {
    if (!operation->peer && !operation->done) return false;
  }
  for (const auto& operation : std::exchange(e.operations, {})) {
    operation->task = {};
    if (operation->done) continue;
    operation->error = std::make_exception_ptr(
        CommError(operation->describe() + ": the Environment ended before it was done"));
    operation->done = true;
  }
  return true;
}

Request launch(std::shared_ptr<Operation> operation) {
  Engine& e = engine();
  if (timeline::is_on()) operation->started = timeline::now();
  bool wakes = false;
  {
    const std::lock_guard lock(e.mutex);
    refuse_after_interrupt(e, *operation);
    if (e.launches++ == 0) e.first_caller = std::this_thread::get_id();
    if (e.first_caller != std::this_thread::get_id()) e.several_callers = true;
    if (!operation->peer) operation->number = ++operation->group->entered;
    operation->on_device |= operation->buffers.on_device();
    e.operations.push_back(operation);
    advance_all(e);
    if (!e.operations.empty()) {
      const bool urgent = is_urgent(*operation) && !Blocking::active();
      if (urgent) e.urgent = true;
      wakes = std::exchange(e.parked, false) || urgent;
    }
  }
  if (wakes) wake_thread(e);
  return Request(std::move(operation));
}

Step poll() {
  const std::unique_lock lock(engine().mutex, std::try_to_lock);
  return lock ? advance_all(engine()) : Step::blocked;
}

void wait(const Operation& operation) {
  WaitWatch watch(operation);
  timeline::Span span("wait", timeline::Category::waiting);
  poll_until([&] { return operation.done.load(std::memory_order_acquire); },
             [&](Clock::duration stall) {
               if (stall < 100ms) return;
               span.reveal([&] { return operation.describe(); });
               allow_giving_up(operation);
               watch.check(stall, !engine().several_callers);
               if (operation.unanswered) std::this_thread::sleep_for(50us);
             });
  watch.finish();
}

void drain(const Group& group) {
  timeline::Span span("wait", timeline::Category::waiting);
  poll_until([&] { return group.finished == group.entered; },
             [&](Clock::duration stall) {
               if (stall >= 100ms) span.reveal([] { return "earlier collectives"; });
             });
}

}  // namespace hearth::detail::progress
