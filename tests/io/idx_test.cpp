#include <zlib.h>

#include <algorithm>
#include <hearth/io/idx.hpp>

#include "support/scratch.hpp"
#include "support/serial.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

using namespace std::string_literals;

template <class T>
std::string big_endian(T value) {
  std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
  std::reverse(bytes.begin(), bytes.end());
  return bytes;
}

template <class T>
std::string idx_file(char code, const Shape& shape, const Values& values) {
  std::string bytes = {0, 0, code, static_cast<char>(shape.size())};
  for (const Index extent : shape) bytes += big_endian(static_cast<std::uint32_t>(extent));
  for (const double value : values) bytes += big_endian(static_cast<T>(value));
  return bytes;
}

std::string gzipped(std::string bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), 0);
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

Values ramp(Index count, double first, double step) {
  Values values;
  for (Index i = 0; i < count; ++i) values.push_back(first + step * static_cast<double>(i));
  return values;
}

template <class T>
void expect_loads(char code, const Shape& shape, const Values& values, Device device) {
  const Scratch scratch;
  const std::string plain = idx_file<T>(code, shape, values);
  // The names mislead on purpose. Joined gzip files are one, as bgzip writes them.
  for (const std::string& path :
       {scratch.write("plain.gz", plain), scratch.write("packed", gzipped(plain)),
        scratch.write("joined", gzipped(plain.substr(0, 5)) + gzipped(plain.substr(5)))}) {
    for (const auto split : every_split(shape.size())) {
      const DNDarray x = io::load_idx(path, {.split = split});
      EXPECT_EQ(x.partition(), Partition(shape, split, x.comm().size()));
      EXPECT_EQ(x.dtype(), dtype_of<T>);
      EXPECT_EQ(x.device(), device);
      EXPECT_TRUE(near(gather(x), values)) << path;
    }
  }
}

HEARTH_DEVICE_SUITE(Idx);

TEST_P(Idx, LoadsEveryTypeOnEverySplit) {
  expect_loads<std::uint8_t>(0x08, {5, 2, 3}, ramp(30, 200, 1), device());
  expect_loads<std::int8_t>(0x09, {5, 6}, ramp(30, -100, 7), device());
  expect_loads<std::int16_t>(0x0B, {5, 2, 3}, ramp(30, -3000, 259), device());
  expect_loads<std::int32_t>(0x0C, {30}, ramp(30, 20250101, -1234567), device());
  expect_loads<float>(0x0D, {2, 15}, ramp(30, -1.5, 0.25), device());
  expect_loads<double>(0x0E, {5, 2, 3}, ramp(30, 16777217, 0.1), device());
}

TEST_P(Idx, LoadsScalarEmptyAndLongArrays) {
  expect_loads<std::int16_t>(0x0B, {}, {-300}, device());
  expect_loads<float>(0x0D, {0, 3}, {}, device());
  expect_loads<double>(0x0E, {2, 40000}, ramp(80000, 0, 1), device());
}

TEST(IdxFiles, ConvertsTheDtypeWhenAsked) {
  const Scratch scratch;
  const std::string path = scratch.write("x", idx_file<std::uint8_t>(0x08, {3}, {0, 7, 255}));
  const DNDarray x = io::load_idx(path, {.split = -1, .dtype = float32});
  EXPECT_EQ(x.dtype(), float32);
  EXPECT_TRUE(near(gather(x), Values{0, 7, 255}));
  EXPECT_TRUE(throws<IndexError>("load_idx", [&] { io::load_idx(path, {.split = 1}); }));
}

TEST(IdxFiles, RefusesDamageOnAllRanks) {
  const Scratch scratch;
  const std::string good = idx_file<std::uint8_t>(0x08, {9, 4}, ramp(36, 0, 1));
  const std::string packed = gzipped(good);
  std::string wrong_checksum = packed;
  wrong_checksum[packed.size() - 6] ^= 1;
  const std::string vast = idx_file<double>(0x0E, {1 << 20, 1 << 20}, {1});

  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"label,pixel1\n", "not an IDX file"},
      {"\0\0\x0A\0"s, "not an IDX file"},
      {good.substr(0, 7), "truncated"},
      {good.substr(0, good.size() - 1), "takes 48 bytes, and the file has 47"},
      {good + "x", "overlong"},
      {vast, "truncated"},
      {gzipped(vast), "the gzipped file has"},
      {idx_file<double>(0x0E, {0xFFFFFFFF, 0xFFFFFFFF, 2}, {}), "no array can have the shape"},
      {idx_file<double>(0x0E, Shape::filled(40, 1), {1}), "40 axes, and the limit is 32"},
      {gzipped(good.substr(0, good.size() - 1)), "truncated"},
      {gzipped(good + "x"), "holds more"},
      {packed.substr(0, packed.size() / 2), "truncated"},
      {packed.substr(0, packed.size() - 3), "truncated"},
      {wrong_checksum, "damaged"},
  };
  for (const auto& [bytes, message] : cases) {
    const std::string path = scratch.write("bad", bytes);
    EXPECT_TRUE(throws<IOError>(message, [&] { io::load_idx(path, {.split = 0}); })) << message;
  }
  EXPECT_TRUE(throws<IOError>("No such file", [&] { io::load_idx(scratch / "absent"); }));
  EXPECT_TRUE(throws<IOError>("folder", [&] { io::load_idx(scratch / "."); }));
}

}  // namespace
}  // namespace hearth::test
