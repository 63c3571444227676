#include <algorithm>
#include <complex>
#include <hearth/io/files.hpp>

#include "support/node_memory.hpp"
#include "support/scratch.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

using namespace std::string_literals;

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  const std::string length = raw_bytes(std::vector{static_cast<std::uint32_t>(header.size())});
  return "\x93NUMPY"s + version + '\0' + length.substr(0, version == 1 ? 2 : 4) + header + data;
}

std::string header(const std::string& type, const std::string& shape, bool fortran = false) {
  return "{'descr': " + type + ", 'fortran_order': " + (fortran ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

std::string swapped(std::string bytes, int width) {
  for (auto next = bytes.begin(); next != bytes.end(); next += width)
    std::reverse(next, next + width);
  return bytes;
}

HEARTH_DEVICE_SUITE(Npy);

TEST_P(Npy, LoadsFortranOrder) {
  const Scratch scratch;
  const std::string matrix = scratch.write(
      "matrix", npy_file(header("'<i4'", "(2, 3)", true), raw_bytes<int>({1, 4, 2, 5, 3, 6})));
  for (const Split split : every_split(2)) {
    EXPECT_TRUE(holds(io::load(matrix, {.split = split}), {{2, 3}, {1, 2, 3, 4, 5, 6}}));
  }

  // Large enough for short reads to cross from one buffer to the next.
  const Serial cube = counting({9, 40, 50});
  const std::string data = swapped(raw_bytes(permuted(cube, {2, 1, 0}).values), 8);
  const std::string path =
      scratch.write("cube", npy_file(header("'>f8'", "(9, 40, 50)", true), data));
  const Slice some{1, 8, 3};
  for (const Split split : every_split(3)) {
    EXPECT_TRUE(holds(io::load(path, {.split = split}), cube));
    EXPECT_TRUE(holds(io::load(path, {.split = split, .slices = {some, some}}),
                      sliced(cube, {some, some})));
  }
}

TEST_P(Npy, LoadsEveryVersionAndSpelling) {
  const Scratch scratch;
  const std::string data = raw_bytes<std::int16_t>({0, 1, 2, 3, 4, 5});
  for (const std::string& bytes :
       {npy_file(header("'<i2'", "(2, 3)") + "  \n", data, 2),
        npy_file(header("'=i2'", "(2, 3,)"), data, 3),
        npy_file("{u'descr': u'<i2', u'fortran_order': False, u'shape': (2L, 3L)}", data),
        npy_file(R"({"shape":(2,3),"fortran_order":False,"descr":">i2"})", swapped(data, 2))}) {
    EXPECT_TRUE(holds(io::load(scratch.write("x", bytes), {.split = 1}), counting({2, 3})))
        << bytes;
  }
  using Complex = std::complex<float>;
  const std::vector<Complex> pairs{{1, -2}, {3, 4}};
  const std::string path =
      scratch.write("x", npy_file(header("'>c8'", "(2,)"), swapped(raw_bytes(pairs), 4)));
  EXPECT_EQ(io::load(path, {.split = 0}).tolist<Complex>(), pairs);
  scratch.write("x", npy_file(header("'|b1'", "(3,)"), "\0\1\xff"s));
  EXPECT_TRUE(holds(io::load(path, {.split = 0, .dtype = int32}), {{3}, {0, 1, 1}}));
}

TEST_P(Npy, SavesTheBytesThatNumPyDoes) {
  const Scratch scratch;
  const std::string path = scratch / "x.npy";
  const std::pair<DType, std::string> types[] = {
      {bool_, "|b1"},   {int8, "|i1"},    {int16, "<i2"},     {int32, "<i4"},      {int64, "<i8"},
      {uint8, "|u1"},   {uint16, "<u2"},  {uint32, "<u4"},    {uint64, "<u8"},     {float16, "<f2"},
      {float32, "<f4"}, {float64, "<f8"}, {complex64, "<c8"}, {complex128, "<c16"}};
  for (const auto& [dtype, code] : types) {
    const DNDarray x = spread(counting({5, 3}), 1, dtype, 2);
    io::save(x, path);
    std::string padded = header("'" + code + "'", "(5, 3)");
    padded.resize(117, ' ');
    const Tensor host = gather(x).to(cpu).contiguous();
    EXPECT_EQ(
        bytes_of(path),
        npy_file(padded + '\n', std::string(static_cast<char*>(host.raw_data()), host.nbytes())));
    EXPECT_EQ(io::load(path).dtype(), dtype);
  }
  EXPECT_TRUE(
      throws<TypeError>("no bfloat16", [&] { io::save(ones({2}, {.dtype = bfloat16}), path); }));
}

TEST(NpyFiles, ALoadCountsTheReplicasOfANodeAndTheWiderDtype) {
  const Scratch scratch;
  const std::string path =
      scratch.write("x", npy_file(header("'|i1'", "(1048576,)"), std::string(1 << 20, '\1')));
  const Communicator node = Communicator().with_ranks_per_node(ranks());
  const ScopedNodeMemory memory(3 << 19);
  EXPECT_EQ(io::load(path, {.split = 0, .comm = node}).size(), 1 << 20);
  EXPECT_TRUE(throws<IOError>("out of memory for a split array", [&] {
    io::load(path, {.split = 0, .dtype = int16, .device = cpu, .comm = node});
  }));
  if (ranks() == 1) return;
  EXPECT_TRUE(throws<IOError>("out of memory for a replicated array",
                              [&] { io::load(path, {.comm = node}); }));
}

TEST(NpyFiles, SaysWhyALoadFails) {
  const Scratch scratch;
  std::string many_axes = "(";
  for (int axis = 0; axis < 33; ++axis) many_axes += "1,";
  const std::string good = header("'|u1'", "(1,)");
  const std::array<std::string, 2> cases[] = {
      {npy_file(header("'<U3'", "(1,)"), "x"), "strings"},
      {npy_file(header("'|O'", "(1,)"), "x"), "Python objects"},
      {npy_file(header("'<M8[ns]'", "(1,)"), "x"), "dates"},
      {npy_file(header("'<f16'", "(1,)"), "x"), "long double"},
      {npy_file(header("[('a', '<f4')]", "(1,)"), "x"), "records"},
      {npy_file(header("'|u1'", "(1000000000000,)"), "x"), "truncated"},
      {npy_file(header("'|u1'", "(4294967296, 4294967296)"), ""), "no array can have"},
      {npy_file(header("'|u1'", "(99999999999999999999,)"), ""), "expected an extent"},
      {npy_file(header("'|u1'", "(-1,)"), "x"), "expected an extent"},
      {npy_file(header("'|u1'", many_axes + ")"), "x"), "33 axes"},
      {npy_file("{'descr': '|u1', 'shape': (1,)}", "x"), "'fortran_order'"},
      {npy_file("{'descr': '|u1", "x"), "end of a string"},
      {npy_file(good, "xy"), "several arrays"},
      {npy_file(good, "x", 4), "version 4.0"},
      {npy_file(good + std::string(1 << 20, ' '), "x", 2), "the limit is 1048576"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff{"s, "header takes 4294967307 bytes"}};
  for (const auto& bad : cases) {
    const std::string path = scratch.write("x.npy", bad[0]);
    EXPECT_TRUE(throws<IOError>(bad[1], [&] { io::load(path, {.split = 0}); }));
  }
}

}  // namespace
}  // namespace hearth::test
