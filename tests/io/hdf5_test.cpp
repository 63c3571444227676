#include <hdf5.h>

#include <complex>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/io/hdf5.hpp>
#include <numeric>

#include "io/full_disk.hpp"
#include "support/scratch.hpp"
#include "support/serial.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

namespace fs = std::filesystem;
using Complex = std::complex<double>;
using Texts = std::vector<std::string>;

const io::SaveOptions append{.mode = io::SaveMode::append};

/// Writes the file that make_from_h5py.py made, and returns its path.
std::string write_h5py_file(const Scratch& scratch) {
  static constexpr unsigned char bytes[] = {
#include "from_h5py.inc"
  };
  return scratch.write("from_h5py.h5", {std::begin(bytes), std::end(bytes)});
}

/// A dataset as HDF5 itself sees it.
struct Stored {
  Stored(const std::string& path, const std::string& name)
      : file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT)),
        dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT)),
        type(H5Dget_type(dataset)),
        space(H5Dget_space(dataset)) {}
  ~Stored() {
    for (const hid_t id : {space, type, dataset, file}) H5Idec_ref(id);
  }

  Shape shape() const {
    std::vector<hsize_t> extents(H5Sget_simple_extent_ndims(space));
    H5Sget_simple_extent_dims(space, extents.data(), nullptr);
    return {extents.begin(), extents.end()};
  }
  Shape chunk() const {
    std::vector<hsize_t> extents(shape().size());
    const hid_t creation = H5Dget_create_plist(dataset);
    H5Pget_chunk(creation, extents.size(), extents.data());
    H5Pclose(creation);
    return {extents.begin(), extents.end()};
  }
  Values values() const {
    Values values(H5Sget_simple_extent_npoints(space));
    H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data());
    return values;
  }
  std::string bytes() const {
    std::string bytes(H5Dget_storage_size(dataset), 0);
    H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data());
    return bytes;
  }

  hid_t file, dataset, type, space;
};

