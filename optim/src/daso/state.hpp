#pragma once

#include <atomic>
#include <hearth/optim/daso.hpp>

#include "daso/exchange.hpp"

namespace hearth::optim {

struct DASO::State {
  State(Optimizer& local_optimizer, const DASOOptions& options);

  /// Refuses to go on without one.
  detail::AnchoredModel& followed_model(const char* op);
  void check_parameters_are_followed(const detail::AnchoredModel& followed) const;
  /// State that the optimizer brings along may differ by rank.
  void meet_optimizer();
  /// Collective, the first time.
  void agree_on_optimizer();
  void adopt(detail::AnchoredModel followed);

  /// Sends and merges, after the update of batch `index`.
  void synchronize(Index index, bool is_last);
  void send(Index index);
  /// Takes in the exchange in flight, if any. The merge stays due.
  void receive();
  void merge(double share);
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
  bool knows_optimizer = false;

  std::atomic<bool> stop_requested = false;
  bool stop_received = false;
  bool stops = false;
};

}  // namespace hearth::optim
