#include <cmath>
#include <hearth/io/files.hpp>
#include <hearth/nn/layers.hpp>

#include "support/scratch.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

using namespace std::string_literals;

std::string safetensors_file(const std::string& header, const std::string& data) {
  return raw_bytes(std::vector<std::uint64_t>{header.size()}) + header + data;
}

std::string entry(const std::string& name, const std::string& type, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"data_offsets":[)" + offsets + R"(],"dtype":")" + type +
         R"(","shape":[)" + shape + "]}";
}

HEARTH_DEVICE_SUITE(Safetensors);

TEST_P(Safetensors, LoadsPyTorchsWeightsIntoAModule) {
  const Scratch scratch;
  const std::string header = R"({"__metadata__":{"format":"pt"},)" +
                             entry("weight", "F32", "2,3", "0,24") + "," +
                             entry("bias", "BF16", "2", "24,28") + "}  ";
  const std::string data =
      raw_bytes<float>({0, 1, 2, 3, 4, 5}) + raw_bytes<std::uint16_t>({0x3f80, 0xc000});
  const std::string path = scratch.write("model.safetensors", safetensors_file(header, data));
  EXPECT_TRUE(holds(io::load(path, "weight", {.split = 1}), counting({2, 3})));
  EXPECT_EQ(io::load(path, "bias").dtype(), bfloat16);
  nn::Linear layer(3, 2);
  layer.load_state_dict(io::load_state(path));
  EXPECT_TRUE(near(layer(Tensor::ones({1, 3})), Values{4, 10}));
}

TEST_P(Safetensors, WidensEightBitFloats) {
  const Scratch scratch;
  const std::string header = "{" + entry("e4m3", "F8_E4M3", "6", "0,6") + "," +
                             entry("e5m2", "F8_E5M2", "4", "6,10") + "," +
                             entry("f4", "F4", "2", "10,11") + "}";
  const std::string path =
      scratch.write("x", safetensors_file(header, "\x00\x01\x08\xb8\x7e\x7f\x01\xbc\x7b\x7c\x11"s));
  const auto load = [&](const char* name) { return gather(io::load(path, name, {.split = 0})); };
  EXPECT_TRUE(near(load("e4m3"), Values{0, 0x1p-9, 0x1p-6, -1, 448, NAN}));
  EXPECT_EQ(load("e5m2").tolist<double>(), (Values{0x1p-16, -1, 57344, INFINITY}));
  EXPECT_TRUE(throws<IOError>("of type F4", [&] { load("f4"); }));
}

TEST_P(Safetensors, SavesWideElementsFirstSoThatAllAreAligned) {
  const Scratch scratch;
  const std::string path = scratch / "x.safetensors";
  StateDict state;
  state.set("a", Tensor::ones({3}, {bool_}));
  state.set("b", spread(counting({2, 2}), 1, float32));
  io::save(state, path);
  std::string header = R"({"__metadata__":{"format":"pt","hearth_split:b":"1"},)" +
                       entry("a", "BOOL", "3", "16,19") + "," + entry("b", "F32", "2,2", "0,16") +
                       "}";
  header.resize((header.size() + 7) / 8 * 8, ' ');
  EXPECT_EQ(bytes_of(path), safetensors_file(header, raw_bytes<float>({0, 1, 2, 3}) + "\1\1\1"));
}

TEST_P(Safetensors, RoundTripsAStateDict) {
  const Scratch scratch;
  const std::string path = scratch / "x.safetensors";
  const std::string odd_name = "\"é\\\n[[[[[[[[[[[[[[[[[[[[";
  StateDict state;
  for (const DType dtype : all_dtypes) {
    if (dtype != complex128) state.set(to_string(dtype), Tensor::arange(3).astype(dtype));
  }
  state.set("step", Scalar(Index{1} << 60));
  state.set("empty", Tensor::ones({0, 2}));
  state.set(odd_name, spread(counting({2, 5}), 1, float32, 3));
  state.set("own", Replicas{arange(ranks(), {.split = 0})});
  io::save(state, path);

  const StateDict loaded = io::load_state(path);
  EXPECT_EQ(loaded.size(), state.size());
  for (const auto& [name, value] : state) {
    EXPECT_EQ(loaded.at(name).index(), value.index()) << name;
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      EXPECT_EQ(loaded.tensor(name).dtype(), tensor->dtype());
      EXPECT_EQ(loaded.tensor(name).device(), device());
      EXPECT_TRUE(near(loaded.tensor(name), *tensor)) << name;
    }
  }
  EXPECT_EQ(loaded.scalar("step").to<Index>(), Index{1} << 60);
  EXPECT_EQ(std::get<DNDarray>(loaded.at(odd_name)).split(), 1);
  EXPECT_TRUE(holds(std::get<DNDarray>(loaded.at(odd_name)), counting({2, 5})));

  io::save(StateDict(), path);
  EXPECT_TRUE(io::load_state(path).empty());
}

TEST(SafetensorsFiles, SaysWhyASaveFails) {
  const Scratch scratch;
  const std::string path = scratch / "x.safetensors";
  EXPECT_TRUE(
      throws<TypeError>("complex128", [&] { io::save(ones({2}, {.dtype = complex128}), path); }));
  EXPECT_TRUE(throws<IOError>("reserves", [&] { io::save(ones({2}), path, "__metadata__"); }));
  EXPECT_TRUE(throws<IOError>("UTF-8", [&] { io::save(ones({2}), path, "\xff"); }));
  EXPECT_EQ(scratch.file_count(), 0);
}

TEST(SafetensorsFiles, SaysWhyALoadFails) {
  const Scratch scratch;
  const std::string first = entry("a", "U8", "2", "0,2");
  const std::array<std::string, 2> cases[] = {
      {first + "," + entry("b", "U8", "3", "1,4"), "\"b\" starts at 1"},
      {first + "," + entry("b", "U8", "1", "3,4"), "\"b\" starts at 3"},
      {first, "overlong"},
      {entry("a", "U8", "1000000000000", "0,1000000000000"), "truncated"},
      {entry("a", "F32", "2", "0,4"), "F32 of shape (2,), but takes 4 bytes"},
      {entry("a", "U8", "4294967296,4294967296", "0,4"), "no array can have"},
      {entry("a", "U8", "-4", "0,4"), "no list of sizes"},
      {entry("a", "U8", "4", "4,0"), "no range"},
      {R"("a":[])", "no \"dtype\""},
      {R"("a":1e999)", "not JSON"},
      {R"("a":)" + std::string(100'000, '['), "nests"},
      {R"("__metadata__":{"hearth_split:a":"1"},)" + entry("a", "U8", "4", "0,4"), "along axis 1"}};
  for (const auto& bad : cases) {
    const std::string path = scratch.write("x", safetensors_file("{" + bad[0] + "}", "four"));
    EXPECT_TRUE(throws<IOError>(bad[1], [&] { io::load_state(path); }));
  }
  const std::string vast = scratch.write("x", raw_bytes<std::uint64_t>({100'000'001}) + "{");
  EXPECT_TRUE(throws<IOError>("truncated", [&] { io::load(vast); }));
  scratch.on_root([&] { std::filesystem::resize_file(vast, 200'000'000); });
  EXPECT_TRUE(throws<IOError>("the limit is 100000000", [&] { io::load(vast); }));
}

}  // namespace
}  // namespace hearth::test
