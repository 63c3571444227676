#pragma once

#include <atomic>
#include <hearth/optim/daso.hpp>

#include "daso/anchored_model.hpp"
#include "daso/exchange.hpp"

namespace hearth::optim {

struct DASO::State {
  State(Optimizer& local_optimizer, const DASOOptions& options);

  /// Refuses to go on without one.
  detail::AnchoredModel& followed_model(const char* op);
  void check_parameters_are_followed(const detail::AnchoredModel& followed) const;
  /// State that the optimizer brings along may differ by rank. Call it before the first update.
  void note_prior_state();
  /// Collective, the first time after `note_prior_state`.
  void agree_on_prior_state();

  /// Sends and merges, after the update of batch `index`.
  void synchronize(Index index, bool is_last);
  /// Takes in the exchange in flight, if any. Its merge stays due.
  void receive();
  /// Receives, merges with this share for the mean, and acts on a request to stop.
  void conclude_exchange(const std::vector<detail::Anchored>& tensors, double share);
  void forget_stop();
  void drop_exchange();
  /// Tells the wrapper whether to average the gradients of the next batch.
  void prepare_next_batch();

  DASOOptions options;
  DataParallelOptimizer optimizer;
  Communicator comm;
  Communicator node;
  DASOSchedule schedule;
  detail::NodeExchange exchange;
  std::optional<detail::AnchoredModel> model;
  std::weak_ptr<detail::GradientReducer> reducer;
  GradScaler* scaler = nullptr;
  std::size_t checked_parameters = 0;

  std::optional<Index> last_batch;
  Index batch = 0;
  /// The batch after whose update the last send is to be merged.
  std::optional<Index> merge_batch;
  bool averages_gradients = true;
  /// Whether a node's ranks may have stepped on their own. Their optimizers then differ for good.
  bool diverged = false;
  bool prior_state_known = false;

  std::atomic<bool> stop_requested = false;
  bool stop_received = false;
  bool stops = false;
};

}  // namespace hearth::optim
