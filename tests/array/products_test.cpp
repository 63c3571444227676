#include <cmath>
#include <complex>
#include <hearth/core/autocast.hpp>
#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/math_functions.hpp>
#include <hearth/core/products.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <random>

#include "array/matmul.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Products);
HEARTH_DEVICE_SUITE(LocalProducts);
HEARTH_DEVICE_SUITE(ArrayMaths);

/// Multiplies [..., m, k, 1] by [..., 1, k, n] elementwise, and sums over k.
Serial multiplied(Serial a, Serial b) {
  const bool b_is_vector = b.shape.size() == 1;
  if (!b_is_vector) {
    if (a.shape.size() > 1) b.shape.insert_at(b.shape.size() - 2, 1);
    a.shape.push_back(1);
  }
  return reduced(combined(a, b, std::multiplies<>()), b_is_vector ? -1 : -2, false, total);
}

void for_each_pair(const Serial& a, const Serial& b,
                   const std::function<void(const DNDarray&, const DNDarray&)>& check) {
  for_each_layout(
      a, [&](const DNDarray& x) { for_each_layout(b, [&](const DNDarray& y) { check(x, y); }); });
}

TEST_P(Products, MatmulOnEveryPairOfCuts) {
  const std::pair<Shape, Shape> shapes[] = {
      {{9, 4}, {4, 5}},       {{3, 17}, {17, 4}},        {{6}, {6}},          {{5}, {5, 8}},
      {{8, 5}, {5}},          {{2, 11}, {11}},           {{4, 0}, {0, 3}},    {{0, 3}, {3, 2}},
      {{3, 2, 4}, {3, 4, 2}}, {{4, 1, 2, 3}, {5, 3, 2}}, {{1, 1, 3}, {3, 1}}, {{3}, {4, 3, 2}},
      {{0, 2, 3}, {1, 3, 2}}};
  for (const auto& [a_shape, b_shape] : shapes) {
    const Serial a = digits(a_shape, 1);
    const Serial b = digits(b_shape, 2);
    const Serial expected = multiplied(a, b);
    for_each_pair(a, b, [&](const DNDarray& x, const DNDarray& y) {
      EXPECT_TRUE(holds(detail::matmul_in_panels(x, y, 7), expected));
      EXPECT_TRUE(holds(x, a) && holds(y, b));
    });
  }
}

TEST_P(Products, ALongInnerAxisIsStreamedAndAddedUp) {
  const Serial a = digits({400, 390}, 1);
  const Serial b = digits({390, 3}, 2);
  const Serial tall = multiplied(a, b);
  const Serial wide = permuted(tall, {1, 0});
  for (const DType dtype : {float32, float64, complex64}) {
    for (const int split : {0, 1}) {
      const DNDarray x = spread(a, 0, dtype, split);
      const DNDarray y = spread(b, split, float32, 3);
      EXPECT_TRUE(holds(detail::matmul_in_panels(x, y, 400), tall));
      EXPECT_TRUE(holds(
          detail::matmul_in_panels(y.transpose(0, 1), x.transpose(0, 1), 400).resplit(1), wide));
    }
  }
}

TEST_P(Products, MatmulInEveryDtypeAndOnViews) {
  const Serial a = digits({7, 4}, 1);
  const Serial gram = multiplied(permuted(a, {1, 0}), a);
  const Serial pairs = multiplied(a, permuted(a, {1, 0}));
  for (const DType dtype : all_dtypes) {
    const auto stored = [dtype](Serial x) {
      for (double& value : x.values) value = dtype == bool_ ? std::min(value, 1.0) : value;
      return x;
    };
    const DNDarray x = spread(a, 0, dtype, 3);
    const DNDarray summed = matmul(x.transpose(0, 1), x);
    EXPECT_EQ(summed.dtype(), dtype);
    EXPECT_TRUE(holds(summed, stored(gram))) << dtype;
    EXPECT_TRUE(holds(matmul(x, x.transpose(0, 1)), stored(pairs))) << dtype;
    EXPECT_TRUE(holds(matmul(x[{ellipsis, 1}], x), stored(sliced(gram, {1})))) << dtype;
    const DNDarray lengths = vecdot(x, x, 0);
    EXPECT_EQ(lengths.dtype(), dtype);
    EXPECT_TRUE(
        holds(lengths, stored(reduced(combined(a, a, std::multiplies<>()), 0, false, total))))
        << dtype;
  }
  const DNDarray mixed = matmul(spread(a, 0, int8), spread(permuted(a, {1, 0}), 0, float64));
  EXPECT_EQ(mixed.dtype(), float64);
  EXPECT_TRUE(holds(mixed, pairs));
}

