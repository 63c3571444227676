// What holds for all binary formats, through `load` and `save`.

#include <hearth/core/tensor_functions.hpp>
#include <hearth/io/files.hpp>

#include "io/full_disk.hpp"
#include "support/memory.hpp"
#include "support/scratch.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

constexpr const char* file_names[] = {"x.h5", "x.NPY", "x.safetensors"};

HEARTH_DEVICE_SUITE(Files);

TEST_P(Files, RoundTripAnyLayoutWhateverTheFileIsRenamedTo) {
  const Scratch scratch;
  const std::string renamed = scratch / "renamed.csv";
  for (const char* name : file_names) {
    for (const Shape& shape : {Shape{}, Shape{0, 3}, Shape{3, 2, 5}}) {
      const Serial expected = counting(shape);
      for (const Split split : splits_of(shape)) {
        io::save(spread(expected, split, int16, 1), scratch / name);
        scratch.on_root([&] { fs::rename(scratch / name, renamed); });
        const DNDarray x = io::load(renamed, {.split = split});
        EXPECT_EQ(x.partition(), Partition(shape, split, ranks()));
        EXPECT_EQ(x.dtype(), int16);
        EXPECT_EQ(x.device(), device());
        EXPECT_TRUE(holds(x, expected)) << name;
      }
    }
  }
}

TEST_P(Files, LoadSlicesOnAnySplit) {
  const Scratch scratch;
  const Serial whole = counting({7, 6, 5});
  for (const char* name : file_names) io::save(spread(whole, 0, float32), scratch / name);
  io::save(spread(whole, 0, float32), scratch / "gzip.h5", "x", {.chunks = {2, 4, 2}, .gzip = 1});
  const std::vector<Slice> cases[] = {{{2, 100}},
                                      {{}, {1, 4}, {-2}},
                                      {{1, 7, 3}, {}, {.step = 2}},
                                      {{.step = -2}, {4, 0, -1}, {3, 4, Index{1} << 62}},
                                      {{5, 2}}};
  for (const char* name : {"x.h5", "x.NPY", "x.safetensors", "gzip.h5"}) {
    for (const std::vector<Slice>& slices : cases) {
      const Serial expected = sliced(whole, Indexers(slices.begin(), slices.end()));
      for (const Split split : splits_of(whole.shape)) {
        const DNDarray x = io::load(scratch / name, {.split = split, .slices = slices});
        EXPECT_TRUE(x.is_balanced());
        EXPECT_TRUE(holds(x, expected)) << name;
      }
    }
  }
  EXPECT_TRUE(throws<IndexError>(
      "4 slices", [&] { io::load(scratch / "x.h5", {.slices = std::vector<Slice>(4)}); }));
}

TEST_P(Files, JoinAlongAnyAxis) {
  const Scratch scratch;
  const Serial whole = counting({6, 6, 6});
  const auto part_of = [&](int axis, const Indexer& range) {
    Indexers key(axis, Slice{});
    key.push_back(range);
    return spread(sliced(whole, key), 0);
  };
  for (int axis = 0; axis < 3; ++axis) {
    const std::vector paths{scratch / "a.h5", scratch / "b.npy", scratch / "c.safetensors"};
    io::save(part_of(axis, Slice{0, 5}), paths[0]);
    io::save(part_of(axis, Slice{5, 5}), paths[1]);
    io::save(part_of(axis, Slice{5, 6}), paths[2]);
    std::vector<std::string> layers;
    for (Index i = 0; i < 6; ++i) {
      layers.push_back(scratch / (std::to_string(i) + ".npy"));
      io::save(part_of(axis, i), layers.back());
    }
    const Slice odd{.step = -2};
    for (const Split split : splits_of(whole.shape)) {
      EXPECT_TRUE(holds(io::load_joined(paths, {.split = split}, {.axis = axis - 3}), whole));
      const io::LoadOptions some{.split = split, .slices = {odd, odd, odd}};
      const Serial expected = sliced(whole, {odd, odd, odd});
      EXPECT_TRUE(holds(io::load_joined(paths, some, {.axis = axis}), expected));
      EXPECT_TRUE(holds(io::load_joined(layers, some, {.axis = axis, .stack = true}), expected));
    }
  }
}

