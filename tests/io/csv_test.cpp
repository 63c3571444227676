// CSV across ranks: cuts, exact values, and saving.

#include <fmt/core.h>

#include <hearth/core/creation.hpp>
#include <random>

#include "io/csv_testing.hpp"
#include "support/memory.hpp"
#include "support/serial.hpp"
#include "support/threads.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Csv);

DNDarray spread(const Tensor& whole, std::optional<int> split) {
  return DNDarray(whole, Partition(whole.shape()), {}).resplit(split);
}

TEST_P(Csv, EachRowComesOnceWhereverTheBytesAreCut) {
  const Scratch scratch;
  const Values expected{1, 2, 30, 4000, 5, 6, 7.125, 8, 9, 100000, 11, 12, 13, 14};
  for (const char* end : {"\n", "\r\n"}) {
    // Padding the first row moves every rank's boundary over all bytes of a row and its end.
    for (int padding = 0; padding < 20; ++padding) {
      const std::string path = scratch.write(
          "a.csv", fmt::format("1,{1}2{0}30,4000{0}5,6{0}7.125,8{0}9,100000{0}11,12{0}13,14{0}",
                               end, std::string(padding, ' ')));
      const std::optional<int> split = every_split(2)[padding % 3];
      const DNDarray x = io::load_csv(path, {.split = split});
      EXPECT_EQ(x.partition(), Partition({7, 2}, split, x.comm().size()));
      EXPECT_EQ(x.device(), device());
      EXPECT_TRUE(near(x.tolist<double>(), expected)) << padding;
    }
  }
}

TEST_P(Csv, SlicesSelectPartOfTheTable) {
  const Scratch scratch;
  const std::string path = scratch.write("a.csv", "a,b\n1,2\n3,4\n5,6\n7,8\n");
  for (const auto split : every_split(2)) {
    const DNDarray x = io::load_csv(path, {.split = split, .slices = {{.step = -2}, {1}}});
    EXPECT_EQ(x.partition(), Partition({2, 1}, split, x.comm().size()));
    EXPECT_EQ(x.tolist<Index>(), (std::vector<Index>{8, 4}));
  }
}

TEST(CsvCuts, QuotedLinesThatLookLikeRowsCrossRanksThreadsAndBuffers) {
  std::mt19937 random(1);
  std::string text = "n,note,m\r\n";
  Values expected;
  for (int row = 0; row < 4000; ++row) {
    std::string note = row % 7 == 0 ? "5\" nail" : "\"";
    const unsigned lines = row == 2001 ? 30000 : random() % 5;
    for (unsigned i = 0; row % 7 != 0 && i < lines; ++i) note += i % 2 ? "9,\"\",9\n" : "8,x,8\r\n";
    text += fmt::format("{},{}{},{}\r\n{}", row, note, row % 7 == 0 ? "" : "\"", -row,
                        row % 100 == 0 ? ",,\r\n" : "");
    expected.insert(expected.end(), {double(row), double(-row)});
  }
  const ScopedThreads threads(3);
  EXPECT_TRUE(loads_as(text, 2, expected, {.columns = {"n", "m"}}));
  const Index line = std::ranges::count(text, '\n') + 2;
  EXPECT_TRUE(is_refused(text + "1,\"a\nb\",two\r\n1,,three\r\n",
                         fmt::format(R"(line {}, column 3 ("m"): "two" is no number)", line),
                         {.columns = {"n", "m"}}));
}

TEST(CsvCuts, NoRankHoldsTheWholeTable) {
  const Scratch scratch;
  const DNDarray x = ones({20000, 14}, {.split = 0, .dtype = int64, .device = cpu});
  io::save_csv(x, scratch / "a.csv");
  for (const int split : {0, 1}) {
    const PeakMemory peak(cpu);
    const DNDarray y = io::load_csv(scratch / "a.csv", {.split = split, .device = cpu});
    EXPECT_LT(peak.growth(), 3 * x.local().nbytes());
  }
}

TEST(CsvNumbers, IntegersStayExact) {
  const Scratch scratch;
  const auto load = [&](const std::string& text, std::optional<DType> dtype = std::nullopt) {
    return io::load_csv(scratch.write("a.csv", text), {.split = 0, .dtype = dtype});
  };
  const DNDarray wide = load("9007199254740993\n-9223372036854775808\n9223372036854775807\n");
  EXPECT_EQ(wide.dtype(), int64);
  EXPECT_EQ(wide.tolist<Index>(), (std::vector<Index>{9007199254740993, INT64_MIN, INT64_MAX}));
  EXPECT_EQ(load("1\n18446744073709551615\n").tolist<std::uint64_t>()[1], UINT64_MAX);
  EXPECT_EQ(load("1\n2\n3\n4\n5.0\n").dtype(), float64);
  EXPECT_EQ(load("9.007199254740993e15\n1.0\n", int64).tolist<Index>()[0], 9007199254740993);
  EXPECT_EQ(load("9007199254740992\n0.5\n").tolist<double>()[0], 0x1p53);
  EXPECT_EQ(load("1\n2\n", complex64).dtype(), complex64);

  EXPECT_TRUE(
      is_refused("0.5\n9007199254740993\n", "line 2, column 1: \"9007199254740993\" would be"));
  EXPECT_TRUE(is_refused("1\n2.5\n", "\"2.5\" is no integer", {}, int32));
  EXPECT_TRUE(is_refused("255\n256\n", "\"256\" is a value, which uint8 cannot hold", {}, uint8));
  EXPECT_TRUE(is_refused("1\n1e39\n", "float32 cannot hold", {}, float32));
  EXPECT_TRUE(is_refused("1\n70000\n", "float16 cannot hold", {}, float16));
}