Values first_numbers(Index count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// What from_h5py.h5 holds for each dtype.
std::vector<Complex> h5py_values(DType dtype) {
  std::vector<Complex> values;
  for (const double i : first_numbers(15)) {
    values.emplace_back(dtype == bool_ ? std::min(i, 1.0) : i, is_complex(dtype) ? 0 - i : 0);
  }
  return values;
}

/// `whole` with all of `axis` but one entry on the last rank, and none on those before the middle.
DNDarray lopsided(const Tensor& whole, int axis) {
  const Communicator comm;
  Counts counts(comm.size());
  counts[comm.size() / 2] = 1;
  counts.back() += whole.shape(axis) - 1;
  const Partition cut(whole.shape(), axis, counts);
  return {whole.narrow(axis, cut.offset(comm.rank()), cut.count(comm.rank())), cut, comm};
}

HEARTH_DEVICE_SUITE(Hdf5);

TEST_P(Hdf5, LoadsEveryDtypeOfH5pyInBothByteOrders) {
  const Scratch scratch;
  const std::string from_h5py = write_h5py_file(scratch);
  for (const DType dtype : all_dtypes) {
    if (dtype == bfloat16) continue;
    for (const std::string order : {"little/", "big/"}) {
      const DNDarray x =
          io::load_hdf5(from_h5py, order + to_string(dtype), {.split = order == "big/" ? 1 : 0});
      EXPECT_EQ(x.dtype(), dtype);
      EXPECT_EQ(x.device(), device());
      EXPECT_EQ(x.shape(), (Shape{5, 3}));
      EXPECT_EQ(x.tolist<Complex>(), h5py_values(dtype)) << order << dtype;
    }
  }
}

TEST_P(Hdf5, LoadsChunksFillValuesEnumerationsAndLinks) {
  const Scratch scratch;
  const std::string from_h5py = write_h5py_file(scratch);
  for (const auto split : every_split(3)) {
    const DNDarray x = io::load_hdf5(from_h5py, "/a/b/gzip", {.split = split, .dtype = float32});
    EXPECT_EQ(x.partition(), Partition({7, 5, 3}, split, x.comm().size()));
    EXPECT_EQ(x.dtype(), float32);
    EXPECT_TRUE(near(gather(x), first_numbers(105)));
  }
  const auto load = [&](const char* name) { return gather(io::load_hdf5(from_h5py, name, {0})); };
  EXPECT_TRUE(near(load("a/unwritten"), Values(15, 7)));
  EXPECT_TRUE(near(load("a/enum"), Values{300, 0, 300}));
  EXPECT_TRUE(near(load("a/link"), first_numbers(15)));
}

TEST_P(Hdf5, SavesEveryDtypeAsH5pyDoes) {
  const Scratch scratch;
  const std::string from_h5py = write_h5py_file(scratch);
  const std::string path = scratch / "x.h5";
  for (const DType dtype : all_dtypes) {
    if (dtype == bfloat16) continue;
    const Tensor whole = Tensor::from_vector(h5py_values(dtype), Shape{5, 3}, {dtype});
    io::save_hdf5(array(whole, {.split = 0}), path, "x");
    const Stored ours(path, "x");
    const Stored theirs(from_h5py, "little/" + to_string(dtype));
    EXPECT_GT(H5Tequal(ours.type, theirs.type), 0) << dtype;
    EXPECT_EQ(ours.bytes(), theirs.bytes()) << dtype;
  }
}

TEST_P(Hdf5, KeepsBFloat16AndLargeIntegers) {
  const Scratch scratch;
  const std::string path = scratch / "x.h5";
  const Values wide = {1.5, -0x1p100, 0x1.02p-100};
  io::save_hdf5(array(wide, {.split = 0, .dtype = bfloat16}), path, "wide");
  io::save_hdf5(array({20250101, 20250103}, {.split = 0}), path, "dates", append);
  EXPECT_EQ(Stored(path, "wide").values(), wide);
  EXPECT_EQ(io::load_hdf5(path, "wide").dtype(), bfloat16);
  EXPECT_TRUE(near(io::load_hdf5(path, "wide").local(), wide));
  EXPECT_TRUE(near(io::load_hdf5(path, "dates").local(), Values{20250101, 20250103}));
}

TEST_P(Hdf5, SavesAnySplitOfStridedAndUnevenShards) {
  const Scratch scratch;
  const std::string path = scratch / "x.h5";
  // The last is long enough for ranks to write runs of axis 1 themselves.
  for (const Shape& shape : {Shape{3, 2, 5}, Shape{9, 8, 2}, Shape{2, 3, 120000}}) {
    const Values values = first_numbers(shape[0] * shape[1] * shape[2]);
    const Tensor whole = Tensor::from_vector(values, shape);
    const Tensor strided = whole.transpose(0, 2).contiguous().transpose(0, 2);
    for (int axis = 0; axis < 3; ++axis) {
      for (const DNDarray& x : {array(whole, {.split = axis}), lopsided(strided, axis)}) {
        io::save_hdf5(x, path, "deep/in/x");
        scratch.on_root([&] {
          EXPECT_EQ(Stored(path, "deep/in/x").shape(), shape);
          EXPECT_TRUE(Stored(path, "deep/in/x").values() == values) << shape << " " << axis;
        });
      }
    }
  }
}

// With 4 ranks or more, some hold none of the 3 rows.
TEST_P(Hdf5, CompressesFewerRowsThanRanks) {
  const Scratch scratch;
  const std::string path = scratch / "x.h5";
  const DNDarray x = array(Tensor::from_vector(first_numbers(3000), Shape{3, 1000}), {.split = 0});
  for (const Shape& chunks : {Shape{}, Shape{1, 1000}}) {
    io::save_hdf5(x, path, "x", {.chunks = chunks, .gzip = 4});
    const Stored stored(path, "x");
    EXPECT_EQ(stored.values(), first_numbers(3000));
    EXPECT_LT(H5Dget_storage_size(stored.dataset), 3000 * sizeof(double) / 2);
  }
}

TEST_P(Hdf5, SavesChunksThatStraddleShardsAndEdges) {
  const Scratch scratch;
  const std::string path = scratch / "x.h5";
  const Tensor whole = Tensor::from_vector(first_numbers(9 * 8 * 5), Shape{9, 8, 5}, {int16});
  const Tensor strided = whole.transpose(0, 2).contiguous().transpose(0, 2);
  const std::pair<io::SaveOptions, Shape> cases[] = {
      {{.chunks = {2, 3, 100}}, {2, 3, 5}},
      {{.chunks = {4, 1, 2}, .gzip = 1, .shuffle = true}, {4, 1, 2}},
      {{.gzip = 9}, {9, 8, 5}}};
  for (const auto& [options, chunk] : cases) {
    for (const auto split : every_split(3)) {
      io::save_hdf5(split ? lopsided(strided, *split) : array(whole), path, "in/x", options);
      const Stored stored(path, "in/x");
      EXPECT_EQ(stored.values(), first_numbers(whole.size())) << chunk;
      EXPECT_EQ(stored.chunk(), chunk);
    }
  }
  for (const Shape& shape : {Shape{}, Shape{0, 3}}) {
    const std::string name = to_string(shape);
    io::save_hdf5(ones(shape), path, name, {.mode = io::SaveMode::append, .gzip = 1});
    EXPECT_EQ(Stored(path, name).shape(), shape);
  }
  io::save_hdf5(ones({700, 1000}, {.split = 1}), path, "y", {.mode = append.mode, .gzip = 1});
  EXPECT_EQ(Stored(path, "y").chunk(), (Shape{234, 1000}));
  EXPECT_EQ(sum(io::load_hdf5(path, "y", {.split = 0}).astype(int32)).item<int>(), 700'000);
  EXPECT_EQ(Stored(path, "in/x").values(), first_numbers(whole.size()));
}

TEST(Hdf5Files, RefusesBadChunks) {
  const Scratch scratch;
  const auto refused = [&](const io::SaveOptions& options, const char* message) {
    const DNDarray x = ones({1}, {.dtype = uint8});
    const Shape vast{1 << 16, 1 << 16};
    const DNDarray view(x.local().broadcast_to(vast), Partition(vast), x.comm());
    return throws<ValueError>(message,
                              [&] { io::save_hdf5(view, scratch / "x.h5", "x", options); });
  };
  EXPECT_TRUE(refused({.gzip = 10}, "level from 1 to 9"));
  EXPECT_TRUE(refused({.chunks = {4}}, "for each axis"));
  EXPECT_TRUE(refused({.chunks = {4, 0}}, "positive"));
  EXPECT_TRUE(refused({.chunks = {1 << 16, 1 << 16}}, "limit of 2 GiB"));
  EXPECT_EQ(scratch.file_count(), 0);
}

TEST(Hdf5Files, ReadsTheAttributesOfH5py) {
  const Scratch scratch;
  const std::string path = write_h5py_file(scratch);
  const io::Attributes read = io::load_hdf5_attributes(path, "a");
  EXPECT_EQ(read.size(), 6);
  EXPECT_EQ(to_string(std::get<Scalar>(read.at("count"))), "3");
  EXPECT_EQ(std::get<Scalar>(read.at("ok")).dtype(), bool_);
  EXPECT_EQ(std::get<std::string>(read.at("title")), "größe");
  EXPECT_EQ(std::get<std::string>(read.at("fixed")), "abc");
  EXPECT_EQ(std::get<Texts>(read.at("labels")), (Texts{"x", "yz"}));
  EXPECT_EQ(std::get<Tensor>(read.at("grid")).shape(), (Shape{2, 2}));
  EXPECT_TRUE(near(std::get<Tensor>(read.at("grid")), Values{1, 2, 3, 4}));
  EXPECT_TRUE(throws<IOError>("no dataset or group", [&] { io::load_hdf5_attributes(path, "b"); }));
}

TEST_P(Hdf5, WritesAndReplacesAttributes) {
  const Scratch scratch;
  const std::string path = scratch / "x.h5";
  const io::Attributes first{{"units", "K"}, {"step", 7}, {"grid", Tensor::arange(3)}};
  for (const int gzip : {0, 1}) {
    io::save_hdf5(arange(9, {.split = 0}), path, "in/x", {.gzip = gzip, .attributes = first});
    io::save_hdf5_attributes({{"step", 0.5}, {"labels", Texts{"", "=é"}}}, path, "in/x");
    const io::Attributes read = io::load_hdf5_attributes(path, "in/x");
    EXPECT_EQ(std::get<std::string>(read.at("units")), "K");
    EXPECT_EQ(std::get<Scalar>(read.at("step")).to<double>(), 0.5);
    EXPECT_EQ(std::get<Texts>(read.at("labels")), (Texts{"", "=é"}));
    EXPECT_TRUE(near(std::get<Tensor>(read.at("grid")), first_numbers(3)));
  }
  for (const char* group : {"/", "in", "new/group"}) {
    io::save_hdf5_attributes({{"name", group}}, path, group);
    EXPECT_EQ(std::get<std::string>(io::load_hdf5_attributes(path, group).at("name")), group);
  }
  io::save_hdf5_attributes({{"numbers", Tensor::ones({16'000})}, {"texts", Texts(4000)}}, path);
  EXPECT_TRUE(throws<IOError>("the limit is 16000", [&] {
    io::save_hdf5_attributes({{"numbers", Tensor::ones({16'001})}}, path);
  }));
  EXPECT_TRUE(throws<IOError>("zero byte", [&] {
    io::save_hdf5_attributes({{"text", std::string(2, 0)}}, path);
  }));
  EXPECT_EQ(Stored(path, "in/x").values(), first_numbers(9));
}

TEST_P(Hdf5, RoundTripsScalarAndEmptyArrays) {
  const Scratch scratch;
  const std::string path = scratch / "x.h5";
  for (const Shape& shape : {Shape{}, Shape{1}, Shape{0, 3}, Shape{3, 0}}) {
    for (const auto split : every_split(shape.size())) {
      io::save_hdf5(full(shape, 2.5, {.split = split}), path, "x");
      EXPECT_EQ(Stored(path, "x").shape(), shape);
      EXPECT_TRUE(near(gather(io::load_hdf5(path, "x", {split})), Tensor::full(shape, 2.5)));
    }
  }
}

TEST_P(Hdf5, RoundTripsAStateDict) {
  const Scratch scratch;
  const std::string path = scratch / "x.h5";
  const Tensor weight = random_tensor({3, 4}, 1).requires_grad_().transpose(0, 1);
  StateDict state;
  state.set("layer.weight", weight);
  state.set("layer.bias", Tensor::full({}, 3, {int16}));
  state.set("step", Scalar(Index{1} << 60));
  state.set("rate", Scalar(0.1));
  state.set("moments/first", lopsided(Tensor::from_vector(first_numbers(10), Shape{2, 5}), 1));
  state.set("moments/copied", ones({2}));
  io::save_hdf5(state, path);
  EXPECT_TRUE(near(weight, Stored(path, "layer.weight").values()));

  const StateDict loaded = io::load_hdf5_state(path);
  ASSERT_EQ(loaded.size(), state.size());
  auto expected = state.begin();
  for (const auto& entry : loaded) {
    EXPECT_EQ(entry.name, expected->name);
    EXPECT_EQ(entry.value.index(), (expected++)->value.index());
  }
  EXPECT_TRUE(near(loaded.tensor("layer.weight"), weight));
  EXPECT_EQ(loaded.tensor("layer.bias").dtype(), int16);
  EXPECT_EQ(loaded.tensor("layer.bias").device(), device());
  EXPECT_EQ(loaded.scalar("step").to<Index>(), Index{1} << 60);
  EXPECT_EQ(loaded.scalar("rate").to<double>(), 0.1);
  const auto& moments = std::get<DNDarray>(loaded.at("moments/first"));
  EXPECT_EQ(moments.split(), 1);
  EXPECT_TRUE(near(gather(moments), first_numbers(10)));
}

TEST(Hdf5Files, AppendKeepsAndTruncateDrops) {
  const Scratch scratch;
  const std::string path = write_h5py_file(scratch);
  const std::string link = scratch / "link.h5";
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  scratch.on_root([&] {
    fs::permissions(path, private_file);
    fs::create_symlink("from_h5py.h5", link);
  });
  const DNDarray x = arange(9, {.split = 0});
  io::save_hdf5(x, link, "a/x", append);
  EXPECT_EQ(Stored(path, "a/x").values(), first_numbers(9));
  EXPECT_EQ(Stored(path, "a/b/gzip").values(), first_numbers(105));
  EXPECT_EQ(fs::status(path).permissions(), private_file);

  io::save_hdf5(x, path, "y");
  EXPECT_EQ(io::load_hdf5_state(link).size(), 1);
  for (const std::string& fresh : {scratch / "new.h5", scratch.write("empty.h5", "")}) {
    io::save_hdf5(x, fresh, "x", append);
    EXPECT_EQ(Stored(fresh, "x").values(), first_numbers(9));
  }
}

TEST(Hdf5Files, RanksMustSaveTheSameNamesInTheSameOrder) {
  if (Communicator().size() == 1) GTEST_SKIP() << "needs two ranks";
  const Scratch scratch;
  const std::string path = scratch / "x.h5";
  const int odd = Communicator().rank() % 2;
  StateDict state;
  for (const int i : {odd, 1 - odd}) state.set(std::to_string(i), full({4}, i, {.split = 0}));
  EXPECT_TRUE(throws<IOError>("other names", [&] { io::save_hdf5(state, path); }));
  EXPECT_TRUE(
      throws<IOError>("other names", [&] { io::save_hdf5(ones({2}), path, std::to_string(odd)); }));
  EXPECT_EQ(scratch.file_count(), 0);
}

TEST(Hdf5Files, GroupsOfRanksUseTheirOwnFiles) {
  const Scratch scratch;
  const int color = Communicator().rank() % 2;
  const Communicator group = Communicator().split(color);
  const std::string path = scratch / std::to_string(color);
  io::save_hdf5(arange(5 + color, {.split = 0, .comm = group}), path, "x");
  const DNDarray x = io::load_hdf5(path, "x", {.split = 0, .comm = group});
  EXPECT_EQ(x.comm(), group);
  EXPECT_TRUE(near(gather(x), first_numbers(5 + color)));

  if (Communicator().size() == 1) return;
  EXPECT_TRUE(throws<IOError>("but not on rank 0", [&] { io::load_hdf5(path, "x"); }));
  EXPECT_TRUE(throws<IOError>("another path", [&] { io::save_hdf5(ones({2}), path, "x"); }));
}

TEST(Hdf5Files, SaysWhyALoadFails) {
  const Scratch scratch;
  const std::string from_h5py = write_h5py_file(scratch);
  io::save_hdf5(zeros({0x1234}, {.dtype = uint8}), scratch / "good.h5", "x");
  const std::string good = bytes_of(scratch / "good.h5");
  // The extent comes first, then its maximum, and then the size of the block.
  std::string lying = good;
  const std::string extent("\x34\x12\0\0\0\0\0\0", 8);
  for (int i = 0; i < 2; ++i) lying[lying.find(extent) + 4] = 1;

  const std::array<std::string, 3> cases[] = {
      {scratch / "absent.h5", "x", "absent.h5\": cannot open it: No such file"},
      {scratch / ".", "x", "folder"},
      {scratch.write("text", "no HDF5 in here"), "x", "not an HDF5 file"},
      {scratch.write("short", good.substr(0, good.size() - 9)), "x", "truncated"},
      {scratch.write("lying", lying), "x", "damaged"},  // Newer HDF5 sees it before we do.
      {scratch / "good.h5", "y/z", "no dataset \"y/z\"; the file holds \"x\""},
      {from_h5py, "a/b", "is a group, not a dataset; it holds \"gzip\""},
      {from_h5py, "refused/strings", "holds strings"},
      {from_h5py, "refused/records", "holds records"},
      {from_h5py, "refused/null", "null dataspace"},
      {from_h5py, "refused/link", "broken link"},
      {from_h5py, "refused/vast", "split the array over more nodes"},
  };
  testing::internal::CaptureStderr();
  for (const auto& bad : cases) {
    EXPECT_TRUE(throws<IOError>(bad[2], [&] { io::load_hdf5(bad[0], bad[1], {.split = 0}); }));
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE | H5F_OBJ_DATASET | H5F_OBJ_GROUP), 0);
  EXPECT_TRUE(throws<IndexError>("load_hdf5", [&] { io::load_hdf5(from_h5py, "a/enum", {1}); }));
}

TEST(Hdf5Files, NamesAMissingFilter) {
  constexpr H5Z_filter_t lzf = 32000;
  if (H5Zfilter_avail(lzf) > 0) GTEST_SKIP() << "this HDF5 has the LZF plugin";
  const Scratch scratch;
  const std::string from_h5py = write_h5py_file(scratch);
  EXPECT_TRUE(throws<IOError>("filter \"lzf\"", [&] { io::load_hdf5(from_h5py, "refused/lzf"); }));
}

TEST(Hdf5Files, AFailedSaveLeavesTheOldFile) {
  const Scratch scratch;
  const Communicator comm;
  const std::string path = write_h5py_file(scratch);
  const std::string before = bytes_of(path);
  const std::string text = scratch.write("text", "notes");
  const DNDarray x = ones({1 << 20}, {.split = 0});
  const auto refused = [&](const std::string& file, const char* name, const char* message) {
    return throws<IOError>(message, [&] { io::save_hdf5(x, file, name, append); });
  };
  EXPECT_TRUE(refused(path, "a/b/gzip", "the name is taken"));
  EXPECT_TRUE(refused(path, "a/enum/x", "\"a/enum\" is not a group"));
  EXPECT_TRUE(refused(path, "", "needs a name"));
  EXPECT_TRUE(refused(text, "x", "not an HDF5 file"));
  EXPECT_TRUE(refused(scratch / "absent/x.h5", "x", "cannot create a file in"));
  EXPECT_TRUE(refused(scratch / ".", "x", "folder"));

  // A limit on file size stands in for a full disk, first at the layout and then at the data.
  for (const int failing : {0, comm.size() - 1}) {
    EXPECT_TRUE(throws_on_full_disk(failing, 1 << 18, "File too large",
                                    [&] { io::save_hdf5(x, path, "x"); }));
    EXPECT_TRUE(throws_on_full_disk(failing, 1 << 18, "File too large",
                                    [&] { io::save_hdf5(x, path, "x", {.chunks = {4096}}); }));
  }

  scratch.on_root([&] {
    EXPECT_TRUE(bytes_of(path) == before);
    EXPECT_EQ(bytes_of(text), "notes");
    EXPECT_EQ(scratch.file_count(), 2);
  });
}

}  // namespace
}  // namespace hearth::test
