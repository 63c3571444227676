#include <complex>
#include <hearth/core/constants.hpp>
#include <hearth/core/signal.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "support/memory.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Convolutions);

constexpr auto same = ConvolveMode::same;
constexpr auto valid = ConvolveMode::valid;

/// Of two matrices: every product is added to its place, and the mode then cuts a part out.
Serial convolved2d(const Serial& a, const Serial& b, ConvolveMode mode) {
  const Shape shape{a.shape[0] + b.shape[0] - 1, a.shape[1] + b.shape[1] - 1};
  Serial whole{shape, Values(size_of(shape))};
  const auto places = [&](const Shape& operand) {
    std::vector<Index> found(size_of(operand));
    for (Index i = 0; i < std::ssize(found); ++i)
      found[i] = i / operand[1] * shape[1] + i % operand[1];
    return found;
  };
  const std::vector<Index> shifts = places(b.shape);
  auto value = a.values.begin();
  for (const Index place : places(a.shape)) {
    for (std::size_t k = 0; k < shifts.size(); ++k)
      whole.values[place + shifts[k]] += *value * b.values[k];
    ++value;
  }
  if (mode == ConvolveMode::full) return whole;
  Indexers key;
  for (const int axis : {0, 1}) {
    const auto [shorter, longer] = std::minmax(a.shape[axis], b.shape[axis]);
    const Index spare = (shape[axis] - a.shape[axis]) / 2;
    key.emplace_back(mode == same ? Slice{spare, spare + a.shape[axis]}
                                  : Slice{shorter - 1, longer});
  }
  return sliced(whole, key);
}

Serial convolved(const Serial& a, const Serial& b, ConvolveMode mode) {
  if (b.shape[0] > a.shape[0]) return convolved(b, a, mode);
  return sliced(convolved2d(sliced(a, {newaxis}), sliced(b, {newaxis}), mode), {0});
}

constexpr ConvolveMode modes[] = {ConvolveMode::full, same, valid};

TEST_P(Convolutions, VectorsMatchASerialLoopOnEveryLayout) {
  for (const auto& [n, m] : {std::pair{9, 3}, {4, 11}, {1, 1}, {6, 6}, {90, 41}}) {
    const Serial first = digits({n}, 1);
    const Serial second = digits({m}, 2);
    for_each_layout(first, [&](const DNDarray& a) {
      for (const DNDarray& b : {spread(second, {}), spread(second, 0, int8, 3)}) {
        for (const ConvolveMode mode : modes) {
          const DNDarray y = convolve(a, b, {mode});
          EXPECT_TRUE(holds(y, convolved(first, second, mode)));
          EXPECT_EQ(y.split().has_value(), a.split() || b.split());
        }
      }
      EXPECT_TRUE(holds(a, first));
    });
  }
}

TEST_P(Convolutions, MatricesMatchASerialLoopOnEveryLayout) {
  const std::pair<Shape, Shape> cases[] = {
      {{7, 6}, {3, 4}}, {{2, 3}, {5, 4}}, {{9, 2}, {2, 7}}, {{4, 45}, {3, 12}}};
  for (const auto& shapes : cases) {
    const Serial first = digits(shapes.first, 3);
    const Serial second = digits(shapes.second, 4);
    unsigned turn = 0;
    for_each_layout(first, [&](const DNDarray& a) {
      for (const ConvolveMode mode : modes) {
        const DNDarray b =
            spread(second, splits_of(second.shape)[(turn + turn / 3) % 3], float32, turn);
        ++turn;
        if (mode == valid && a.shape(0) == 9) {
          EXPECT_TRUE(throws<ValueError>("(9, 2) and (2, 7)", [&] { convolve2d(a, b, {mode}); }));
        } else {
          EXPECT_TRUE(holds(convolve2d(a, b, {mode}), convolved2d(first, second, mode)));
        }
      }
    });
  }
}

TEST_P(Convolutions, EvenKernelsAreCentredAsNumPyAndSciPyDo) {
  EXPECT_TRUE(holds(convolve(array({1, 2}), array({1, 2, 3, 4}), {same}), {{4}, {1, 4, 7, 10}}));
  const DNDarray a = spread(counting({2, 3}), 1);
  const DNDarray b = spread(counting({4, 2}), 0);
  EXPECT_TRUE(holds(convolve2d(a, b, {same}), {{2, 3}, {0, 5, 11, 6, 21, 35}}));
  EXPECT_TRUE(holds(convolve2d(b, a, {same}), {{4, 2}, {0, 1, 5, 11, 21, 35, 37, 59}}));
}

TEST_P(Convolutions, LeadingAxesBroadcast) {
  const Serial signals = digits({3, 40}, 5);
  for (const Shape& shape : {Shape{12}, Shape{50}, Shape{2, 1, 12}}) {
    const Serial kernels = digits(shape, 6);
    const Index count = shape.size() == 1 ? 1 : 2;
    Serial expected{{3, 39 + shape.back()}, {}};
    if (count > 1) expected.shape.insert_at(0, count);
    for (Index line = 0; line < 3 * count; ++line) {
      const Serial kernel = count > 1 ? sliced(kernels, {line / 3, 0}) : kernels;
      const Values y = convolved(sliced(signals, {line % 3}), kernel, ConvolveMode::full).values;
      expected.values.insert(expected.values.end(), y.begin(), y.end());
    }
    for_each_layout(signals, [&](const DNDarray& a) {
      for (const Split split : splits_of(shape))
        EXPECT_TRUE(holds(convolve(a, spread(kernels, split)), expected));
    });
  }
  EXPECT_TRUE(holds(convolve(ones({0, 5}, {.split = 1}), ones({2})), {{0, 6}, {}}));
  EXPECT_TRUE(
      holds(convolve2d(ones({2, 1, 2}, {.split = 0}), ones({2, 1})), {{2, 2, 2}, Values(8, 1)}));
}

