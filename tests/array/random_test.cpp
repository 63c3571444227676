#include <algorithm>
#include <array>
#include <cmath>
#include <hearth/core/random.hpp>

#include "random/streams.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Random);

using Words = std::array<std::uint32_t, 4>;

/// The whole of Philox4x32-10, as its paper defines it. The library only ever sets half of the
/// counter, so the published vectors check this, and this checks the library.
Words reference_philox(Words x, std::array<std::uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round, key[0] += 0x9E3779B9, key[1] += 0xBB67AE85) {
    const std::uint64_t p = std::uint64_t{0xD2511F53} * x[0];
    const std::uint64_t q = std::uint64_t{0xCD9E8D57} * x[2];
    x = {static_cast<std::uint32_t>(q >> 32U) ^ x[1] ^ key[0], static_cast<std::uint32_t>(q),
         static_cast<std::uint32_t>(p >> 32U) ^ x[3] ^ key[1], static_cast<std::uint32_t>(p)};
  }
  return x;
}

std::uint64_t reference_bits(std::uint64_t key, std::uint64_t counter) {
  const auto low = [](std::uint64_t x) { return static_cast<std::uint32_t>(x); };
  const Words x =
      reference_philox({low(counter), low(counter >> 32U), 0, 0}, {low(key), low(key >> 32U)});
  return std::uint64_t{x[1]} << 32U | x[0];
}

/// The largest gap between the sample's distribution function and `cdf`, in units in which a true
/// sample exceeds 2 once in 1500 (Kolmogorov and Smirnov).
double distance(Values sample, const std::function<double(double)>& cdf) {
  std::sort(sample.begin(), sample.end());
  const auto count = static_cast<double>(sample.size());
  double gap = 0;
  double seen = 0;
  for (const double x : sample) gap = std::max(gap, std::abs(cdf(x) - ++seen / count));
  return gap * std::sqrt(count);
}

