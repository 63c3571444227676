#pragma once

#include <hearth/optim/grad_scaler.hpp>
#include <hearth/optim/plateau.hpp>

namespace hearth::detail {
class GradientReducer;
}

namespace hearth::nn {
class DataParallelMultiGPU;
}

namespace hearth::optim {

class LRScheduler;

struct DASOOptions {
  Index total_epochs = 0;  ///< Must be given.
  Communicator comm = {};
  /// The first and the last epochs, in which nodes agree after every step.
  Index warmup_epochs = 4;
  Index cooldown_epochs = 4;
  /// Stepped after every step of the optimizer, so it counts batches. It must outlive the DASO.
  LRScheduler* scheduler = nullptr;
  /// The share by which the loss must fall to count as falling.
  double stability_level = 0.05;
  /// The most steps from one exchange between nodes to the next. With 0, all epochs are blocking.
  Index max_global_skips = 8;
  /// The most elements in one message. It never changes the result.
  Index sending_chunk_size = 10'000'000;
  /// What travels between nodes: bfloat16, float16 or float32.
  DType downcast_type = bfloat16;
  /// Make the nodes' communicators from MPI groups, and not by a split. The result is the same.
  bool use_mpi_groups = true;
  Index skip_reduction_factor = 2;
  Index local_skip_factor = 4;
  /// Rank 0 prints each epoch's loss and the skips that follow from it.
  bool verbose = false;
  /// Takes each run of this many ranks for a node, in place of the real ones.
  std::optional<int> ranks_per_node = std::nullopt;
};

/// How seldom ranks agree during an epoch. All zeros mean after every step.
struct DASOSkips {
  Index global_skip = 0;      ///< Steps from one exchange between nodes to the next.
  Index local_skip = 0;       ///< Steps from one average of a node's gradients to the next.
  Index batches_to_wait = 0;  ///< Steps from the start of an exchange to its merge.

  bool is_blocking() const { return global_skip == 0; }
  friend bool operator==(const DASOSkips&, const DASOSkips&) = default;
};

/// Chooses each epoch's skips from the losses so far. It communicates nothing.
class DASOSchedule {
 public:
  explicit DASOSchedule(const DASOOptions& options);

  /// Those of the coming epoch.
  const DASOSkips& skips() const { return skips_; }
  /// The number of epochs finished.
  Index epoch() const { return epoch_; }
  void finish_epoch(double loss);

  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);

 private:
  bool cycles() const;
  DASOSkips first_skips() const;
  DASOSkips skips_after_plateau() const;

  DetectMetricPlateau plateau_;
  Index first_cycling_;
  Index first_cooling_;
  Index max_global_skips_;
  Index skip_reduction_factor_;
  Index local_skip_factor_;
  Index epoch_ = 0;
  DASOSkips skips_;
};

/// Distributed asynchronous and selective optimization. Gradients are averaged within a node.
/// Between nodes, parameters are averaged: seldom, in 16 bits, and while the next steps compute.
///
///     optim::DASO daso(sgd, {.total_epochs = 10});
///     nn::DataParallelMultiGPU model(net, daso);
///     daso.set_last_batch(loader.size() - 1);
///     // For each batch: zero_grad, backward, step. For each epoch: epoch_loss_logic.
///
/// The local optimizer must outlive it. Construction is collective.
class DASO {
 public:
  DASO(Optimizer& local_optimizer, const DASOOptions& options);
  ~DASO();
  DASO(const DASO&) = delete;
  DASO& operator=(const DASO&) = delete;

  /// Steps the local optimizer, then sends and merges as the schedule says. All ranks call it, and
  /// after an epoch's last batch all hold the same bits. Returns false if this node's scaler
  /// skipped the update. A parameter that is not finite when it is sent is a ValueError on all
  /// ranks, at the step that would have merged it.
  bool step();
  void zero_grad(bool set_to_none = true);

  /// The index of an epoch's last batch, from 0. `step` needs it.
  void set_last_batch(Index index);
  std::optional<Index> last_batch() const;
  /// The index of the batch that the next step belongs to.
  Index current_batch() const;

  /// Ends an epoch, and chooses the next one's skips from the mean of the ranks' losses. If the
  /// epoch was left early, it first makes the ranks agree as the last batch would have. Collective.
  void epoch_loss_logic(double loss, bool loss_globally_averaged = false);
  void epoch_loss_logic(const Tensor& loss, bool loss_globally_averaged = false);

  const DASOSchedule& schedule() const;
  Index global_skip() const { return schedule().skips().global_skip; }
  Index local_skip() const { return schedule().skips().local_skip; }
  Index batches_to_wait() const { return schedule().skips().batches_to_wait; }

  /// From now on `step` unscales, skips an overflow on that node alone, and updates the scale. The
  /// scaler must outlive the DASO.
  void add_scaler(GradScaler& scaler);

  /// Gives all ranks the parameters and buffers of rank 0, as wrapping does. Call it with the
  /// wrapped module after loading weights, or they count as an update and are rounded. Collective.
  template <class Module>
  void set_model(Module& model) {
    restart_from(model.named_parameters(), model.named_buffers());
  }

  /// Goes back to the first epoch, from rank 0's model. An exchange in flight is dropped, and the
  /// local optimizer keeps its state. Collective.
  void reset();

  /// Any rank may ask. The request rides on the next exchange, and `should_stop` turns true on all
  /// ranks in the same step. `request_stop` is safe in a signal handler.
  void request_stop();
  bool should_stop() const;

  /// After any step: the schedule, the scheduler, an exchange in flight, and each rank's model,
  /// optimizer and added scaler as Replicas. The place in the data is not in it. Collective.
  StateDict state_dict();
  /// On the same ranks and nodes, training goes on bit for bit. On others, all ranks start from the
  /// mean of the replicas. A state that does not fit changes nothing. Collective.
  void load_state_dict(const StateDict& state);

  Optimizer& local_optimizer() const;
  /// All its ranks, in the nodes that it goes by.
  const Communicator& comm() const;
  /// The ranks of this node.
  const Communicator& node_comm() const;

 private:
  friend class GradScaler;
  friend class nn::DataParallelMultiGPU;
  struct State;

  void restart_from(std::vector<NamedTensor> parameters, const std::vector<NamedTensor>& buffers);
  /// For the wrapper, which has made the ranks' models equal.
  void attach(const std::shared_ptr<detail::GradientReducer>& reducer,
              std::vector<NamedTensor> parameters,
              std::function<std::vector<NamedTensor>()> buffers);
  bool step_with(GradScaler* scaler, bool updates_scale);

  std::unique_ptr<State> state_;
};

}  // namespace hearth::optim
