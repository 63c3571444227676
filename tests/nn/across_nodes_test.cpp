// DataParallel between nodes, where large gradients go out in panels, and may travel in 16 bits.

#include <hearth/hearth.hpp>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(DataParallelAcrossNodes);

/// With buckets of 4 KiB, its middle weight has three panels, the last a short one.
class Wide : public nn::Module {
 public:
  Wide()
      : first(add<nn::Linear>("first", 6, 70)),
        middle(add<nn::Linear>("middle", 70, 150)),
        head(add<nn::Linear>("head", 150, 1)) {}

  Tensor forward(const Tensor& x) override { return head(tanh(middle(tanh(first(x))))); }

  nn::Linear &first, &middle, &head;
};

/// Rank r has r samples, so the first has none.
class Pass {
 public:
  explicit Pass(const nn::DataParallelOptions& options, int ranks_per_node = 2)
      : comm_(Communicator::world().with_ranks_per_node(ranks_per_node)) {
    random::seed(1);
    net.load_state_dict(Wide().state_dict());
    model_.emplace(net, comm_, optimizer_, options);
    serial_.load_state_dict(net.state_dict());
  }

  /// A rank that does not take part joins in the step.
  void backward(bool takes_part = true) {
    const Index rank = comm_.rank();
    const Index size = comm_.size();
    const Tensor all = random_tensor({std::max<Index>(1, size * (size - 1) / 2), 6}, ++batches_);
    const Tensor own = size == 1 ? all : all.narrow(0, rank * (rank - 1) / 2, rank);
    loss_of(serial_(all)).backward();
    takes_part ? loss_of((*model_)(own)).backward() : optimizer_.step();
  }

  void zero_grad() {
    optimizer_.zero_grad();
    serial_.zero_grad();
  }

  void expect_serial_gradients(double tolerance = 1e-6) {
    const auto expected = serial_.parameters();
    auto next = expected.begin();
    for (const auto& [name, x] : net.named_parameters()) {
      EXPECT_TRUE(near(x.grad(), (next++)->grad(), tolerance)) << name;
      EXPECT_TRUE(all(comm_.allgather(x.grad()) == x.grad())) << name;
    }
  }

  Wide net;

 private:
  static Tensor loss_of(const Tensor& y) { return nn::functional::mse_loss(y, y.detach() - 0.25); }

  Communicator comm_;
  Wide serial_;
  optim::SGD sgd_{net.parameters(), {.lr = 0}};
  optim::DataParallelOptimizer optimizer_{sgd_};
  std::optional<nn::DataParallel> model_;
  unsigned batches_ = 0;
};

TEST_P(DataParallelAcrossNodes, PanelsGiveTheSerialGradientInBothModes) {
  for (const int ranks_per_node : {1, 2}) {
    std::vector<Tensor> results;
    for (const bool blocking : {true, false}) {
      Pass pass({.blocking_parameter_updates = blocking, .bucket_bytes = 4096}, ranks_per_node);
      pass.backward();
      pass.expect_serial_gradients();
      results.push_back(pass.net.middle.weight.grad().clone());
      pass.backward();  // On top of the first, and so in one piece.
      pass.expect_serial_gradients();
    }
    EXPECT_TRUE(array_equal(results[0], results[1]));
  }
}

TEST_P(DataParallelAcrossNodes, RanksNeedNotAllUsePanels) {
  const Communicator world;
  Pass pass({.bucket_bytes = 4096});
  // The hook must see the whole local gradient, so its rank sends nothing before.
  Tensor seen;
  HookHandle hook;
  if (world.rank() == world.size() - 1) {
    hook = pass.net.middle.weight.register_post_accumulate_grad_hook(
        [&](const Tensor& x) { seen = x.grad().clone(); });
  }
  for (const bool first_takes_part : {true, world.size() == 1}) {
    pass.zero_grad();
    pass.backward(first_takes_part || world.rank() > 0);
    pass.expect_serial_gradients();
  }
  if (seen.defined() && world.size() > 2) {
    EXPECT_FALSE(any(all(seen == pass.net.middle.weight.grad(), 1)));
  }
}

TEST_P(DataParallelAcrossNodes, ASixteenBitWireHalvesTheBytes) {
  const Communicator world;
  const auto bytes_sent = [&](std::optional<DType> wire, double tolerance) {
    Pass pass({.communication_dtype = wire}, 1);
    const Index before = communication_stats().internode_bytes;
    pass.backward();
    Index sent = communication_stats().internode_bytes - before;
    pass.expect_serial_gradients(tolerance);
    world.allreduce(Tensor::from_memory(&sent, {}, int64));
    return sent;
  };
  // Gradients are below 1. The terms together, and the total, each lose at most half a last place.
  const Index whole = bytes_sent(std::nullopt, 1e-6);
  EXPECT_LE(bytes_sent(bfloat16, 0x1p-8), whole * 6 / 10);
  EXPECT_LE(bytes_sent(float16, 0x1p-11), whole * 6 / 10);
  EXPECT_TRUE(
      throws<TypeError>("communication_dtype", [] { Pass({.communication_dtype = int8}); }));
}

}  // namespace
}  // namespace hearth::test