TEST_P(Convolutions, LargeOperandsGoThroughSeveralTilesAndBands) {
  const std::pair<Shape, Shape> cases[] = {
      {{1, 2600}, {1, 2100}}, {{2, 70000}, {1, 10}}, {{45, 70}, {30, 19}}};
  for (const auto& [large, small] : cases) {
    const Serial image = digits(large, 7);
    const Serial kernel = digits(small, 8);
    const Serial expected = convolved2d(image, kernel, ConvolveMode::full);
    for (const DType dtype : {float32, int32}) {
      const DNDarray a = array(image.values, large, {.split = 1, .dtype = dtype});
      EXPECT_TRUE(near(gather(convolve2d(a, spread(kernel, {}, dtype))), expected.values));
    }
  }
}

TEST_P(Convolutions, EveryDtypeKeepsItsOwn) {
  for (const DType dtype : all_dtypes) {
    for (const Index length : {2, 20}) {
      const Serial signal = combined(digits({80}, 9), {{}, {2}}, std::greater<>());
      const Serial kernel{{length}, Values(length, 1)};
      const Serial sums = convolved(signal, kernel, same);
      const DNDarray a = spread(signal, 0, dtype, 2);
      const DNDarray y = convolve(a, spread(kernel, {}, dtype), {same});
      EXPECT_EQ(y.dtype(), dtype);
      EXPECT_TRUE(y.partition() == a.partition());
      EXPECT_TRUE(holds(y, dtype == bool_ ? combined(sums, {{}, {0}}, std::greater<>()) : sums))
          << dtype;
    }
  }
}

TEST_P(Convolutions, WideIntegersAreExactAndComplexNumbersAreNotConjugated) {
  constexpr Index big = (Index{1} << 56) + 1;
  using Complex = std::complex<double>;
  for (const Index length : {3, 20}) {
    const DNDarray a = full({100}, big, {.split = 0});
    EXPECT_EQ(convolve(a, full({length}, -3), {valid}).tolist<Index>(),
              std::vector(101 - length, -3 * length * big));
    const DNDarray z = full({100}, Complex(1, 2), {.split = 0});
    EXPECT_EQ(convolve(z, z[Slice{0, length}], {valid}).tolist<Complex>(),
              std::vector(101 - length, Complex(-3, 4) * static_cast<double>(length)));
  }
}

TEST_P(Convolutions, NanAndInfinityReachOnlyTheirOwnResults) {
  for (const Index length : {3, 14}) {
    for (const bool in_kernel : {false, true}) {
      Serial signal = digits({3, 60}, 10);
      Serial kernel = digits({2, length}, 11);
      (in_kernel ? kernel : signal).values[1] = inf;
      (in_kernel ? kernel : signal).values.back() = in_kernel ? -inf : nan;
      for_each_layout(signal, [&](const DNDarray& a) {
        EXPECT_TRUE(holds(convolve2d(a, spread(kernel, {})),
                          convolved2d(signal, kernel, ConvolveMode::full)));
      });
    }
  }
}

TEST_P(Convolutions, MemoryAndTrafficFollowTheShard) {
  const DNDarray a = ones({280, 400}, {.split = 0, .dtype = float64});
  const DNDarray column = ones({280, 1}, {.split = 0, .dtype = float64});
  const auto shard = static_cast<std::size_t>(a.size() * 8 / ranks());
  const PeakMemory peak;
  EXPECT_EQ(max(convolve2d(a, column, {same})).item<double>(), 280);
  EXPECT_LT(peak.growth(), 5 * shard);

  const CommunicationStats before = communication_stats();
  convolve2d(a, ones({3, 3}), {same});
  const CommunicationStats used = communication_stats() - before;
  EXPECT_LE(used.intranode_bytes + used.internode_bytes, 3 * 400 * 8);
}

TEST_P(Convolutions, RefuseBadOperandsAndGradients) {
  const DNDarray x = ones({3, 4}, {.split = 0});
  EXPECT_TRUE(
      throws<ValueError>("convolve: expected 1 or more axes", [&] { convolve(x, array(1)); }));
  EXPECT_TRUE(
      throws<ValueError>("convolve2d: expected 2 or more axes", [&] { convolve2d(x, x[0]); }));
  EXPECT_TRUE(
      throws<ValueError>("empty axis of shapes (0,) and (3, 4)", [&] { convolve(ones({0}), x); }));
  EXPECT_TRUE(throws<ValueError>("(3, 4) and (2, 2) do not broadcast", [&] {
    convolve(x, ones({2, 2}));
  }));
}

}  // namespace
}  // namespace hearth::test
