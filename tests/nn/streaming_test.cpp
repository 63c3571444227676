#include <hearth/core/creation.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/io/files.hpp>
#include <hearth/nn/streaming.hpp>
#include <set>

#include "nn/sample_ids.hpp"
#include "support/memory.hpp"
#include "support/scratch.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

using nn::StreamingLoader;
using nn::StreamingLoaderOptions;
using Batches = std::vector<Ids>;

HEARTH_DEVICE_SUITE(Streaming);

/// Sample i is `width` numbers from `width * i` on in "x", and i in "y".
std::string write_samples(const Scratch& scratch, Index count, const io::SaveOptions& layout = {},
                          Index width = 3) {
  std::string path = scratch / "samples.h5";
  const DNDarray x = arange(count * width, {.dtype = float32, .device = cpu});
  io::save(x.reshape({count, width}), path, "x", layout);
  io::save(arange(count, {.device = cpu}), path, "y", {.mode = io::SaveMode::append});
  return path;
}

/// The labels of a global batch, after checking that its fields belong together.
Ids labels_of(const nn::Batch& batch, const Communicator& comm = {}) {
  EXPECT_EQ(batch[0].device(), get_device());
  const Ids own = batch[1].tolist<Index>();
  Values expected;
  for (const Index label : own) {
    for (Index i = 0; i < batch[0].shape(1); ++i)
      expected.push_back(double(label * batch[0].shape(1) + i));
  }
  EXPECT_TRUE(near(batch[0], expected));
  if (batch.size() == 3) {
    EXPECT_EQ(batch[2].tolist<Index>(), own);
  }
  return comm.allgatherv(batch[1].to(cpu)).tolist<Index>();
}

Batches pass_of(StreamingLoader& loader, const Communicator& comm = {}) {
  Batches batches;
  for (const nn::Batch& batch : loader) batches.push_back(labels_of(batch, comm));
  return batches;
}

StreamingLoaderOptions small_windows() {
  return {.global_batch_size = 10, .shuffle = true, .seed = 5, .window_size = 16, .block_size = 4};
}

TEST_P(Streaming, WithoutShufflingBatchesAreRunsOfTheFile) {
  const Scratch scratch;
  const std::string path = write_samples(scratch, 11);
  StreamingLoader loader(path, {"x", "y"},
                         {.global_batch_size = 5, .window_size = 4, .block_size = 2});
  EXPECT_EQ(loader.sample_count(), 11);
  EXPECT_EQ(loader.size(), 3);
  EXPECT_EQ(pass_of(loader), (Batches{{0, 1, 2, 3, 4}, {5, 6, 7, 8, 9}, {10}}));

  StreamingLoader full(path, {"x", "y"},
                       {.global_batch_size = 5, .drop_last = true, .window_size = 2});
  for (int epoch = 0; epoch < 2; ++epoch) EXPECT_EQ(ids_of(pass_of(full)), first_ids(10));

  const Index own = Communicator().rank() + 1;
  StreamingLoader uneven(path, {"x", "y"}, {.batch_size = own, .window_size = 3});
  EXPECT_EQ(ids_of(pass_of(uneven)), first_ids(11));
}

TEST_P(Streaming, TheOrderDependsOnSeedAndEpochAlone) {
  const Scratch scratch;
  const std::string path = write_samples(scratch, 53, {.chunks = {4, 2}, .gzip = 1});
  // Batches within a window, and across several.
  for (const Index batch : {3, 37}) {
    StreamingLoaderOptions options = small_windows();
    options.global_batch_size = batch;
    options.with_indices = true;
    StreamingLoader loader(path, {"x", "y"}, options);
    const Batches first = pass_of(loader);
    const Batches second = pass_of(loader);
    EXPECT_NE(first, second);
    EXPECT_TRUE(std::ranges::is_permutation(ids_of(first), first_ids(53)));
    EXPECT_TRUE(std::ranges::is_permutation(ids_of(second), first_ids(53)));

    options.comm = Communicator::self();
    options.prefetch = false;
    options.global_batch_size = 53;
    StreamingLoader alone(path, {"x", "y"}, options);
    alone.set_epoch(1);
    EXPECT_EQ(ids_of(pass_of(alone, options.comm)), ids_of(second));
    options.seed = 6;
    StreamingLoader other(path, {"x", "y"}, options);
    EXPECT_NE(ids_of(pass_of(other, options.comm)), ids_of(first));
  }
}

TEST_P(Streaming, BoolsAreZeroOrOne) {
  const Scratch scratch;
  const std::string path = write_samples(scratch, 53);
  io::save(arange(53) % 3 == 0, path, "flag", {.mode = io::SaveMode::append});
  Index seen = 0;
  for (const nn::Batch& batch : StreamingLoader(path, {"flag", "y"}, small_windows())) {
    EXPECT_EQ(batch[0].dtype(), bool_);
    EXPECT_EQ(batch[0].tolist<Index>(), (batch[1] % 3 == 0).tolist<Index>());
    seen += Communicator().allgatherv(batch[1].to(cpu)).size();
  }
  EXPECT_EQ(seen, 53);
}

