#include <algorithm>
#include <hearth/core/creation.hpp>
#include <hearth/core/random.hpp>
#include <hearth/nn/data.hpp>
#include <map>

#include "../../nn/src/data/permutation.hpp"
#include "nn/sample_ids.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

/// The global batches of an epoch.
using Epoch = std::vector<Ids>;
using nn::DataLoader;

Ids sorted(Ids ids) {
  std::sort(ids.begin(), ids.end());
  return ids;
}

/// Sample i has the features 3i, 3i + 1 and 3i + 2, and the label i.
std::vector<DNDarray> samples(Index count, std::optional<int> split = 0, Communicator comm = {}) {
  const Tensor features = Tensor::arange(3 * count, {float32}).reshape({count, 3});
  return {array(features, {.split = split, .comm = comm}),
          arange(count, {.split = split ? std::optional(0) : split, .comm = comm})};
}

/// Runs an epoch of such samples, and checks that features and labels stay together.
Epoch run_epoch(DataLoader& loader, const Communicator& comm = {}) {
  Epoch epoch;
  for (const auto& batch : loader) {
    const Ids ids = batch[1].tolist<Index>();
    Values features;
    for (const Index id : ids) {
      for (const int i : {0, 1, 2}) features.push_back(static_cast<double>(3 * id + i));
    }
    EXPECT_EQ(batch[0].shape(), (Shape{std::ssize(ids), 3}));
    EXPECT_EQ(batch[0].dtype(), float32);
    EXPECT_EQ(batch[0].device(), get_device());
    EXPECT_TRUE(near(batch[0], features));
    epoch.push_back(comm.allgatherv(batch[1]).tolist<Index>());
  }
  EXPECT_EQ(std::ssize(epoch), loader.size());
  return epoch;
}

/// The epoch of one process that has all the samples.
Epoch serial_epoch(Index count, const nn::DataLoaderOptions& options, Index epoch) {
  DataLoader loader(samples(count, 0, Communicator::self()), options);
  loader.set_epoch(epoch);
  return run_epoch(loader, Communicator::self());
}

HEARTH_DEVICE_SUITE(Loading);

TEST_P(Loading, KeepsTheOrderWithoutAShuffle) {
  DataLoader loader(samples(8), {.global_batch_size = 3});
  EXPECT_EQ(run_epoch(loader), (Epoch{{0, 1, 2}, {3, 4, 5}, {6, 7}}));
  EXPECT_EQ(run_epoch(loader), (Epoch{{0, 1, 2}, {3, 4, 5}, {6, 7}}));
  DataLoader dropping(samples(8), {.global_batch_size = 3, .drop_last = true});
  EXPECT_EQ(run_epoch(dropping), (Epoch{{0, 1, 2}, {3, 4, 5}}));
}

TEST_P(Loading, ShufflesAlikeOnAnyRanksAndLayout) {
  const Communicator comm;
  for (const Index count : {0, 1, 5, 23}) {
    const std::vector<DNDarray> whole = samples(count, std::nullopt);
    const Index own = comm.rank() == comm.size() - 1 ? count : 0;
    const Tensor strided = whole[0].local().transpose(0, 1).contiguous().transpose(0, 1);
    const DNDarray on_last = asarray(strided.narrow(0, 0, own), {.is_split = 0});
    const std::vector<DNDarray> layouts[] = {samples(count),
                                             samples(count, 1),
                                             whole,
                                             {on_last, samples(count)[1]},
                                             {samples(count)[0], whole[1]}};
    for (const bool drop_last : {false, true}) {
      nn::DataLoaderOptions options{
          .global_batch_size = 5, .shuffle = true, .seed = 7, .drop_last = drop_last};
      const Epoch first = serial_epoch(count, options, 0);
      const Epoch second = serial_epoch(count, options, 1);
      if (!drop_last) {
        EXPECT_EQ(sorted(ids_of(first)), first_ids(count));
      }
      for (const auto& arrays : layouts) {
        options.ishuffle = !options.ishuffle;
        DataLoader loader(arrays, options);
        EXPECT_EQ(run_epoch(loader), first);
        EXPECT_EQ(run_epoch(loader), second);
      }
    }
  }
}

TEST_P(Loading, GivesEmptyBatchesRatherThanRepeatSamples) {
  const Communicator comm;
  const auto labels = array({1, 0, 0, 0, 0}, {.split = 0});
  DataLoader loader({labels}, {.batch_size = 1, .shuffle = true});
  Index step = 0;
  Index correct = 0;
  for (const auto& batch : loader) {
    EXPECT_EQ(batch[0].shape(0), step++ * comm.size() + comm.rank() < 5 ? 1 : 0);
    for (const Index label : comm.allgatherv(batch[0]).tolist<Index>()) correct += label;
  }
  EXPECT_EQ(step, (5 + comm.size() - 1) / comm.size());
  EXPECT_EQ(correct, 1);
}

