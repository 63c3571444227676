// The expected values are those that make_from_netcdf.py prints.

#include <cmath>
#include <hearth/io/files.hpp>

#include "support/scratch.hpp"
#include "support/serial.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

std::string write_netcdf_file(const Scratch& scratch) {
  static constexpr unsigned char bytes[] = {
#include "from_netcdf.inc"
  };
  return scratch.write("from_netcdf", {std::begin(bytes), std::end(bytes)});
}

HEARTH_DEVICE_SUITE(Netcdf);

TEST_P(Netcdf, UnpacksAndMarksMissingValues) {
  const Scratch scratch;
  const std::string path = write_netcdf_file(scratch);
  const std::tuple<const char*, DType, Values> cases[] = {
      {"packed", float32, {10.5, NAN, 11.5, 12}},
      {"wide", float64, {0.25, 0.5, 0.75, 268435456.25}},
      {"unsigned", float32, {265, NAN, 10, 11}},
      {"unwritten", float32, {1, 2, NAN, NAN}},
      {"limited", float64, {NAN, 0, NAN, NAN}},
      {"clash", uint8, {1, 2, 3, 255}}};
  for (const auto& [name, dtype, values] : cases) {
    const DNDarray x = io::load(path, name, {.split = 0});
    EXPECT_EQ(x.dtype(), dtype) << name;
    EXPECT_EQ(x.device(), device());
    EXPECT_TRUE(near(gather(x), values)) << name;
  }
  EXPECT_TRUE(near(io::load_hdf5(path, "packed").local(), Values{1, -99, 3, 4}));
  EXPECT_TRUE(near(gather(io::load_joined({path, path}, {.split = 0}, {.name = "packed"})),
                   Values{10.5, NAN, 11.5, 12, 10.5, NAN, 11.5, 12}));
}

TEST(NetcdfFiles, IntegersStayIntegersUnlessSomeAreMissing) {
  const Scratch scratch;
  const std::string path = write_netcdf_file(scratch);
  EXPECT_EQ(io::load(path, "counts", {.slices = {{0, 3}}}).dtype(), int32);
  EXPECT_TRUE(
      throws<IOError>("ask for a floating dtype", [&] { io::load(path, "counts", {.split = 0}); }));
  EXPECT_TRUE(
      throws<IOError>("missing values", [&] { io::load(path, "packed", {.dtype = int32}); }));
  EXPECT_TRUE(near(io::load(path, "counts", {.dtype = float64}).local(), Values{1, 2, 3, NAN}));
}

TEST(NetcdfFiles, RecordsThatWereNeverWrittenAreMissing) {
  const Scratch scratch;
  const std::string path = write_netcdf_file(scratch);
  EXPECT_TRUE(near(gather(io::load(path, "time", {.split = 0})), Values{10, 20, NAN, NAN}));
  EXPECT_TRUE(near(io::load(path, "long").local(), Values{1, 2, 3, 4}));
  for (const auto split : every_split(2)) {
    const DNDarray x = io::load(path, "short", {.split = split, .dtype = float32});
    EXPECT_EQ(x.shape(), (Shape{4, 2}));
    EXPECT_TRUE(near(x.tolist<double>(), Values{1, 2, 3, 4, 5, 6, NAN, NAN}));
    const DNDarray odd =
        io::load(path, "short", {.split = split, .dtype = float32, .slices = {{.step = -2}}});
    EXPECT_TRUE(near(odd.tolist<double>(), Values{NAN, NAN, 3, 4}));
  }
  EXPECT_TRUE(throws<IOError>("missing values", [&] { io::load(path, "short", {.split = 1}); }));
  EXPECT_EQ(io::load(path, "short", {.slices = {{0, 3}}}).dtype(), int16);
}

TEST(NetcdfFiles, DimensionsAloneDoNotMakeOne) {
  const Scratch scratch;
  const std::string path = scratch / "camera.h5";
  // netCDF would take a saturated pixel for a missing one.
  const DNDarray x(Tensor::full({1}, 65535, {uint16}), Partition({1}), {});
  io::save(x, path, "plain", {.attributes = {{"DIMENSION_LIST", 0}}});
  io::save(x, path, "packed",
           {.mode = io::SaveMode::append,
            .attributes = {{"DIMENSION_LIST", 0}, {"_FillValue", 0}, {"add_offset", 1.0}}});
  EXPECT_TRUE(near(io::load(path, "plain", {.dtype = float32}).local(), Values{65535}));
  EXPECT_TRUE(near(io::load(path, "packed").local(), Values{65536}));
}

TEST(NetcdfFiles, DimensionsAreNotVariables) {
  const Scratch scratch;
  const std::string path = write_netcdf_file(scratch);
  EXPECT_EQ(io::array_names(path),
            (std::vector<std::string>{"packed", "wide", "unsigned", "counts", "unwritten",
                                      "limited", "clash", "time", "short", "long"}));
  EXPECT_TRUE(throws<IOError>("netCDF dimension", [&] { io::load(path, "x"); }));
  EXPECT_EQ(std::get<std::string>(io::load_hdf5_attributes(path, "packed").at("units")), "K");
}

TEST(MatlabFiles, StandInsAreRefused) {
  const Scratch scratch;
  const std::string plain = scratch / "x.h5";
  const DNDarray x(Tensor::zeros({2}, {uint16}), Partition({2}), {});
  io::save(x, plain, "empty", {.attributes = {{"MATLAB_empty", 1}}});
  io::save(x, plain, "text",
           {.mode = io::SaveMode::append, .attributes = {{"MATLAB_class", "char"}}});
  // MATLAB puts 512 bytes of its own first.
  const std::string path = scratch.write("x.mat", std::string(512, ' ') + bytes_of(plain));
  EXPECT_TRUE(throws<IOError>("empty MATLAB array", [&] { io::load(path, "empty"); }));
  EXPECT_TRUE(throws<IOError>("MATLAB text", [&] { io::load(path, "text"); }));
}

}  // namespace
}  // namespace hearth::test