TEST(FilesOfAFolder, AreJoinedInTheOrderOfTheirNumbers) {
  const Scratch scratch;
  const std::string folder = scratch / "";
  EXPECT_TRUE(throws<IOError>("holds no .npy files", [&] { io::load(folder); }));
  const Serial whole = counting({12, 2});
  for (const Index first : {0, 2, 4, 6, 8, 10}) {
    const DNDarray part = spread(sliced(whole, {Slice{first, first + 2}}), 0, int32);
    io::save(part, scratch / ("part" + std::to_string(first) + ".npy"));
    io::save(part, scratch / ("part" + std::to_string(first) + ".h5"), "in/x");
  }
  scratch.write("README", "notes");
  scratch.write("._part0.npy", "what macOS leaves behind");
  EXPECT_TRUE(holds(io::load(folder, {.split = 0}), whole));
  EXPECT_TRUE(holds(io::load(folder, "in/x", {.split = 1}), whole));

  const auto refused = [&](const char* message) {
    return throws<IOError>(message, [&] { io::load(folder, {.split = 0}); });
  };
  const std::string last = scratch / "part10.npy";
  io::save(spread(sliced(whole, {Slice{10}}), 0, float32), last);
  EXPECT_TRUE(refused("part10.npy\" float32 of shape (2, 2); ask for one dtype"));
  EXPECT_TRUE(holds(io::load(folder, {.split = 0, .dtype = float64}), whole));
  io::save(ones({2, 3}, {.dtype = int32}), last);
  EXPECT_TRUE(refused("only axis 0 may differ"));
  scratch.on_root([&] { fs::resize_file(last, fs::file_size(last) - 1); });
  EXPECT_TRUE(refused("part10.npy\": it is truncated"));
  EXPECT_TRUE(throws<ValueError>("no files", [&] { io::load_joined({}); }));
}