TEST_P(Loading, LetsRanksTakeBatchesOfDifferentSizes) {
  const Communicator comm;
  const Index own = Index{2} * (comm.rank() + 1);
  const Index all = Index{comm.size()} * (comm.size() + 1);
  DataLoader loader(samples(all * 3 / 2), {.batch_size = own, .shuffle = true, .seed = 1});
  EXPECT_EQ(run_epoch(loader),
            serial_epoch(all * 3 / 2, {.batch_size = all, .shuffle = true, .seed = 1}, 0));
  Ids sizes;
  for (const auto& batch : loader) sizes.push_back(batch[0].shape(0));
  EXPECT_EQ(sizes, (Ids{own, own / 2}));
}

TEST_P(Loading, SurvivesEarlyExitsJumpsAndChangedBatches) {
  for (const bool ishuffle : {false, true}) {
    const nn::DataLoaderOptions options{
        .global_batch_size = 600, .shuffle = true, .ishuffle = ishuffle, .seed = 3};
    const auto arrays = samples(3000);
    DataLoader loader(arrays, options);
    for (const auto& batch : loader) {
      batch[0].zero_();
      if (Communicator().rank() % 2 == 0) break;
    }
    EXPECT_EQ(loader.epoch(), 1);
    const nn::Batch kept = *loader.begin();
    const Ids kept_ids = kept[1].tolist<Index>();
    EXPECT_EQ(run_epoch(loader), serial_epoch(3000, options, 2));
    loader.set_epoch(9);
    EXPECT_EQ(run_epoch(loader), serial_epoch(3000, options, 9));
    EXPECT_EQ(kept[1].tolist<Index>(), kept_ids);
    EXPECT_EQ(arrays[0].tolist<Index>(), first_ids(9000));
  }
}

TEST_P(Loading, CanKeepSamplesOnTheirNode) {
  const Communicator comm;
  const auto arrays = samples(61);
  DataLoader loader(arrays, {.batch_size = 2, .shuffle_within_nodes = true});
  const Ids order = ids_of(run_epoch(loader));
  EXPECT_EQ(sorted(order), first_ids(61));
  EXPECT_NE(order, ids_of(run_epoch(loader)));
  for (const auto& batch : loader) {
    for (const Index id : batch[1].tolist<Index>()) {
      EXPECT_EQ(comm.node_of(arrays[1].partition().owner(id)), comm.node());
    }
  }
}

/// Turns the features into their last, doubled, one sample at a time.
struct Transformed : nn::Dataset {
  using Dataset::Dataset;
  nn::Sample get(Index index) override {
    const nn::Sample sample = Dataset::get(index);
    EXPECT_EQ(sample[1].item<Index>(), global_index(index));
    return {sample[0][2].astype(float64) * 2, sample[1]};
  }
};

/// The same, a batch at a time.
struct TransformedAtOnce : nn::Dataset {
  using Dataset::Dataset;
  nn::Batch get_batch(Index start, Index count) override {
    const nn::Batch batch = stored_batch(start, count);
    return {batch[0][{Slice{}, 2}].astype(float64) * 2, batch[1]};
  }
};

/// The same values, from nothing.
struct Generated : nn::Dataset {
  using Dataset::Dataset;
  nn::Sample get(Index index) override {
    const Index id = global_index(index);
    return {Tensor::full({}, 6 * id + 4, {float64}), Tensor::full({}, id)};
  }
};

TEST_P(Loading, DrawsFromSubclasses) {
  const nn::DataLoaderOptions options{.global_batch_size = 4, .shuffle = true, .seed = 5};
  for (const Index count : {1, 9}) {
    const std::shared_ptr<nn::Dataset> datasets[] = {
        std::make_shared<Transformed>(samples(count)),
        std::make_shared<TransformedAtOnce>(samples(count)), std::make_shared<Generated>(count)};
    for (const auto& dataset : datasets) {
      Epoch epoch;
      DataLoader other(*dataset);
      for (const auto& batch : DataLoader(dataset, options)) {
        *other.begin();
        EXPECT_EQ(batch[0].dtype(), float64);
        EXPECT_TRUE(near(batch[0], batch[1] * 6 + 4));
        epoch.push_back(Communicator().allgatherv(batch[1]).tolist<Index>());
      }
      EXPECT_EQ(epoch, serial_epoch(count, options, 0));
    }
  }
}

TEST(Datasets, ShowTheirShardOutsideALoader) {
  const auto arrays = samples(9);
  nn::Dataset dataset(arrays);
  EXPECT_EQ(dataset.size(), 9);
  EXPECT_EQ(dataset.local_size(), arrays[0].lshape()[0]);
  EXPECT_TRUE(near(dataset.get(0)[0], arrays[0].local()[0]));
  EXPECT_TRUE(throws<IndexError>("this rank has", [&] { dataset.get(dataset.local_size()); }));

  struct Plain : nn::Dataset {
    using Dataset::Dataset;
  };
  EXPECT_EQ(Plain(arrays).get_batch(0, 1)[0].raw_data(), arrays[0].local().raw_data());
}