TEST_P(Random, IsPhiloxCountedByGlobalPosition) {
  // The known-answer vectors of Random123.
  EXPECT_EQ(reference_philox({}, {}), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(reference_philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(
      reference_philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
      (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));

  const random::State state{.seed = 0xfedcba9876543210, .shared_position = 0xfffffff0};
  Serial expected{{9, 5}, {}};
  for (Index i = 0; i < 45; ++i) {
    const std::uint64_t bits = reference_bits(state.seed, state.shared_position + i);
    expected.values.push_back(static_cast<double>(bits >> 11U) * 0x1p-53);
  }
  for (const Split split : splits_of(expected.shape)) {
    random::set_state(state);
    EXPECT_TRUE(holds(random::rand(expected.shape, {.split = split, .dtype = float64}), expected));
    EXPECT_EQ(random::get_state().shared_position, state.shared_position + 45);
  }
}

TEST_P(Random, ASeedGivesTheSameBitsOnEveryCut) {
  const Shape shape{37, 11};
  const auto draws = [&](const Shape& given, ArrayOptions options) {
    random::seed(5);
    std::vector<Values> results;
    for (const DType dtype : {float16, float32, float64}) {
      options.dtype = dtype;
      results.push_back(random::uniform(-2, 3, given, options).tolist<double>());
      results.push_back(random::normal(1, 2, given, options).tolist<double>());
    }
    options.dtype = int16;
    results.push_back(random::randint(-7, 900, given, options).tolist<double>());
    return results;
  };
  const auto alone = draws(shape, {.comm = Communicator::self()});
  for (const Split split : splits_of(shape)) EXPECT_TRUE(draws(shape, {.split = split}) == alone);
  EXPECT_TRUE(draws(spread(counting(shape), 1, int32, 9).lshape(), {.is_split = 1}) == alone);
}

TEST_P(Random, FollowsItsDistributions) {
  random::seed(1);
  for (const DType dtype : {float32, float64}) {
    const ArrayOptions options{.split = 0, .dtype = dtype};
    EXPECT_LT(distance(random::uniform(-1, 3, {20000}, options).tolist<double>(),
                       [](double x) { return (x + 1) / 4; }),
              2);
    EXPECT_LT(distance(random::normal(3, 2, {20000}, options).tolist<double>(),
                       [](double x) { return std::erfc((3 - x) / std::sqrt(8.0)) / 2; }),
              2);
    const DNDarray z = random::randn({20000}, options);
    EXPECT_NEAR(mean(z[Slice{1}] * z[Slice{.stop = -1}]).item<double>(), 0, 0.03);
  }
}

TEST_P(Random, UniformNeverReachesItsUpperBound) {
  random::seed(2);
  for (const auto& [dtype, spacing] :
       {std::pair{bfloat16, 0x1p-7}, {float16, 0x1p-10}, {float32, 0x1p-23}, {float64, 0x1p-52}}) {
    const ArrayOptions options{.split = 0, .dtype = dtype};
    EXPECT_LT(max(random::rand({20000}, options)).item<double>(), 1);
    // So few values lie in these ranges that many draws would round to the bound.
    for (const double low : {1.0, -1.5}) {
      const DNDarray coarse = random::uniform(low, low + 4 * spacing, {200}, options);
      EXPECT_EQ(max(coarse).item<double>(), low + 3 * spacing);
      EXPECT_EQ(min(coarse).item<double>(), low);
    }
  }
}

TEST_P(Random, IntegersScaleExactlyWithoutBias) {
  __extension__ using Wide = unsigned __int128;
  const Index huge = Index{3} << 61;  // A plain remainder would favour a third of this range.
  for (const auto& [low, high] : {std::pair<Index, Index>{-3, 4}, {0, huge}, {-huge, huge + 1}}) {
    const std::uint64_t range = static_cast<std::uint64_t>(high) - low;
    std::vector<Index> expected;
    for (std::uint64_t i = 0; i < 200; ++i) {
      const Wide fine = range >> 32U != 0 ? Wide{reference_bits(3, i + (1ULL << 62U))} * range : 0;
      const Wide scaled = Wide{reference_bits(3, i)} * range + (fine >> 64U);
      expected.push_back(static_cast<Index>(static_cast<std::uint64_t>(scaled >> 64U) + low));
    }
    random::seed(3);
    EXPECT_EQ(random::randint(low, high, {200}, {.split = 0}).tolist<Index>(), expected);
  }
  const DNDarray bytes = random::randint(0, 256, {9000}, {.split = 0, .dtype = uint8});
  EXPECT_EQ(min(bytes).item<int>(), 0);
  EXPECT_EQ(max(bytes).item<int>(), 255);
}

TEST_P(Random, FillsParametersInRowOrder) {
  random::seed(4);
  const Tensor uniform = random::uniform(-1, 1, {3, 4}).larray();
  const Tensor normal = random::normal(0, 2, {3, 4}).larray();
  random::seed(4);
  const Tensor parameter = Tensor::empty({4, 3}).transpose(0, 1).requires_grad_();
  EXPECT_TRUE(near(random::uniform_(parameter, -1, 1), uniform));
  EXPECT_TRUE(near(random::normal_(parameter, 0, 2), normal));
  EXPECT_TRUE(parameter.is_leaf() && parameter.requires_grad());
}

TEST_P(Random, RanksThatDriftedApartStillMakeOneArray) {
  random::seed(10 + rank());
  if (rank() == ranks() - 1) random::rand({6}, {.comm = Communicator::self()});
  const DNDarray replicated = random::rand({5});
  random::set_state({.seed = 10, .shared_position = 6});
  EXPECT_TRUE(near(replicated.larray(), random::uniform_(Tensor::empty({5}))));
}

TEST(RandomStreams, LocalOnesDifferByRankAndLeaveTheSharedOneAlone) {
  random::seed(6);
  const detail::Draw first = detail::reserve_local(10);
  const random::State saved = random::get_state();
  EXPECT_TRUE(saved == (random::State{6, 0, 10}));
  EXPECT_EQ(detail::reserve_local(1).positions({1}).origin, 10);
  random::set_state(saved);
  EXPECT_EQ(detail::reserve_local(1).positions({1}).origin, 10);
  EXPECT_NE(first.key, detail::reserve_shared(1).key);
  const auto keys = array({first.key}, {.is_split = 0}).tolist<std::uint64_t>();
  EXPECT_EQ(std::count(keys.begin(), keys.end(), first.key), 1);
}

TEST(RandomStreams, BadArgumentsDrawNothing) {
  random::seed(7);
  EXPECT_TRUE(throws<TypeError>("int32", [] { random::rand({2}, {.dtype = int32}); }));
  EXPECT_TRUE(throws<TypeError>("float32", [] { random::randint(0, 2, {2}, {.dtype = float32}); }));
  EXPECT_TRUE(throws<ValueError>("low < high", [] { random::randint(3, 3, {2}); }));
  EXPECT_TRUE(throws<ValueError>("128", [] { random::randint(0, 129, {2}, {.dtype = int8}); }));
  EXPECT_TRUE(throws<ValueError>("low <= high", [] { random::uniform(1, 0, {2}); }));
  EXPECT_TRUE(throws<ValueError>("finite", [] { random::uniform(0, NAN, {2}); }));
  EXPECT_TRUE(throws<ValueError>("-1", [] { random::normal(0, -1, {2}); }));
  EXPECT_TRUE(throws<ValueError>("-1", [] { random::set_state({.shared_position = -1}); }));
  EXPECT_TRUE(random::get_state() == random::State{.seed = 7});
}

}  // namespace
}  // namespace hearth::test
