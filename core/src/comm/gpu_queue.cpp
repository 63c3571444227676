#include "comm/gpu_queue.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "comm/errors.hpp"
#include "comm/notices.hpp"
#include "comm/progress.hpp"

namespace hearth::detail::gpu_queue {
namespace {

struct Waiting {
  std::shared_ptr<GpuJob> job;
  std::uint64_t time;
  bool settled = false;
};

struct Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::uint64_t, std::shared_ptr<LinkEnd>> ends;
  std::vector<Waiting> waiting;
  std::uint64_t clock = 0;
  bool closing = false;
  std::thread thread;
};

/// Never destroyed, since the thread may still run when the program exits.
Queue& queue() {
  static auto* instance = new Queue;
  return *instance;
}

/// Null while the earliest job's time may still change. The caller holds the lock.
std::shared_ptr<GpuJob> take_next(Queue& q) {
  const auto first =
      std::min_element(q.waiting.begin(), q.waiting.end(), [](const Waiting& a, const Waiting& b) {
        return std::pair(a.time, a.job->group) < std::pair(b.time, b.job->group);
      });
  if (first == q.waiting.end() || !first->settled) return nullptr;
  std::shared_ptr<GpuJob> job = std::move(first->job);
  q.waiting.erase(first);
  return job;
}

void serve(Queue& q) {
  std::vector<LinkEnd*> connected;
  std::shared_ptr<Event> last_done;
  for (;;) {
    std::shared_ptr<GpuJob> job;
    {
      std::unique_lock lock(q.mutex);
      q.changed.wait_for(lock, std::chrono::seconds(1),
                         [&] { return (job = take_next(q)) != nullptr || q.closing; });
      if (!job && q.closing) break;
    }
    for (const LinkEnd* end : connected) end->link->check();
    if (!job) continue;
    LinkEnd& end = *job->end;
    if (!end.link) {
      end.link = end.backend->network()->connect(end.ticket, end.rank, end.size);
      connected.push_back(&end);
    }
    Stream& stream = end.link->stream();
    if (last_done && !end.backend->network()->keeps_launch_order()) stream.wait(*last_done);
    if (job->scratch) stream.wait(*job->scratch->free);
    for (const auto& step : job->steps) step(*end.link);
    last_done = job->done = stream.record();
    if (job->scratch) job->scratch->free = job->done;
    job->launched.store(true, std::memory_order_release);
  }
  // In the order of their making, which all ranks share.
  for (LinkEnd* end : connected) end->link.reset();
}

void run_thread(Queue& q) {
  progress::become_background_thread("hearth-nccl");
  try {
    serve(q);
  } catch (...) {
    fail_job(describe_error(std::current_exception()));
  }
}

}  // namespace

std::shared_ptr<LinkEnd> link_end(std::uint64_t key) {
  const std::lock_guard lock(queue().mutex);
  std::shared_ptr<LinkEnd>& end = queue().ends[key];
  if (!end) end = std::make_shared<LinkEnd>();
  return end;
}

std::uint64_t propose(const std::shared_ptr<GpuJob>& job) {
  Queue& q = queue();
  const std::lock_guard lock(q.mutex);
  if (!q.thread.joinable()) q.thread = std::thread(run_thread, std::ref(q));
  q.waiting.push_back({job, ++q.clock});
  return q.clock;
}

void settle(const GpuJob& job, std::uint64_t time) {
  Queue& q = queue();
  {
    const std::lock_guard lock(q.mutex);
    q.clock = std::max(q.clock, time);
    for (Waiting& entry : q.waiting) {
      if (entry.job.get() != &job) continue;
      entry.time = time;
      entry.settled = true;
    }
  }
  q.changed.notify_one();
}

void close() {
  Queue& q = queue();
  if (!q.thread.joinable()) return;
  {
    const std::lock_guard lock(q.mutex);
    q.closing = true;
  }
  q.changed.notify_one();
  q.thread.join();
  q.closing = false;
  q.ends.clear();
}

}  // namespace hearth::detail::gpu_queue