/// Each cell stands twice in its row, since the last column is parsed apart from the others.
void expect_as_c_library(const std::vector<std::string>& cells) {
  std::string text;
  std::vector<float> floats;
  std::vector<double> doubles;
  for (const std::string& cell : cells) {
    text += fmt::format("{0};{0}\n", cell);
    floats.insert(floats.end(), 2, std::strtof(cell.c_str(), nullptr));
    doubles.insert(doubles.end(), 2, std::strtod(cell.c_str(), nullptr));
  }
  const Scratch scratch;
  for (const char mark : {'.', ','}) {
    std::ranges::replace(text, '.', mark);
    const std::string path = scratch.write("a.csv", text);
    EXPECT_TRUE(io::load_csv(path, {.dtype = float32}, {.separator = ';'}).tolist<float>() ==
                floats);
    EXPECT_TRUE(io::load_csv(path, {}, {.separator = ';'}).tolist<double>() == doubles);
  }
}

TEST(CsvNumbers, FloatsAreThoseOfTheCLibrary) {
  // The first lies so near the middle of two floats that rounding through a double goes wrong.
  std::vector<std::string> cells{"1.00000005960464478",
                                 "16777217.0",
                                 "9007199254740993.0",
                                 "1e23",
                                 "1.4e-45",
                                 "4.9e-324",
                                 "1e-999",
                                 "-0.0",
                                 "0.1" + std::string(400, '0')};
  std::mt19937_64 random(2);
  for (int i = 0; i < 20000; ++i) {
    const auto low =
        static_cast<float>(std::ldexp(double(random() >> 11U), int(random() % 140) - 130));
    const double middle = (double(low) + std::nextafter(low, INFINITY)) / 2;
    const int digits = int(random() % 22);
    cells.push_back(i % 2 ? fmt::format("{:.{}e}", -middle, digits)
                          : fmt::format("{:.{}f}", middle, digits + 1));
  }
  expect_as_c_library(cells);
}

TEST(CsvNumbers, EveryLengthAndPlaceOfTheMark) {
  std::mt19937_64 random(4);
  std::vector<std::string> cells{"0.0", "-0.0", "16777217.0", "1.0000000596046"};
  for (int count = 1; count <= 17; ++count) {
    for (int repeat = 0; repeat < 20; ++repeat) {
      std::string digits(count, '9');
      for (char& digit : digits) digit = repeat < 2 ? '9' : char('0' + random() % 10);
      const std::string sign = repeat % 2 ? "-" : "";
      for (int point = 0; point <= count; ++point) {
        cells.push_back(sign + std::string(digits).insert(point, "."));
      }
      if (count <= 15) cells.push_back(sign + digits);
    }
  }
  expect_as_c_library(cells);
}

TEST(CsvNumbers, IntegersOfEveryLengthInARow) {
  std::string text;
  std::vector<Index> expected;
  for (Index value = 987'654'321'098'765'432; value != 0; value /= 10) {
    text += fmt::format("{0},-{0},0\n", value);
    expected.insert(expected.end(), {value, -value, 0});
  }
  const Scratch scratch;
  EXPECT_EQ(io::load_csv(scratch.write("a.csv", text)).tolist<Index>(), expected);
}

TEST(CsvNumbers, NearMissesWithinARowAreRefused) {
  const auto between = [](const std::string& cell) { return "0,1.0,0\n0," + cell + ",0\n"; };
  for (const char* cell : {"1.2.3", "1-2", "--1", "1-", "-.", "1/2", "1:2", "1\xB5"}) {
    EXPECT_TRUE(is_refused(between(cell), "line 2, column 2", {.header = false})) << cell;
  }
  EXPECT_TRUE(is_refused(between("2.5"), "\"2.5\" is no integer", {}, int32));
  EXPECT_TRUE(is_refused(between("256"), "uint8 cannot hold", {}, uint8));
  EXPECT_TRUE(is_refused(between("-1"), "uint64 cannot hold", {}, uint64));
  EXPECT_TRUE(is_refused(between("70000"), "float16 cannot hold", {}, float16));
}

