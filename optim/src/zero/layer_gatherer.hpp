#pragma once

#include <list>

#include "autograd/lender.hpp"
#include "zero/absent_parameter.hpp"
#include "zero/weights.hpp"

namespace hearth::detail {

/// Stage 3: gathers the weights of a bucket for as long as they are used, and those that come next
/// ahead of time. A backward pass says what comes next; a forward pass is taken to repeat the last.
/// All of it is collective.
class LayerGatherer final : public Lender, public std::enable_shared_from_this<LayerGatherer> {
 public:
  struct Options {
    Index prefetch;  ///< Nothing more is gathered ahead once this many elements are.
    Index max_live;  ///< Nor where more than this would then be whole.
  };

  LayerGatherer(const ShardLayout& layout, const ShardedWeights& weights, const Options& options);

  void start_forward();
  /// Throws unless all ranks have used the same buckets in the same order.
  void end_forward();
  /// Frees all that is gathered, and throws unless all ranks are about to do the same thing.
  void settle(const std::string& activity);

  void on_pass_start(std::span<const int> blocks) override;
  void acquire(int block) override;
  void release(int block) override;
  const Tensor& values(int block) const override;
  std::uint64_t version() const override { return weights_.version(); }

 private:
  struct Gathered {
    Tensor whole;
    Request arrival;
    int users = 0;
    std::list<Presence> parameters = {};

    Gathered() = default;
    Gathered(const Gathered&) = delete;
    Gathered& operator=(const Gathered&) = delete;
    ~Gathered();
  };

  void start_gather(int block);
  void prefetch();
  void follow(std::vector<int> plan);
  /// Turns the ranks' disagreement into an error that they can all go on from.
  void guarded(const std::function<void()>& communicate);
  void get_back_in_step();

  const ShardLayout& layout_;
  const ShardedWeights& weights_;
  Options options_;
  Communicator comm_;
  std::map<int, Gathered> gathered_;
  std::vector<int> plan_;
  std::size_t next_ = 0;     // In the plan.
  std::size_t horizon_ = 0;  // All from `next_` up to here are gathered, or on their way.
  bool in_forward_ = false;
  std::vector<int> forward_order_;
};

}  // namespace hearth::detail