TEST_P(Products, TheSplitsAndShapesSettleTheCut) {
  const auto split_of = [](const Shape& a, Split a_split, const Shape& b, Split b_split) {
    return matmul(ones(a, {.split = a_split}), ones(b, {.split = b_split})).split();
  };
  constexpr Split none;
  EXPECT_EQ(split_of({3, 4}, none, {4, 5}, none), none);
  EXPECT_EQ(split_of({3, 4}, 0, {4, 5}, 1), 0);
  EXPECT_EQ(split_of({5, 4}, 1, {4, 3}, 1), 1);
  EXPECT_EQ(split_of({3, 4}, 1, {4, 3}, 0), 0);
  EXPECT_EQ(split_of({3, 4}, none, {4, 5}, 0), 1);
  EXPECT_EQ(split_of({3, 4}, 1, {4}, 0), none);
  EXPECT_EQ(split_of({4}, 0, {4, 5}, 1), 0);
  EXPECT_EQ(split_of({3, 4}, 0, {2, 4, 5}, 0), 1);
  EXPECT_EQ(split_of({1, 3, 4}, 0, {2, 4, 5}, 2), 2);
  const DNDarray uneven = spread(digits({9, 2}, 1), 0, float32, 5);
  EXPECT_EQ(matmul(uneven, ones({2, 3}, {.split = 1})).partition().counts(),
            uneven.partition().counts());
}

TEST_P(Products, SixteenBitSumsAreRoundedOnce) {
  const DNDarray x = spread({{4}, {60000, 60000, -60000, -59968}}, 0, float16);
  EXPECT_EQ(matmul(x, ones({4}, {.dtype = float16})).item<double>(), 32);
  const Autocast autocast(bfloat16);
  const DNDarray y = matmul(spread({{4}, {256, 1, -256, 0}}, 0, float32), ones({4}));
  EXPECT_EQ(y.dtype(), bfloat16);
  EXPECT_EQ(y.item<double>(), 1);
}

TEST_P(Products, NoRankHoldsAWholeOperandAndLittleIsSent) {
  const DNDarray a = ones({64 * ranks(), 32}, {.split = 0});
  const DNDarray b = ones({32, 2048}, {.split = 0});
  reset_peak_memory();
  const auto before = static_cast<Index>(memory_stats().peak);
  const DNDarray wide = detail::matmul_in_panels(a, b, 2048);
  const Index held = static_cast<Index>(memory_stats().peak) - before - wide.local().nbytes();
  EXPECT_LT(held, b.size() * itemsize(float32) / 2);
  EXPECT_TRUE(near(wide.local().flatten()[Slice{.step = 63}], Values(2081, 32)));

  // Only the small result travels, and not the tall operand.
  const DNDarray tall = ones({2048 * ranks(), 32}, {.split = 0});
  const CommunicationStats start = communication_stats();
  EXPECT_TRUE(
      holds(matmul(tall.transpose(0, 1), tall), {{32, 32}, Values(1024, 2048.0 * ranks())}));
  const CommunicationStats sent = communication_stats() - start;
  EXPECT_LT(sent.intranode_bytes + sent.internode_bytes, tall.local().nbytes() / 4);
}

TEST_P(Products, StayOnTheirGroup) {
  const Communicator half = Communicator().split(rank() % 2);
  const DNDarray x = ones({5, 5}, {.split = 1, .comm = half});
  for (const DNDarray& y : {matmul(x, x), matmul(x, x.transpose(0, 1)), tensordot(x, x, 1)}) {
    EXPECT_EQ(y.comm(), half);
    EXPECT_TRUE(holds(y, {{5, 5}, Values(25, 5)}));
  }
  if (ranks() > 1) {
    EXPECT_TRUE(
        throws<ValueError>("matmul: the arrays are on different", [&] { matmul(x, ones({5})); }));
  }
}