TEST(DataLoaders, TakeTheSeedOfRankZero) {
  const auto with_seed = [](std::optional<std::uint64_t> seed) {
    DataLoader loader(samples(30), {.global_batch_size = 30, .ishuffle = true, .seed = seed});
    return run_epoch(loader);
  };
  random::seed(11 + Communicator().rank());
  EXPECT_EQ(with_seed({}), with_seed(11));
  EXPECT_EQ(with_seed(12 + Communicator().rank()), with_seed(12));
  EXPECT_NE(with_seed(11), with_seed(12));
  random::seed(0);
}

TEST(DataLoaders, RefuseRanksInDifferentEpochs) {
  if (Communicator().size() == 1) GTEST_SKIP() << "needs two ranks";
  for (const bool ishuffle : {false, true}) {
    const nn::DataLoaderOptions options{
        .global_batch_size = 8, .shuffle = true, .ishuffle = ishuffle, .seed = 1};
    DataLoader loader(samples(8, ishuffle ? std::optional(0) : std::nullopt), options);
    run_epoch(loader);
    if (Communicator().rank() == 1) loader.set_epoch(5);
    EXPECT_TRUE(throws<ValueError>("epoch 1 and another epoch 5", [&] { loader.begin(); }));
    loader.set_epoch(1);
    EXPECT_EQ(run_epoch(loader), serial_epoch(8, options, 1));
  }
}

TEST(DataLoaders, RefuseBadArguments) {
  const Communicator comm;
  const auto refused = [](const std::vector<DNDarray>& arrays, const nn::DataLoaderOptions& options,
                          const char* message) {
    return throws<ValueError>(message, [&] { DataLoader(arrays, options).size(); });
  };
  EXPECT_TRUE(refused({}, {}, "at least one"));
  EXPECT_TRUE(refused({ones({})}, {}, "no axis"));
  EXPECT_TRUE(refused({ones({4, 2}), ones({3})}, {}, "(4, 2) and (3,)"));
  EXPECT_TRUE(refused(samples(4), {.batch_size = 2, .global_batch_size = 2}, "not both"));
  EXPECT_TRUE(refused(samples(4), {.global_batch_size = -1}, "global_batch_size must"));
  EXPECT_TRUE(refused(samples(4), {.batch_size = comm.size() - 1 - comm.rank()}, "got 0"));
  if (comm.size() > 1) {
    EXPECT_TRUE(refused(samples(4), {.shuffle = comm.rank() == 0}, "but rank 0"));
  }

  struct Ragged : nn::Dataset {
    using Dataset::Dataset;
    nn::Sample get(Index index) override { return {Tensor::ones({index + 1})}; }
  };
  Ragged ragged(Index{2} * comm.size());
  EXPECT_TRUE(throws<ValueError>("pad", [&] { *DataLoader(ragged, {.batch_size = 2}).begin(); }));
  nn::Dataset hollow(5);
  EXPECT_TRUE(throws<ValueError>("override", [&] { *DataLoader(hollow).begin(); }));
}

TEST(LocalPermutation, IsABijectionWithItsInverse) {
  for (const Index size : {1, 2, 7, 1024, 1025, 5000}) {
    const detail::Permutation order(size, 1, 2);
    Ids items;
    for (Index position = 0; position < size; ++position) {
      items.push_back(order(position));
      EXPECT_EQ(order.position_of(items.back()), position);
    }
    EXPECT_EQ(sorted(items), first_ids(size));
  }
  const detail::Permutation vast(Index{3} << 50, 1, 2);
  EXPECT_EQ(vast.position_of(vast(Index{1} << 51)), Index{1} << 51);
}

/// Pearson's statistic for equally likely outcomes.
double chi_square(const std::map<Ids, int>& counts, int outcomes, int draws) {
  double sum = 0;
  for (const auto& entry : counts) sum += static_cast<double>(entry.second) * entry.second;
  return sum * outcomes / draws - draws;
}

// The bounds are the 99.9% points of the distribution.
TEST(LocalPermutation, FavoursNoOrder) {
  constexpr int draws = 2400;
  std::map<Ids, int> orders;
  std::map<Ids, int> neighbours;
  for (int epoch = 0; epoch < draws; ++epoch) {
    const detail::Permutation small(4, 0, epoch);
    ++orders[{small(0), small(1), small(2), small(3)}];
    const detail::Permutation large(60000, 0, epoch);
    ++neighbours[{large(0) / 12000, large(1) / 12000, (large(0) ^ large(1)) & 3}];
  }
  EXPECT_LT(chi_square(orders, 24, draws), 49.7);
  EXPECT_LT(chi_square(neighbours, 100, draws), 148.2);
}

}  // namespace
}  // namespace hearth::test