TEST(FileFormats, OthersAreRefusedByName) {
  const Scratch scratch;
  const std::array<std::string, 3> cases[] = {
      {"x.nc", "CDF\1\0\0\0\0"s, "nccopy -k nc4"},
      {"x.npz", "PK\3\4\0\0"s, "zip archive"},
      {"x.pkl", "\x80\4\x95\0"s, "pickle"},
      {"x.safetensors", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
      {"x.h5", "<html>404</html>", "named as HDF5, but holds text"},
      {"x.bin", "\1\2\3\4"s, "none of HDF5"},
      {"x.npy", "", "empty"}};
  for (const auto& bad : cases) {
    const std::string path = scratch.write(bad[0], bad[1]);
    EXPECT_TRUE(throws<IOError>(bad[2], [&] { io::load(path); }));
  }
  EXPECT_TRUE(throws<IOError>("No such file", [&] { io::load(scratch / "absent"); }));
  const std::string idx = scratch.write("labels", "\0\0\x08\1\0\0\0\3\0\1\2"s);
  EXPECT_TRUE(holds(io::load(idx, {.split = 0}), counting({3})));
}

TEST(FileFormats, TextIsCsv) {
  const Scratch scratch;
  const DNDarray x = spread(counting({2, 2}), 0, int32);
  io::save(x, scratch / "x.csv");
  io::save(x, scratch / "x.tsv");
  EXPECT_EQ(bytes_of(scratch / "x.csv"), "0,1\n2,3\n");
  EXPECT_EQ(bytes_of(scratch / "x.tsv"), "0\t1\n2\t3\n");
  // These start as Parquet and classic netCDF files do.
  for (const std::string name : {"PAR1", "CDF"}) {
    const std::string path = scratch.write("table", name + ",b\n0,1\n2,3\n");
    EXPECT_TRUE(holds(io::load(path, {.split = 1}), counting({2, 2})));
  }
}

TEST(FileFormats, NamesAndOptionsMustFit) {
  const Scratch scratch;
  const DNDarray x = ones({3});
  StateDict state;
  state.set("a", x);
  state.set("g/b", x);
  for (const std::string& path : {scratch / "x.h5", scratch / "x.safetensors"}) {
    io::save(state, path);
    EXPECT_EQ(io::array_names(path), (std::vector{"a"s, "g/b"s}));
    EXPECT_TRUE(throws<IOError>("name one of \"a\", \"g/b\"", [&] { io::load(path); }));
    EXPECT_TRUE(throws<IOError>("holds \"a\", \"g/b\"", [&] { io::load(path, "c"); }));
  }
  const std::string npy = scratch / "x.npy";
  io::save(x, npy);
  EXPECT_TRUE(throws<IOError>("without a name", [&] { io::load(npy, "a"); }));
  EXPECT_TRUE(throws<IOError>("without a name", [&] { io::load_state(npy); }));
  EXPECT_TRUE(throws<IOError>("without a name", [&] { io::save(state, npy); }));
  EXPECT_TRUE(throws<IOError>("extension must be", [&] { io::save(x, scratch / "x.nc"); }));
  for (const char* path : {"x.h5", "x.HDF5", "x.safetensors"})
    EXPECT_TRUE(io::can_save_state(path));
  for (const char* path : {"x.npy", "x.nc", "x.pt", "h5"}) EXPECT_FALSE(io::can_save_state(path));
  EXPECT_TRUE(throws<ValueError>(
      "only HDF5", [&] { io::save(x, scratch / "x.safetensors", "x", {.gzip = 1}); }));
}

TEST(FileFormats, EveryTruncationIsRefused) {
  const Scratch scratch;
  for (const char* name : file_names) {
    const std::string path = scratch / name;
    io::save(ones({3}), path);
    const auto whole = static_cast<Index>(fs::file_size(path));
    for (Index size = whole - 1; size > 0; size -= size > 150 ? 149 : 1) {
      scratch.on_root([&] { fs::resize_file(path, size); });
      EXPECT_THROW(io::load(path, {.split = 0}), IOError) << name << " " << size;
    }
  }
}

TEST(FileFormats, AFullDiskOnOneRankLeavesTheOldFile) {
  const Scratch scratch;
  const DNDarray x = ones({1 << 20}, {.split = 0});
  for (const char* name : file_names) {
    io::save(arange(5), scratch / name);
    EXPECT_TRUE(throws_on_full_disk(ranks() - 1, 1 << 20, "File too large",
                                    [&] { io::save(x, scratch / name); }));
    EXPECT_TRUE(holds(io::load(scratch / name), counting({5})));
  }
  scratch.on_root([&] { EXPECT_EQ(scratch.file_count(), std::ssize(file_names)); });
}

void expect_round_trip_past_two_gigabytes(const char* name) {
  constexpr Index count = (Index{1} << 31) + 8;
  if (!all_have_memory(2 * count)) GTEST_SKIP() << "needs 4 GiB of memory for each rank";
  const Scratch scratch;
  const std::string path = scratch / name;
  const Communicator comm;
  const bool is_last = comm.rank() == comm.size() - 1;
  {
    // Rank 0 writes over 2^31 bytes at once, and the last rank at an offset beyond that.
    Counts counts(comm.size());
    counts.front() = count - 4;
    counts.back() += 4;
    const Tensor local = Tensor::ones({counts[comm.rank()]}, {uint8});
    if (is_last) local[-1] = 5;
    io::save({local, Partition({count}, 0, counts), comm}, path);
  }
  empty_cache();
  const Tensor part = io::load(path, {.split = 0}).local();
  EXPECT_EQ(sum(part).item<Index>(), part.size() + (is_last ? 4 : 0));
  if (!is_last) return;
  const Tensor whole = io::load(path, {.comm = Communicator::self()}).local();
  EXPECT_EQ(sum(whole).item<Index>(), count + 4);
  EXPECT_EQ(whole[-1].item<int>(), 5);
}

TEST(LargeFiles, Hdf5) { expect_round_trip_past_two_gigabytes("x.h5"); }
TEST(LargeFiles, Safetensors) { expect_round_trip_past_two_gigabytes("x.safetensors"); }
TEST(LargeFiles, Npy) { expect_round_trip_past_two_gigabytes("x.npy"); }

TEST(FileRanges, LongShardsLandInTheirPlaces) {
  const Scratch scratch;
  const DNDarray x = arange(5'000'003, {.split = 0, .dtype = int32});
  io::save(x, scratch / "x.npy");
  EXPECT_TRUE(all(io::load(scratch / "x.npy", {.split = 0}) == x).item<bool>());
}

}  // namespace
}  // namespace hearth::test
