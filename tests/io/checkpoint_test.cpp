#include <zlib.h>

#include <hearth/core/creation.hpp>
#include <hearth/core/random.hpp>
#include <hearth/io/checkpoint.hpp>
#include <hearth/io/hdf5.hpp>

#include "base/check.hpp"
#include "io/full_disk.hpp"
#include "support/scratch.hpp"
#include "support/serial.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

using io::Checkpoint;

HEARTH_DEVICE_SUITE(Checkpoints);

/// All the rows on the last rank.
DNDarray on_last_rank(const Tensor& whole, const Communicator& comm) {
  Counts counts(comm.size());
  counts.back() = whole.shape(0);
  return {whole.narrow(0, 0, counts[comm.rank()]).clone(), Partition(whole.shape(), 0, counts),
          comm};
}

/// One variable of each kind, all filled with `value`.
struct Variables {
  Variables(const std::string& path, int value, Index length = 11)
      : count(value),
        tensor(Tensor::full({3}, value, {float32})),
        array(full({length}, value, {.split = 0, .dtype = float32})),
        checkpoint(path) {
    checkpoint.add("count", count).add("tensor", tensor).add("array", array);
  }

  bool all_are(int value) const {
    const bool array_is = near(gather(array), Values(array.size(), value));
    return array_is && count == value && near(tensor, Values(3, value));
  }

  int count;
  Tensor tensor;
  DNDarray array;
  Checkpoint checkpoint;
};

TEST_P(Checkpoints, LoadShardsIntoAnyCutOnAnyNumberOfRanks) {
  const Scratch scratch;
  const std::string path = scratch / "run.h5";
  const Communicator world;
  const Tensor moments = random_tensor({11, 2}, 1);
  for (const auto split : every_split(2)) {
    DNDarray saved = split == 0 ? on_last_rank(moments, world) : array(moments, {.split = split});
    Checkpoint(path).add("moments", saved).save();

    const Communicator some = world.split(world.rank() == 0 ? 0 : 1);
    DNDarray loaded = on_last_rank(Tensor::zeros({11, 2}), some);
    const Partition cut = loaded.partition();
    Checkpoint(path, {.comm = some}).add("moments", loaded).load();
    EXPECT_TRUE(near(gather(loaded), moments));
    EXPECT_EQ(loaded.partition(), cut);
    EXPECT_EQ(loaded.device(), device());
    world.barrier();
  }
}

TEST_P(Checkpoints, KeepEveryDtypeAndKindOfEntry) {
  const Scratch scratch;
  StateDict state;
  for (const DType dtype : all_dtypes) {
    state.set(to_string(dtype), Tensor::arange(6).reshape({2, 3}).transpose(0, 1).astype(dtype));
  }
  state.set("seed", Scalar(UINT64_MAX));
  state.set("empty", zeros({0, 3}, {.split = 0}));
  state.set("ranks", Replicas{arange(Communicator().size(), {.split = 0})});
  io::save_checkpoint(state, scratch / "run.h5");

  const StateDict loaded = io::load_checkpoint(scratch / "run.h5");
  EXPECT_EQ(loaded.size(), state.size());
  for (const DType dtype : all_dtypes) {
    const Tensor& x = loaded.tensor(to_string(dtype));
    EXPECT_EQ(x.dtype(), dtype);
    EXPECT_TRUE(near(x == state.tensor(to_string(dtype)).to(cpu), Values(6, 1)));
  }
  EXPECT_EQ(loaded.scalar("seed").to<std::uint64_t>(), UINT64_MAX);
  EXPECT_EQ(std::get<DNDarray>(loaded.at("empty")).shape(), (Shape{0, 3}));
  EXPECT_EQ(loaded.replicas("ranks").stacked.local().item<int>(), Communicator().rank());
}