TEST_P(Products, Tensordot) {
  const Serial a = digits({3, 4, 2, 5}, 1);
  const Serial b = digits({2, 2, 4}, 2);
  const Serial left{{15, 8}, permuted(a, {0, 3, 2, 1}).values};
  const Serial right{{8, 2}, permuted(b, {0, 2, 1}).values};
  const Serial expected{{3, 5, 2}, multiplied(left, right).values};
  for_each_pair(a, b, [&](const DNDarray& x, const DNDarray& y) {
    const DNDarray result = tensordot(x, y, {2, 1}, {0, -1});
    EXPECT_TRUE(holds(result, expected));
    if (x.split() == 3) {
      EXPECT_EQ(result.partition(), x.partition().same_cut(expected.shape, 1));
    }
  });
  const Serial c = digits({3, 2}, 3);
  const Serial flat{{6}, c.values};
  const Serial crossed = combined({{3, 2, 1, 1}, c.values}, c, std::multiplies<>());
  for_each_pair(c, c, [&](const DNDarray& x, const DNDarray& y) {
    EXPECT_TRUE(holds(tensordot(x, y), multiplied(flat, flat)));
    EXPECT_TRUE(holds(tensordot(x, y, 0), crossed));
  });
  const Serial none = digits({2, 0, 3}, 1);
  for_each_layout(none, [&](const DNDarray& x) {
    EXPECT_TRUE(holds(tensordot(x, x, {1, 0}, {1, 0}), {{3, 3}, Values(9, 0)}));
    EXPECT_TRUE(holds(tensordot(x, x, {2}, {2}), {{2, 0, 2, 0}, {}}));
  });
}

TEST_P(Products, VecdotAndOuter) {
  const Serial a = digits({5, 1, 3}, 1);
  const Serial b = digits({1, 3}, 2);
  for_each_pair(a, b, [&](const DNDarray& x, const DNDarray& y) {
    EXPECT_TRUE(
        holds(vecdot(x, y), reduced(combined(a, b, std::multiplies<>()), -1, false, total)));
  });
  const Serial u = digits({5}, 3);
  const Serial v = digits({4}, 4);
  for_each_pair(u, v, [&](const DNDarray& x, const DNDarray& y) {
    EXPECT_TRUE(holds(outer(x, y), combined({{5, 1}, u.values}, v, std::multiplies<>())));
  });
  using Z = std::complex<double>;
  const DNDarray z = full({3}, Z(1, 2), {.split = 0});
  EXPECT_EQ(vecdot(z, z * Z(0, 1)).item<Z>(), Z(0, 15));
  EXPECT_EQ(matmul(z, z).item<Z>(), Z(-9, 12));
}

TEST_P(Products, BadOperandsThrowOnAllRanks) {
  const DNDarray x = ones({2, 3}, {.split = 0});
  const DNDarray huge = empty({Index{1} << 30, 0}, {.split = 0});
  EXPECT_TRUE(
      throws<ValueError>("matmul: inner sizes differ: (2, 3) and (2, 3)", [&] { matmul(x, x); }));
  EXPECT_TRUE(throws<ValueError>("matmul: both need an axis", [&] { matmul(x, ones({})); }));
  EXPECT_TRUE(throws<ValueError>("matmul: shapes (2,) and (3,)", [] {
    matmul(ones({2, 1, 1}), ones({3, 1, 1}));
  }));
  EXPECT_TRUE(throws<ValueError>("matmul", [&] { matmul(huge, huge.transpose(0, 1)); }));
  EXPECT_TRUE(
      throws<TypeError>("uint64", [&] { matmul(x.astype(uint64), ones({3}, {.dtype = int8})); }));
  EXPECT_TRUE(
      throws<ValueError>("tensordot: axes (1,) of shape (2, 3)", [&] { tensordot(x, x, 1); }));
  EXPECT_TRUE(throws<ValueError>("tensordot: cannot sum over 3", [&] { tensordot(x, x, 3); }));
  EXPECT_TRUE(throws<Error>("tensordot", [&] { tensordot(x, x, {0, -2}, {0, 0}); }));
  EXPECT_TRUE(throws<ValueError>("vecdot: shapes (2, 3) and (1,)", [&] { vecdot(x, ones({1})); }));
  EXPECT_TRUE(throws<IndexError>("vecdot", [&] { vecdot(x, ones({3}), -2); }));
  EXPECT_TRUE(throws<IndexError>("ambiguous", [&] { vecdot(x, ones({2}), 0); }));
  EXPECT_TRUE(throws<ValueError>("outer: expected two vectors", [&] { outer(x, x); }));
}