TEST(StreamingOrder, ABatchOfASortedFileHoldsAllClasses) {
  const Scratch scratch;
  StreamingLoader loader(
      write_samples(scratch, 8000), {"x", "y"},
      {.global_batch_size = 200, .shuffle = true, .seed = 1, .window_size = 1000});
  for (const Ids& batch : pass_of(loader)) {
    std::set<Index> quarters;
    for (const Index sample : batch) quarters.insert(sample / 2000);
    EXPECT_EQ(quarters.size(), 4);
  }
}

TEST_P(Streaming, ResumesAfterAnyStepOnAnyRanks) {
  const Scratch scratch;
  const std::string path = write_samples(scratch, 53);
  StreamingLoader loader(path, {"x", "y"}, small_windows());
  Batches all;
  std::vector<StateDict> states;
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (const nn::Batch& batch : loader) {
      all.push_back(labels_of(batch));
      states.push_back(loader.state_dict());
    }
  }
  for (Index done = 1; done <= loader.size(); ++done) {
    StreamingLoaderOptions options = small_windows();
    options.seed = 99;
    if (done % 2 == 1) options.comm = Communicator::self();
    StreamingLoader resumed(path, {"x", "y"}, options);
    resumed.load_state_dict(states[done - 1]);
    Ids rest;
    while (resumed.epoch() < 2) {
      for (const Index sample : ids_of(pass_of(resumed, options.comm))) rest.push_back(sample);
    }
    EXPECT_EQ(rest, ids_of({all.begin() + done, all.end()})) << done;
  }
  StreamingLoaderOptions options = small_windows();
  options.window_size = 32;
  StreamingLoader wider(path, {"x", "y"}, options);
  EXPECT_TRUE(throws<ValueError>("window_size", [&] { wider.load_state_dict(states[0]); }));
}

TEST(StreamingThread, CheckpointsShareTheLibraryWithTheReader) {
  const Scratch scratch;
  const std::string path = write_samples(scratch, 4000, {.chunks = {2, 3}, .gzip = 1});
  StreamingLoader loader(path, {"x", "y"},
                         {.global_batch_size = 1000, .shuffle = true, .window_size = 1000});
  io::Checkpoint checkpoint(scratch / "run.h5");
  checkpoint.add("loader", loader);
  Batches batches;
  for (const nn::Batch& batch : loader) {
    if (batches.size() == 1) checkpoint.save();
    EXPECT_EQ(io::load(path, "y").tolist<Index>(), first_ids(4000));
    batches.push_back(labels_of(batch));
  }
  checkpoint.load();
  EXPECT_EQ(pass_of(loader), Batches(batches.begin() + 2, batches.end()));
}

TEST(StreamingMemory, FollowsTheWindowAndNotTheFile) {
  const Scratch scratch;
  const Index ranks = Communicator().size();
  const std::string path = write_samples(scratch, 4096, {}, 256);
  const PeakMemory peak(cpu);
  constexpr Index share = 64;
  StreamingLoader loader(
      path, {"x"}, {.batch_size = 8, .shuffle = true, .window_size = share * ranks, .device = cpu});
  Index steps = 0;
  for (const nn::Batch& batch : loader) steps += batch.size();
  EXPECT_EQ(steps, loader.size());
  EXPECT_LT(peak.growth(), 4 * share * 256 * sizeof(float));
}

TEST(StreamingErrors, ADamagedChunkStopsAllRanks) {
  const Scratch scratch;
  const std::string path = write_samples(scratch, 400, {.chunks = {100, 64}, .gzip = 1}, 64);
  std::string bytes = bytes_of(path);
  bytes.replace(bytes.size() / 2, 100, 100, '\xFF');
  scratch.write("samples.h5", bytes);
  StreamingLoader loader(path, {"x", "y"}, {.global_batch_size = 100, .window_size = 100});
  EXPECT_TRUE(throws<IOError>("cannot read the dataset \"x\"", [&] { pass_of(loader); }));
}

TEST(StreamingErrors, BadArgumentsAndStalePasses) {
  const Scratch scratch;
  const std::string path = write_samples(scratch, 30);
  io::save(ones({4}), path, "short", {.mode = io::SaveMode::append});
  io::save(ones({0, 2}), path, "none", {.mode = io::SaveMode::append});
  EXPECT_TRUE(throws<IOError>("no dataset \"z\"", [&] { StreamingLoader(path, {"z"}); }));
  EXPECT_TRUE(throws<IOError>("\"short\" has 4", [&] { StreamingLoader(path, {"x", "short"}); }));
  EXPECT_TRUE(
      throws<ValueError>("window_size", [&] { StreamingLoader(path, {"x"}, {.window_size = 0}); }));
  StreamingLoader empty(path, {"none"}, {.shuffle = true});
  EXPECT_TRUE(empty.begin() == empty.end());

  StreamingLoader loader(path, {"x", "y"}, small_windows());
  auto left = loader.begin();
  EXPECT_TRUE(std::ranges::is_permutation(ids_of(pass_of(loader)), first_ids(30)));
  EXPECT_TRUE(throws<IndexError>("call begin", [&] { ++left; }));
  if (const Communicator comm; comm.size() > 1) {
    loader.set_epoch(comm.rank());
    EXPECT_TRUE(throws<ValueError>("set_epoch", [&] { loader.begin(); }));
  }
}

}  // namespace
}  // namespace hearth::test