TEST_P(Csv, EveryValueSurvivesASave) {
  const Scratch scratch;
  std::mt19937_64 random(3);
  std::vector<std::uint64_t> bits(300);
  for (std::uint64_t& word : bits) word = random();
  int turn = 0;
  for (const DType dtype : all_dtypes) {
    if (is_complex(dtype)) continue;
    const Tensor raw = Tensor::from_memory(bits.data(), {100, 3}, dtype == bool_ ? uint8 : dtype);
    const Tensor whole = raw.astype(dtype).to(device());
    const io::CsvOptions csv{.decimal = turn % 2 == 0 ? '.' : ','};
    io::save_csv(spread(whole, every_split(2)[turn++ % 3]), scratch / "a.csv", csv);
    const DNDarray loaded = io::load_csv(scratch / "a.csv", {.dtype = dtype});
    EXPECT_TRUE(near(loaded.local(), whole)) << dtype;
    if (is_integer(dtype)) {
      EXPECT_EQ(loaded.tolist<std::uint64_t>(), whole.tolist<std::uint64_t>());
    }
  }
}

TEST_P(Csv, SavedText) {
  const Scratch scratch;
  const std::string path = scratch / "a.csv";
  const auto saved = [&](const DNDarray& x, const io::CsvOptions& csv = {}) {
    io::save_csv(x, path, csv);
    return bytes_of(path);
  };
  const Tensor x =
      Tensor::from_vector<float>({0.1F, 2, NAN, -INFINITY, 1.125F, 1e30F}, Shape{3, 2});
  EXPECT_EQ(saved(spread(x, 1), {.columns = {"a", "b c"}}),
            "a,\"b c\"\n0.1,2.0\nnan,-inf\n1.125,1e+30\n");
  EXPECT_EQ(saved(spread(x, 0).transpose(0, 1), {.decimal = ','}),
            "0,1;nan;1,1250\n2,0;-inf;1e+30\n");
  EXPECT_EQ(saved(spread(Tensor::arange(9), 0)[Slice{7}]), "7\n8\n");
  EXPECT_EQ(saved(spread(Tensor::full({}, true), std::nullopt)), "1\n");
  EXPECT_EQ(saved(zeros({0, 1}, {.split = 0}), {.columns = {"a"}}), "a\n");
}

TEST(CsvSave, LargeArraysGoInTurns) {
  const Scratch scratch;
  const Index rows = (Index{1} << 18) * Communicator().size() + 5;
  const DNDarray x = arange(2 * rows, {.split = 0}).reshape({rows, 2});
  io::save_csv(x, scratch / "a.csv");
  EXPECT_TRUE(near(io::load_csv(scratch / "a.csv", {.split = 0}).local(), x.balance().local()));
}

TEST(CsvSave, NamesStayText) {
  const Scratch scratch;
  const std::vector<std::string> names{"=1+1", "-x", "@a", "'=b", "a;=c", "say \"hi\"\n", "größe"};
  io::save_csv(ones({1, 7}, {.dtype = int8}), scratch / "a.csv", {.columns = names});
  EXPECT_EQ(
      bytes_of(scratch / "a.csv"),
      "\"'=1+1\",\"'-x\",\"'@a\",\"''=b\",\"a;=c\",\"say \"\"hi\"\"\n\",größe\n1,1,1,1,1,1,1\n");
  EXPECT_EQ(io::load_csv_header(scratch / "a.csv"), names);
}

TEST(CsvSave, ARefusalLeavesTheOldFile) {
  const Scratch scratch;
  const std::string path = scratch.write("a.csv", "old");
  EXPECT_TRUE(throws<ValueError>("reshape", [&] { io::save_csv(ones({1, 1, 1}), path); }));
  EXPECT_TRUE(
      throws<TypeError>("complex", [&] { io::save_csv(ones({1}, {.dtype = complex64}), path); }));
  EXPECT_TRUE(throws<ValueError>("1 names", [&] {
    io::save_csv(ones({1, 2}), path, {.columns = {"a"}});
  }));
  EXPECT_TRUE(
      throws<IOError>("cannot create", [&] { io::save_csv(ones({1}), scratch / "no/a.csv"); }));
  if (const Communicator comm; comm.size() > 1) {
    const io::CsvOptions own{.separator = comm.rank() == 1 ? ';' : ','};
    EXPECT_TRUE(throws<IOError>("other arguments", [&] { io::save_csv(ones({1}), path, own); }));
  }
  EXPECT_EQ(bytes_of(path), "old");
  EXPECT_EQ(scratch.file_count(), 1);
}

TEST(LocalCsv, AnEndlessRowIsRefused) {
  const Scratch scratch;
  const std::string path = scratch.write("a.csv", std::string(5000, '1'));
  std::filesystem::resize_file(path, std::uintmax_t{1} << 32U);
  EXPECT_TRUE(throws<IOError>("limit of 64 MiB", [&] { io::load_csv(path); }));
}

}  // namespace
}  // namespace hearth::test
