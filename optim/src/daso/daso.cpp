#include <algorithm>
#include <cstdio>
#include <hearth/core/capture.hpp>
#include <hearth/optim/lr_scheduler.hpp>

#include "base/check.hpp"
#include "capture/recording.hpp"
#include "daso/options.hpp"
#include "daso/state.hpp"
#include "state/gradient_reducer.hpp"
#include "state/replicas.hpp"

namespace hearth::optim {
namespace {

using detail::AnchoredModel;
using detail::fail;

Communicator checked_comm(const DASOOptions& options) {
  detail::agree_on_options(options);
  return options.ranks_per_node ? options.comm.with_ranks_per_node(*options.ranks_per_node)
                                : options.comm;
}

std::size_t parameter_count(const Optimizer& optimizer) {
  std::size_t count = 0;
  for (const ParamGroup& group : optimizer.param_groups()) count += group.params.size();
  return count;
}

}  // namespace

DASO::State::State(Optimizer& local_optimizer, const DASOOptions& options)
    : options(options),
      optimizer(local_optimizer),
      comm(checked_comm(options)),
      node(options.use_mpi_groups ? detail::node_from_mpi_group(comm) : comm.split(comm.node())),
      schedule(options),
      exchange(comm, options.downcast_type, options.sending_chunk_size) {}

AnchoredModel& DASO::State::followed_model(const char* op) {
  if (!model || reducer.expired()) {
    fail<ValueError>("DASO: {} needs a model; wrap it in nn::DataParallelMultiGPU, and keep that",
                     op);
  }
  return *model;
}

void DASO::State::check_parameters_are_followed(const AnchoredModel& followed) const {
  for (const Tensor& x : optimizer.local_optimizer().parameters()) {
    if (followed.has_parameter(x)) continue;
    fail<ValueError>(
        "DASO: the optimizer has a parameter of shape {} that the model lacks, which nodes would "
        "never agree on",
        x.shape());
  }
}

void DASO::State::note_prior_state() {
  if (!prior_state_known) diverged |= !optimizer.local_optimizer().state_dict().empty();
}

void DASO::State::agree_on_prior_state() {
  if (std::exchange(prior_state_known, true)) return;
  comm.allreduce(Tensor::from_memory(&diverged, {}, bool_), Reduce::Or);
}

void DASO::State::receive() {
  if (!exchange.in_flight()) return;
  // If it fails, there is nothing to merge.
  const std::optional<Index> due = std::exchange(merge_batch, {});
  stop_received |= exchange.finish();
  merge_batch = due;
}

void DASO::State::conclude_exchange(const std::vector<detail::Anchored>& tensors, double share) {
  receive();
  merge_batch.reset();
  if (comm.node_count() > 1) move_to_anchors(tensors, share);
  stops = stop_received;
}

void DASO::State::forget_stop() {
  stop_requested = false;
  stop_received = stops = false;
}

void DASO::State::drop_exchange() {
  exchange.discard();
  merge_batch.reset();
}

void DASO::State::synchronize(Index index, bool is_last) {
  const DASOSkips& skips = schedule.skips();
  const bool merges = merge_batch && (index >= *merge_batch || is_last);
  const bool blocks = skips.is_blocking() || is_last;
  const bool sends = blocks || index % skips.global_skip == 0;
  if (!merges && !sends) return;

  AnchoredModel& followed = followed_model("step");
  if (is_last) followed.anchor_differing_parameters(comm);
  const std::vector<detail::Anchored> tensors = followed.anchored(optimizer.local_optimizer());
  // Ranks that have always had the same gradients have the same parameters, unless the program has
  // changed some. The end of an epoch makes sure.
  average_in_node(tensors, node, diverged || is_last);
  if (merges) {
    const double nodes = comm.node_count();
    conclude_exchange(tensors, nodes / (2 * static_cast<double>(skips.batches_to_wait) + nodes));
  }
  if (sends) exchange.start(tensors, {stop_requested, index, last_batch.value_or(-1)});
  if (blocks) {
    conclude_exchange(tensors, 1);
  } else if (sends) {
    merge_batch = index + std::min(skips.batches_to_wait, INT64_MAX - index);
  }
  round_into_parameters(tensors);
  if (is_last) followed.broadcast_unanchored_buffers(comm);
}

void DASO::State::prepare_next_batch() {
  const DASOSkips& skips = schedule.skips();
  averages_gradients = skips.is_blocking() || batch % skips.local_skip == 0;
  if (const auto wrapper = reducer.lock()) wrapper->set_paused(!averages_gradients);
}

DASO::DASO(Optimizer& local_optimizer, const DASOOptions& options)
    : state_(std::make_unique<State>(local_optimizer, options)) {}

DASO::~DASO() {
  if (const auto wrapper = state_->reducer.lock()) wrapper->set_paused(false);
}

void DASO::restart_from(std::vector<NamedTensor> parameters,
                        const std::vector<NamedTensor>& buffers) {
  State& s = *state_;
  const bool is_wrapped = s.model && !s.reducer.expired();
  s.comm.fail_together([&] {
    const auto is_followed = [&](const NamedTensor& x) { return s.model->has_parameter(x.tensor); };
    if (is_wrapped && (parameters.size() != s.model->parameter_count() ||
                       !std::all_of(parameters.begin(), parameters.end(), is_followed))) {
      fail<ValueError>(
          "DASO: set_model got another module than the wrapped one; wrap that instead");
    }
  });
  parameters.insert(parameters.end(), buffers.begin(), buffers.end());
  s.drop_exchange();
  detail::replicate("DASO", parameters, "", s.comm);
  if (is_wrapped) s.model->reset_anchors();
  s.prior_state_known = false;
}

void DASO::attach(const std::shared_ptr<detail::GradientReducer>& reducer,
                  std::vector<NamedTensor> parameters,
                  std::function<std::vector<NamedTensor>()> buffers) {
  AnchoredModel followed(std::move(parameters), std::move(buffers));
  state_->comm.fail_together([&] { state_->check_parameters_are_followed(followed); });
  state_->drop_exchange();
  state_->model = std::move(followed);
  state_->prior_state_known = false;
  state_->checked_parameters = parameter_count(local_optimizer());
  if (const auto previous = state_->reducer.lock()) previous->set_paused(false);
  state_->reducer = reducer;
  state_->prepare_next_batch();
}

bool DASO::step() {
  if (!detail::is_being_recorded()) return step_with(state_->scaler, true);
  outside_capture([this] { step(); });
  return true;
}

bool DASO::step_with(GradScaler* scaler, bool updates_scale) {
  State& s = *state_;
  AnchoredModel& followed = s.followed_model("step");
  if (!s.last_batch) {
    fail<ValueError>("DASO: step needs the index of an epoch's last batch; call set_last_batch");
  }
  if (const std::size_t count = parameter_count(local_optimizer()); count != s.checked_parameters) {
    s.check_parameters_are_followed(followed);
    s.checked_parameters = count;
  }
  s.note_prior_state();
  const std::vector<Tensor> new_anchors = followed.anchor_thawed_parameters();

  bool updated = true;
  if (scaler == nullptr) {
    s.optimizer.step();
  } else {
    updated = scaler->step_among(s.node, s.optimizer);
    if (updates_scale) scaler->update();
  }
  // After an overflow too, or the nodes' rates would drift apart.
  if (s.options.scheduler != nullptr) s.options.scheduler->step();
  // Only now, since a rank that ran no backward pass joins the others in the step above.
  s.agree_on_prior_state();
  for (const Tensor& anchor : new_anchors) s.comm.broadcast(anchor);
  s.diverged |= !s.averages_gradients;

  const bool is_last = s.batch >= *s.last_batch;
  const Index index = std::exchange(s.batch, is_last ? 0 : s.batch + 1);
  s.prepare_next_batch();
  s.synchronize(index, is_last);
  return updated;
}

void DASO::zero_grad(bool set_to_none) { state_->optimizer.zero_grad(set_to_none); }

void DASO::set_last_batch(Index index) {
  if (index < 0) fail<ValueError>("DASO: last_batch must be at least 0, not {}", index);
  state_->last_batch = index;
}

std::optional<Index> DASO::last_batch() const { return state_->last_batch; }
Index DASO::current_batch() const { return state_->batch; }

void DASO::epoch_loss_logic(const Tensor& loss, bool loss_globally_averaged) {
  double value = 0;
  state_->comm.fail_together([&] { value = loss.item<double>(); });
  epoch_loss_logic(value, loss_globally_averaged);
}

void DASO::epoch_loss_logic(double loss, bool loss_globally_averaged) {
  State& s = *state_;
  if (s.batch > 0) {
    const Index index = std::exchange(s.batch, 0) - 1;
    s.prepare_next_batch();
    s.synchronize(index, true);
  }
  // Even of an averaged loss all take one value, since a last bit could split their schedules.
  const double first_only = s.comm.rank() == 0 ? 1 : 0;
  s.comm.weighted_sum(Tensor::from_memory(&loss, {}, float64),
                      loss_globally_averaged ? first_only : 1.0 / s.comm.size());
  s.schedule.finish_epoch(loss);
  s.prepare_next_batch();
  if (!s.options.verbose || s.comm.rank() != 0) return;
  const std::string line = fmt::format(
      "DASO: epoch {} ended with loss {:.6g}; next global_skip {}, local_skip {}, batches_to_wait "
      "{}\n",
      s.schedule.epoch(), loss, global_skip(), local_skip(), batches_to_wait());
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);
}

const DASOSchedule& DASO::schedule() const { return state_->schedule; }

void DASO::add_scaler(GradScaler& scaler) { state_->scaler = &scaler; }

void DASO::reset() {
  State& s = *state_;
  s.drop_exchange();
  if (s.model && !s.reducer.expired()) {
    detail::replicate("DASO", s.model->tensors(), "", s.comm);
    s.model->reset_anchors();
  }
  s.schedule = DASOSchedule(s.options);
  s.batch = 0;
  s.forget_stop();
  s.prepare_next_batch();
}

void DASO::request_stop() { state_->stop_requested = true; }
bool DASO::should_stop() const { return state_->stops; }

Optimizer& DASO::local_optimizer() const { return state_->optimizer.local_optimizer(); }
const Communicator& DASO::comm() const { return state_->comm; }
const Communicator& DASO::node_comm() const { return state_->node; }

}  // namespace hearth::optim
