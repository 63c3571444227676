#include "data/settings.hpp"

#include "base/check.hpp"
#include "comm/agreement.hpp"
#include "random/streams.hpp"

namespace hearth::detail {
namespace {

void check_batch_sizes(const char* op, const nn::DataLoaderOptions& options) {
  if (options.batch_size && options.global_batch_size) {
    fail<ValueError>("{}: give batch_size (for each rank) or global_batch_size, not both", op);
  }
  constexpr Index limit = Index{1} << 40;
  const Index size = options.batch_size.value_or(options.global_batch_size.value_or(1));
  if (size < 1 || size > limit) {
    fail<ValueError>("{}: {} must be from 1 to 2^40, got {}", op,
                     options.batch_size ? "batch_size" : "global_batch_size", size);
  }
}

}  // namespace

Schedule::Settings agree_on_settings(const char* op, Index samples,
                                     const nn::DataLoaderOptions& options,
                                     const Communicator& comm) {
  const bool shuffles = options.shuffle || options.ishuffle || options.shuffle_within_nodes;
  const std::string common = fmt::format(
      "{} samples, global_batch_size {}, shuffle {}, ishuffle {}, drop_last {} and "
      "shuffle_within_nodes {}",
      samples, options.global_batch_size.value_or(0), shuffles, options.ishuffle, options.drop_last,
      options.shuffle_within_nodes);
  comm.fail_together([&] { check_batch_sizes(op, options); });
  check_same_text(comm, common, [&](const auto& own, const auto& first) {
    fail<ValueError>("{}: got {}, but rank 0 {}", op, own, first);
  });

  Schedule::Settings settings;
  settings.drop_last = options.drop_last;
  if (options.global_batch_size) {
    settings.batch_sizes = even_counts(*options.global_batch_size, comm.size());
  } else {
    const Tensor own = Tensor::full({}, options.batch_size.value_or(1), {int64, cpu});
    settings.batch_sizes = comm.allgather(own).tolist<Index>();
  }
  for (int rank = 0; rank < comm.size(); ++rank) {
    settings.pools.push_back(options.shuffle_within_nodes ? comm.node_of(rank) : 0);
  }
  if (shuffles) {
    std::uint64_t seed = options.seed.value_or(current_seed());
    comm.broadcast(Tensor::from_memory(&seed, {}, uint64));
    settings.shuffle_seed = seed;
  }
  return settings;
}

void check_same_epoch(const char* op, Index epoch, const Communicator& comm) {
  Index extremes[] = {-epoch, epoch};
  comm.allreduce(Tensor::from_memory(extremes, {2}, int64), Reduce::Max);
  if (-extremes[0] == extremes[1]) return;
  fail<ValueError>(
      "{}: one rank starts epoch {} and another epoch {}; give set_epoch the same number "
      "on all ranks",
      op, -extremes[0], extremes[1]);
}

}  // namespace hearth::detail
