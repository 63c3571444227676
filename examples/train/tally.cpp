#include "tally.hpp"

#include <numeric>

namespace example {

namespace ht = hearth;

Tally::Tally(ht::Communicator comm)
    : comm_(std::move(comm)), loss_sum_(ht::Tensor::zeros({1}, {.dtype = ht::float64})) {}

void Tally::start() {
  start_ = {std::chrono::steady_clock::now(), ht::communication_stats().internode_bytes};
}

void Tally::add(const ht::Tensor& loss, ht::Index samples) { loss_sum_ += loss.detach() * samples; }

void Tally::clear() { *this = Tally(comm_); }

double Tally::loss_sum() const {
  const ht::Tensor total = loss_sum_.clone();
  comm_.allreduce(total);
  return total.item<double>();
}

ht::Index Tally::internode_bytes() const {
  ht::Index bytes = start_ ? ht::communication_stats().internode_bytes - start_->sent : 0;
  comm_.allreduce(ht::Tensor::from_memory(&bytes, {}, ht::int64));
  return earlier_bytes_ + bytes;
}

double Tally::seconds() const {
  if (!start_) return earlier_seconds_;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_->time;
  return earlier_seconds_ + elapsed.count();
}

ht::StateDict Tally::state_dict() const {
  ht::StateDict state;
  // Each rank's apart: adding them up here would round otherwise than an unbroken epoch does.
  state.set("loss_sums",
            ht::Replicas{{loss_sum_, ht::Partition({comm_.size()}, 0, comm_.size()), comm_}});
  state.set("seconds", ht::Scalar(seconds()));
  state.set("internode_bytes", ht::Scalar(internode_bytes()));
  return state;
}

void Tally::load_state_dict(const ht::StateDict& state) {
  const auto sums = state.replicas("loss_sums").stacked.tolist<double>();
  if (std::ssize(sums) == comm_.size()) {
    loss_sum_.fill_(sums[comm_.rank()]);
  } else {
    loss_sum_.fill_(comm_.rank() == 0 ? std::accumulate(sums.begin(), sums.end(), 0.0) : 0.0);
  }
  earlier_seconds_ = state.scalar("seconds").to<double>();
  earlier_bytes_ = state.scalar("internode_bytes").to<ht::Index>();
  start_.reset();
}

}  // namespace example
