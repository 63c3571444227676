// DASO's state. An exchange in flight is saved as arrived: in the anchors, with its merge still
// due.

#include <hearth/optim/lr_scheduler.hpp>

#include "base/check.hpp"
#include "daso/state.hpp"
#include "state/replicas.hpp"

namespace hearth::optim {
namespace {

using detail::fail;

/// Stands for a batch index that is not set.
constexpr Index none = -1;

std::vector<Index> nodes_of(const Communicator& comm) {
  std::vector<Index> nodes(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) nodes[rank] = comm.node_of(rank);
  return nodes;
}

std::optional<Index> saved_batch(const StateDict& state, const char* name, Index least = none) {
  const auto index = state.scalar(name).to<Index>();
  if (index < least) fail<ValueError>("load_state_dict: \"{}\" cannot be {}", name, index);
  return index == none ? std::nullopt : std::optional(index);
}

/// Loads both on all ranks, or nothing on any.
void load_together(Optimizer& optimizer, const StateDict& moments, LRScheduler* scheduler,
                   const StateDict& rates, const Communicator& comm) {
  const std::vector<ParamGroup> groups = optimizer.param_groups();
  const StateDict previous_moments = optimizer.state_dict();
  const StateDict previous_rates = scheduler != nullptr ? scheduler->state_dict() : StateDict();
  bool touched = false;
  try {
    comm.fail_together([&] {
      if (!rates.empty() && scheduler == nullptr) {
        fail<ValueError>("load_state_dict: the state has a scheduler's; give the DASO one");
      }
      optimizer.load_state_dict(moments);
      touched = true;
      if (!rates.empty()) scheduler->load_state_dict(rates);
    });
  } catch (...) {
    if (touched) {
      optimizer.load_state_dict(previous_moments);
      if (scheduler != nullptr) scheduler->load_state_dict(previous_rates);
      optimizer.param_groups() = groups;
    }
    throw;
  }
}

}  // namespace

StateDict DASO::state_dict() {
  State& s = *state_;
  const detail::AnchoredModel& model = s.followed_model("state_dict");
  s.note_prior_state();
  s.agree_on_prior_state();
  s.receive();
  StateDict own;
  for (const auto& [name, x] : model.tensors()) own.set("model." + name, x);
  own.merge("optimizer.", local_optimizer().state_dict());
  if (s.scaler != nullptr) own.merge("scaler.", s.scaler->state_dict());

  StateDict state;
  state.merge("schedule.", s.schedule.state_dict());
  if (s.options.scheduler != nullptr) state.merge("scheduler.", s.options.scheduler->state_dict());
  state.set("batch", Scalar(s.batch));
  state.set("last_batch", Scalar(s.last_batch.value_or(none)));
  state.set("merge_batch", Scalar(s.merge_batch.value_or(none)));
  state.set("diverged", Scalar(s.diverged));
  state.set("nodes", Tensor::from_vector(nodes_of(s.comm), {}, {.device = cpu}));
  state.merge("anchors.", model.anchors());
  state.merge("replicas.", detail::stack_replicas(own, s.comm));
  return state;
}

void DASO::load_state_dict(const StateDict& state) {
  State& s = *state_;
  detail::AnchoredModel& model = s.followed_model("load_state_dict");
  DASOSchedule schedule = s.schedule;
  std::vector<Index> nodes;
  std::optional<Index> batch;
  std::optional<Index> last_batch;
  std::optional<Index> merge_batch;
  bool diverged = false;
  s.comm.fail_together([&] {
    if (!state.contains("nodes")) fail<ValueError>("load_state_dict: this is no state of a DASO");
    nodes = state.tensor("nodes").tolist<Index>();
    schedule.load_state_dict(state.section("schedule."));
    batch = saved_batch(state, "batch", 0);
    last_batch = saved_batch(state, "last_batch");
    merge_batch = saved_batch(state, "merge_batch");
    if (merge_batch && (merge_batch < batch ||
                        *merge_batch - batch.value_or(0) >= schedule.skips().batches_to_wait)) {
      fail<ValueError>("load_state_dict: no merge can be due at batch {} in this state",
                       *merge_batch);
    }
    diverged = state.scalar("diverged").to<bool>();
  });

  const bool same_layout = nodes == nodes_of(s.comm);
  const StateDict replicas = state.section("replicas.");
  const StateDict own = same_layout ? detail::own_replica(replicas, s.comm)
                                    : detail::mean_replica(replicas, std::ssize(nodes), s.comm);
  const StateDict values = own.section("model.");
  const StateDict anchors = state.section("anchors.");
  const StateDict scale = own.section("scaler.");
  s.comm.fail_together([&] {
    model.check_state(values, anchors);
    if (scale.empty()) return;
    if (s.scaler == nullptr) {
      fail<ValueError>("load_state_dict: the state has a scaler's; call add_scaler first");
    }
    GradScaler(*s.scaler).load_state_dict(scale);
  });
  load_together(local_optimizer(), own.section("optimizer."), s.options.scheduler,
                state.section("scheduler."), s.comm);

  s.drop_exchange();
  if (!scale.empty()) s.scaler->load_state_dict(scale);
  model.load_state(values, anchors);
  if (!same_layout) model.reset_anchors();
  s.forget_stop();
  s.schedule = schedule;
  s.batch = batch.value_or(0);
  if (!s.last_batch) s.last_batch = last_batch;
  s.merge_batch = same_layout ? merge_batch : std::nullopt;
  s.diverged = same_layout && diverged;
  s.prior_state_known = true;
  s.prepare_next_batch();
}

}  // namespace hearth::optim