TEST_P(Checkpoints, PutEverythingBackWhenAPartDoesNotFit) {
  const Scratch scratch;
  const std::string path = scratch / "run.h5";
  Variables(path, 1).checkpoint.save();
  random::seed(77);

  Variables longer(path, 2, 12);
  EXPECT_TRUE(throws<ValueError>(R"(part "array": it is float32 of shape (12,), and was saved as)",
                                 [&] { longer.checkpoint.load(); }));
  EXPECT_TRUE(longer.all_are(2));

  Variables more(path, 2);
  double rate = 0;
  more.checkpoint.add("rate", rate);
  EXPECT_TRUE(throws<ValueError>(R"(no part "rate"; it has ")", [&] { more.checkpoint.load(); }));
  EXPECT_TRUE(more.all_are(2));
  EXPECT_EQ(random::get_state().seed, 77);
}

TEST(CheckpointFiles, ResumeOnlyWhereThereIsOne) {
  const Scratch scratch;
  Variables first(scratch / "run.h5", 1);
  EXPECT_FALSE(first.checkpoint.resume());
  EXPECT_TRUE(throws<IOError>("No such file", [&] { first.checkpoint.load(); }));
  first.checkpoint.save();
  Variables second(scratch / "run.h5", 2);
  EXPECT_TRUE(second.checkpoint.resume());
  EXPECT_TRUE(second.all_are(1));

  io::save_hdf5(first.array, scratch / "plain.h5", "x");
  EXPECT_TRUE(throws<IOError>("no checkpoint", [&] { Checkpoint(scratch / "plain.h5").resume(); }));
  const std::string empty = scratch.write("empty.h5", "");
  EXPECT_TRUE(throws<IOError>("is empty", [&] { Checkpoint(empty).resume(); }));
  for (const char* name : {"", "hearth", "a/b", "count"}) {
    EXPECT_THROW(first.checkpoint.add(name, first.count), ValueError);
  }
}

TEST(CheckpointFiles, GiveEachRankItsOwnRandomState) {
  const Scratch scratch;
  const Communicator world;
  const Index rank = world.rank();
  const random::State own{UINT64_MAX - rank, 5 + rank, 100 * rank};
  random::set_state(own);
  Checkpoint(scratch / "run.h5").save();
  random::seed(0);
  Checkpoint(scratch / "run.h5").load();
  EXPECT_EQ(random::get_state(), own);

  const Index last = world.size() - 1;
  Checkpoint(scratch / "run.h5", {.comm = Communicator::self()}).load();
  EXPECT_EQ(random::get_state(), (random::State{UINT64_MAX, 5 + last, 100 * last}));
  random::seed(0);
}

TEST(CheckpointFiles, StartWithTheDocumentedHeader) {
  const Scratch scratch;
  Variables(scratch / "run.h5", 1, 700'001).checkpoint.save();
  const std::string bytes = bytes_of(scratch / "run.h5");
  const auto* body = reinterpret_cast<const Bytef*>(bytes.data()) + 512;
  std::string header = fmt::format("Hearth checkpoint\nversion 1\nbytes {}\ncrc32 {:08x}\n",
                                   bytes.size(), crc32_z(0, body, bytes.size() - 512));
  header.resize(512);
  EXPECT_EQ(bytes.substr(0, 516), header + "\x89HDF");
  EXPECT_EQ(io::load_hdf5(scratch / "run.h5", "array/value").size(), 700'001);

  const std::string newer = scratch.write("newer.h5", std::string(bytes).replace(26, 1, "2"));
  EXPECT_TRUE(throws<IOError>("has version 2", [&] { io::load_checkpoint(newer); }));
}

TEST(CheckpointFiles, AreRefusedWhenDamagedAnywhere) {
  const Scratch scratch;
  const std::string path = scratch / "run.h5";
  Variables(path, 1).checkpoint.save();
  const std::string good = bytes_of(path);
  Variables variables(path, 2);
  const auto expect_refusal = [&](const std::string& bytes) {
    scratch.write("run.h5", bytes);
    EXPECT_TRUE(throws<IOError>("damaged", [&] { variables.checkpoint.resume(); }));
  };
  // The header's text in full; then its padding, HDF5's structures and the data.
  for (std::size_t place = 0; place < good.size(); place += place < 60 ? 1 : 97) {
    SCOPED_TRACE(place);
    std::string bad = good;
    bad[place] = static_cast<char>(bad[place] ^ 1 << place % 8);
    expect_refusal(bad);
  }
  expect_refusal(good.substr(0, good.size() - 1) + static_cast<char>(~good.back()));
  for (const std::size_t size :
       {std::size_t{1}, std::size_t{30}, std::size_t{512}, good.size() - 1}) {
    expect_refusal(good.substr(0, size));
  }
  expect_refusal(good + '\0');
  EXPECT_TRUE(variables.all_are(2));
}

TEST(CheckpointFiles, OutliveAFullDiskOnAnyRank) {
  const Scratch scratch;
  const std::string path = scratch / "run.h5";
  const Communicator world;
  Variables(path, 1).checkpoint.save();
  const std::string before = bytes_of(path);
  const Variables larger(path, 2, 100'000);

  // A limit on file size stands in for it: at the header, at the layout, and at a rank's data.
  for (const auto& [failing, bytes] :
       {std::pair(0, 100), {0, 20'000}, {world.size() - 1, 20'000}}) {
    EXPECT_TRUE(throws_on_full_disk(failing, bytes,
                                    fmt::format("File too large (on rank {})", failing),
                                    [&] { larger.checkpoint.save(); }));
  }
  scratch.on_root([&] {
    EXPECT_TRUE(bytes_of(path) == before);
    EXPECT_EQ(scratch.file_count(), 1);
  });
}

TEST(CheckpointFiles, ClearAwayTheirOwnDraftsOnly) {
  const Scratch scratch;
  for (const char* name : {"run.h5.0123abcd.partial", "run.h5.0123abcd.partial.99999999.partial"}) {
    scratch.write(name, "left by a kill");
  }
  const std::vector<std::string> kept = {"run.h5.partial", "run.h5.my-notes.partial",
                                         "run.h5.old.0123abcd.partial", "run.h5.0123abcd"};
  for (const std::string& name : kept) scratch.write(name, "mine");
  Checkpoint(scratch / "run.h5").save();
  for (const std::string& name : kept) EXPECT_EQ(bytes_of(scratch / name), "mine");
  EXPECT_EQ(scratch.file_count(), std::ssize(kept) + 1);
}

TEST(CheckpointFiles, FailOnAllRanksWithTheCauseAndTheRank) {
  const Scratch scratch;
  const Communicator world;
  EXPECT_TRUE(throws<IOError>("No such file or directory (on rank 0)",
                              [&] { Checkpoint(scratch / "none/run.h5").save(); }));

  const int last = world.size() - 1;
  const auto get = [&] {
    return world.rank() == last ? throw IndexError("the cause") : StateDict();
  };
  EXPECT_TRUE(throws<IndexError>(fmt::format("the cause (on rank {})", last), [&] {
    Checkpoint(scratch / "run.h5").add("part", get, [](const StateDict&) {}).save();
  }));
  EXPECT_EQ(scratch.file_count(), 0);
}

}  // namespace
}  // namespace hearth::test