/// Against sums that wrap in 64 bits, of which a narrower dtype keeps the lowest.
void check_wrapping(DType dtype, Index m, Index k, Index n,
                    const std::function<std::uint64_t()>& next) {
  std::vector<std::uint64_t> a(2 * m * k);
  std::vector<std::uint64_t> b(2 * k * n);
  std::generate(a.begin(), a.end(), next);
  std::generate(b.begin(), b.end(), next);
  std::vector<std::uint64_t> expected(2 * m * n);
  for (Index i = 0; i < 2 * m * n; ++i) {
    for (Index p = 0; p < k; ++p)
      expected[i] += a[i / n * k + p] * b[(i / (m * n) * k + p) * n + i % n];
  }
  const auto tensor = [dtype](const auto& values, const Shape& shape) {
    return Tensor::from_vector(values, shape, {dtype});
  };
  EXPECT_TRUE(
      array_equal(matmul(tensor(a, {2, m, k}), tensor(b, {2, k, n})), tensor(expected, {2, m, n})))
      << dtype << Shape{m, k, n};
}

TEST_P(LocalProducts, IntegersAreExactInAllTheirBits) {
  std::mt19937_64 random(1);
  for (const DType dtype : all_dtypes) {
    if (!is_integer(dtype)) continue;
    check_wrapping(dtype, 3, 37, 5, [&] { return random(); });
    check_wrapping(dtype, 2, 512, 2, [&] { return iinfo(dtype).max - random() % 2; });
    check_wrapping(dtype, 2, 1, 2, [&] { return iinfo(dtype).min; });
    check_wrapping(dtype, 2, 3, 2, [] { return 0; });
  }
  check_wrapping(int64, 3, 9, 3, [&] { return random() % (1ULL << 30) - (1ULL << 29); });
  check_wrapping(int64, 1, 600'000, 1, [&] { return random(); });
}

TEST_P(ArrayMaths, FuseIntoKeepsTheCutOfItsTarget) {
  const Serial x{{3}, {2, 4, 9}};
  const Serial expected{{3}, {std::exp(2), std::exp(4), std::exp(9)}};
  for_each_pair(x, x, [&](const DNDarray& source, const DNDarray& model) {
    const DNDarray out = astype(model, float64);
    fuse_into(
        out, [](auto v) { return exp(v); }, source);
    EXPECT_TRUE(holds(out, expected, 1e-15));
    EXPECT_EQ(out.partition(), model.partition());
    EXPECT_TRUE(holds(model, x));
  });
  const DNDarray table = zeros({4, 3}, {.split = 0, .dtype = int32});
  fuse_into(
      table[2], [](auto v) { return clip(v, 3, 5); }, spread(x, 0, int32));
  table <<= 1;
  EXPECT_TRUE(holds(table, {{4, 3}, {0, 0, 0, 0, 0, 0, 6, 8, 10, 0, 0, 0}}));
  EXPECT_TRUE(throws<ValueError>("fuse_into", [&] {
    fuse_into(
        table[0], [](auto v) { return v; }, table);
  }));
}

TEST_P(ArrayMaths, ComposedFunctionsAlignTheirOperands) {
  const Serial a = digits({4, 3}, 1);
  const Serial b = digits({3}, 2);
  for_each_pair(a, b, [&](const DNDarray& x, const DNDarray& y) {
    EXPECT_TRUE(holds(clip(x, y, 3), combined(a, b, [](double v, double low) {
                        return std::min(std::max(v, low), 3.0);
                      })));
    EXPECT_TRUE(holds(isclose(modf(x + 0.5).second, y), combined(a, b, std::equal_to<>())));
  });
}

TEST_P(ArrayMaths, AstypeCopiesUnlessToldNotTo) {
  const DNDarray x = zeros({5}, {.split = 0});
  astype(x, float32) += 1;
  astype(x, float32, {.copy = false}) += 2;
  astype(x, int8, {.copy = false}) += 4;
  EXPECT_TRUE(holds(x, {{5}, Values(5, 2)}));
  const DNDarray moved = astype(x, int8, {.device = cpu});
  EXPECT_EQ(moved.device(), cpu);
  EXPECT_EQ(result_type(moved, 1), int8);
}

}  // namespace
}  // namespace hearth::test
