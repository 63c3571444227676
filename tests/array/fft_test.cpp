#include <complex>
#include <hearth/core/fft.hpp>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/manipulation.hpp>
#include <numbers>
#include <thread>

#include "fft/across_ranks.hpp"
#include "fft/roots.hpp"
#include "support/memory.hpp"
#include "support/serial.hpp"
#include "support/threads.hpp"

namespace hearth::test {
namespace {

using fft::Norm;
using Complex = std::complex<double>;
using Wide = std::complex<long double>;

constexpr Complex imaginary_unit(0, 1);
constexpr long double two_pi = 2 * std::numbers::pi_v<long double>;

/// Treats no array as small, so that short lines take the paths of long ones.
class Fourier : public EveryDevice {
 protected:
  void SetUp() override {
    EveryDevice::SetUp();
    if (IsSkipped()) return;
    detail::fourier::small_transform_limit() = 0;
    try {
      fft::fft(ones({1, 2}, {.split = 0}));  // Ranks that hold nothing must be refused too.
    } catch (const DeviceError& error) {
      if (std::string(error.what()).find("fft: this build has no FFTW") != 0) throw;
      GTEST_SKIP() << error.what();
    }
  }
  void TearDown() override {
    detail::fourier::small_transform_limit() = usual_limit;
    EveryDevice::TearDown();
  }

  const Index usual_limit = detail::fourier::small_transform_limit();
};
class LocalFourier : public Fourier {};
INSTANTIATE_TEST_SUITE_P(, Fourier, testing::Values(cpu, gpu), device_name);
INSTANTIATE_TEST_SUITE_P(, LocalFourier, testing::Values(cpu, gpu), device_name);
HEARTH_DEVICE_SUITE(Frequencies);

struct Signal {
  Serial re;
  Serial im;
};

enum class Real : std::uint8_t { neither, operand, result };

struct Family {
  const char* name;
  decltype(&fft::fft) along_one;
  decltype(&fft::fft2) along_two;
  decltype(&fft::fftn) along_many;
  int sign;
  Real real;
};

constexpr Family families[] = {{"fft", fft::fft, fft::fft2, fft::fftn, -1, Real::neither},
                               {"ifft", fft::ifft, fft::ifft2, fft::ifftn, 1, Real::neither},
                               {"rfft", fft::rfft, fft::rfft2, fft::rfftn, -1, Real::operand},
                               {"irfft", fft::irfft, fft::irfft2, fft::irfftn, 1, Real::result},
                               {"hfft", fft::hfft, fft::hfft2, fft::hfftn, -1, Real::result},
                               {"ihfft", fft::ihfft, fft::ihfft2, fft::ihfftn, 1, Real::operand}};

Signal random_signal(const Shape& shape, const Family& family) {
  const Index size = size_of(shape);
  return {{shape, random_values(size, 1)},
          {shape, family.real == Real::operand ? Values(size) : random_values(size, 2)}};
}

/// The defining sum over `n` points along one axis.
Signal summed(const Signal& x, int axis, Index n, int sign, Real real, Norm norm) {
  Shape shape = x.re.shape;
  const Index given = shape[axis];
  const Index inner = size_of(Shape(shape.begin() + axis + 1, shape.end()));
  shape[axis] = real == Real::operand ? n / 2 + 1 : n;
  long double divisor = (norm == Norm::backward) == (sign > 0) ? n : 1;
  if (norm == Norm::ortho) divisor = std::sqrt(static_cast<long double>(n));
  std::vector<Wide> roots(n);
  for (Index j = 0; j < n; ++j) roots[j] = std::polar(1 / divisor, sign * two_pi * j / n);

  Signal y{{shape, {}}, {shape, {}}};
  for (Index place = 0; place < size_of(shape); ++place) {
    const Index k = place / inner % shape[axis];
    const Index start = place / inner / shape[axis] * given * inner + place % inner;
    Wide sum = 0;
    for (Index j = 0; j < n; ++j) {
      const bool is_mirrored = real == Real::result && j > n / 2;
      const Index source = is_mirrored ? n - j : j;
      if (source >= given) continue;
      const Wide term(x.re.values[start + source * inner], x.im.values[start + source * inner]);
      sum += (is_mirrored ? std::conj(term) : term) * roots[j * k % n];
    }
    y.re.values.push_back(static_cast<double>(sum.real()));
    y.im.values.push_back(real == Real::result ? 0 : static_cast<double>(sum.imag()));
  }
  return y;
}

Signal reference(const Family& family, Signal x, const Shape& axes, const Shape& s,
                 Norm norm = Norm::backward) {
  const int last = axes.size() - 1;
  for (int step = 0; step <= last; ++step) {
    const int k = family.real == Real::operand ? last - step : step;
    x = summed(x, axes[k], s[k], family.sign, k == last ? family.real : Real::neither, norm);
  }
  return x;
}

DNDarray operand(const Family& family, const Signal& x, const DNDarray& re) {
  if (family.real == Real::operand) return re;
  return re + spread(x.im, {}, re.dtype()) * imaginary_unit;
}

/// Rounding errors grow like the terms themselves, with the root of the number of points.
void expect_holds(const DNDarray& y, const Signal& expected) {
  const bool is_single = y.dtype() == float32 || y.dtype() == complex64;
  const double tolerance = (is_single ? 1e-6 : 4e-15) * std::sqrt(size_of(expected.re.shape));
  EXPECT_TRUE(holds(real(y), expected.re, tolerance));
  if (!is_complex(y.dtype())) return;
  EXPECT_TRUE(holds(imag(y), expected.im, tolerance));
}

/// Checks every family on every layout, with `s` points along `axes`.
void check_all(const Shape& shape, const Shape& axes, const Shape& s, DType dtype = float64,
               Norm norm = Norm::backward) {
  for (const Family& family : families) {
    SCOPED_TRACE(testing::Message() << family.name << " of " << s << " along " << axes);
    const Signal x = random_signal(shape, family);
    const Signal expected = reference(family, x, axes, s, norm);
    const auto check = [&](const DNDarray& re) {
      const DNDarray given = operand(family, x, re);
      const DNDarray y = axes.size() == 1
                             ? family.along_one(given, {s[0], static_cast<int>(axes[0]), norm})
                             : family.along_many(given, {s, Axes(axes), norm});
      expect_holds(y, expected);
      expect_holds(given, x);
      EXPECT_EQ(y.dtype(), family.real == Real::result ? dtype : result_type(dtype, complex64));
      EXPECT_EQ(y.split(), re.split());
      if (!re.split()) return;
      const bool moves = std::count(axes.begin(), axes.end(), *re.split()) > 0;
      EXPECT_TRUE(moves ? y.is_balanced() : y.partition().counts() == re.partition().counts());
    };
    for_each_layout(x.re, check, dtype);
  }
}

TEST_P(Fourier, VectorsOfCompositeLengthMatchTheSum) {
  for (const Index n : {1, 2, 12, 77}) check_all({n}, {0}, {n});
  check_all({90}, {0}, {90}, float32, Norm::ortho);
}

TEST_P(Fourier, VectorsWithoutUsefulFactorsMatchTheSum) {
  check_all({31}, {0}, {31}, float64, Norm::forward);
  check_all({46}, {0}, {46}, float32);
}

TEST_P(Fourier, VectorsArePaddedAndCutShort) {
  check_all({5}, {0}, {56});
  check_all({40}, {0}, {9});
}

TEST_P(Fourier, SmallArraysAreBroughtTogether) {
  detail::fourier::small_transform_limit() = usual_limit;
  check_all({13}, {0}, {13});
  check_all({1, 9}, {1}, {16}, float32);
}

TEST_P(Fourier, OneAxisOfManyMatchesTheSum) {
  check_all({19, 18}, {0}, {19}, float32);
  check_all({2, 20, 3}, {1}, {20});
  check_all({2, 17}, {1}, {17});
}

TEST_P(Fourier, SeveralAxesMatchTheSum) {
  check_all({8, 15}, {0, 1}, {8, 15}, float32, Norm::forward);
  check_all({7, 3, 9}, {2, 0}, {7, 10}, float64, Norm::ortho);
  check_all({4, 2, 6}, {0, 1, 2}, {4, 3, 6});
}

TEST_P(Fourier, DefaultsAreThoseOfNumPy) {
  for (const Family& family : families) {
    SCOPED_TRACE(family.name);
    const Signal x = random_signal({8, 3, 5}, family);
    const DNDarray given = operand(family, x, spread(x.re, 0));
    const Index n = family.real == Real::result ? 8 : 5;
    expect_holds(family.along_one(given, {}), reference(family, x, {2}, {n}));
    expect_holds(family.along_two(given, {}), reference(family, x, {1, 2}, {3, n}));
    expect_holds(family.along_many(given, {}), reference(family, x, {0, 1, 2}, {8, 3, n}));
    expect_holds(family.along_many(given, {.s = {4, -1}}), reference(family, x, {1, 2}, {4, n}));
  }
}

TEST_P(Fourier, ViewsAreTransformedLikeCopies) {
  const Indexers keys[] = {{Slice{1}, Slice{}}, {Slice{.step = 2}, Slice{.step = -1}}};
  for (const Family& family : families) {
    const Signal x = random_signal({10, 9}, family);
    const DNDarray given = operand(family, x, spread(x.re, 0, float32));
    for (const Indexers& key : keys) {
      const Signal part{sliced(x.re, key), sliced(x.im, key)};
      expect_holds(family.along_one(given.index(key), {9}), reference(family, part, {1}, {9}));
    }
    const Signal turned{permuted(x.re, {1, 0}), permuted(x.im, {1, 0})};
    expect_holds(family.along_one(given.transpose(0, 1), {9, 0}),
                 reference(family, turned, {0}, {9}));
  }
  EXPECT_TRUE(holds(real(fft::fft(broadcast_to(ones({1}), {4}))), {{4}, {4, 0, 0, 0}}));
}

TEST_P(Fourier, OtherDtypesAreWidened) {
  const Signal x{digits({12}, 3), {{12}, Values(12)}};
  for (const Family& family : families) {
    for (const DType dtype : {int16, bfloat16, float32}) {
      const DNDarray y = family.along_one(spread(x.re, 0, dtype), {12});
      EXPECT_EQ(real(y).dtype(), dtype == int16 ? float64 : float32);
      expect_holds(y, reference(family, x, {0}, {12}));
    }
  }
}

TEST_P(Fourier, ImaginaryPartsOfTermsWithoutMirrorImageAreIgnored) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  for (const Split split : splits_of({3})) {
    const DNDarray x = array(std::vector<Complex>{{1, nan}, {0, 1}, {3, 1e30}}, {.split = split});
    EXPECT_TRUE(holds(fft::irfft(x), {{4}, {1, -1, 1, 0}}, 1e-15));
  }
}

TEST_P(Fourier, EmptyArraysGiveEmptyOrZeroResults) {
  for (const Split split : splits_of({0, 4})) {
    const DNDarray x = zeros({0, 4}, {.split = split});
    EXPECT_EQ(fft::rfft(x).shape(), (Shape{0, 3}));
    EXPECT_TRUE(holds(abs(fft::fft(x, {.n = 2, .axis = 0})), {{2, 4}, Values(8)}));
  }
  EXPECT_EQ(fft::fftn(array(2.5)).item<Complex>(), 2.5);
}

// An impulse becomes a wave, which shows the error of each twiddle factor, and whether the work is
// shared out: a rank that gathered the vector would receive all the others' shards.
TEST_P(Fourier, LongVectorsStayAccurateAndSpread) {
  for (const Index n : {60000, 30011}) {
    const Index place = n - 7;
    const DNDarray k = arange(n, {.split = 0});
    const DNDarray x = (k == place).astype(complex128);
    const PeakMemory peak;
    const DNDarray y = fft::fft(x);
    const double shards = static_cast<double>(peak.growth()) / x.local().nbytes();
    EXPECT_LT(shards, n == 60000 ? 4.5 : 13);
    const DNDarray turns = (k * place % n).astype(float64) / n;
    const DNDarray wave = exp(turns * Complex(0, -2 * std::numbers::pi));
    EXPECT_LT(max(abs(y - wave)).item<double>(), 1e-14);
  }
}

TEST_P(Fourier, BadArgumentsAreRefusedOnAllRanks) {
  const DNDarray x = ones({1, 4}, {.split = 0});
  EXPECT_TRUE(throws<ValueError>("fft: expected 1 point", [&] { fft::fft(x, {.n = 0}); }));
  EXPECT_TRUE(throws<ValueError>("got -2", [&] { fft::fftn(x, {.s = {2, -2}}); }));
  EXPECT_TRUE(throws<ValueError>("gives no points", [&] { fft::irfft(x, {.axis = 0}); }));
  EXPECT_TRUE(throws<ValueError>("gives no points", [&] { fft::ifft(ones({0})); }));
  EXPECT_TRUE(throws<ValueError>("repeat", [&] { fft::fftn(x, {.axes = {0, -2}}); }));
  EXPECT_TRUE(throws<ValueError>("one entry for each", [&] { fft::fft2(x, {.s = {2}}); }));
  EXPECT_TRUE(throws<ValueError>("at least one axis", [&] { fft::rfftn(ones({})); }));
  EXPECT_TRUE(throws<IndexError>("hfft", [&] { fft::hfft(x, {.axis = 2}); }));
  EXPECT_TRUE(throws<IndexError>("ifft2", [&] { fft::ifft2(ones({3})); }));
  EXPECT_TRUE(throws<TypeError>("expected a real", [&] { fft::rfft(x.astype(complex64)); }));
  EXPECT_TRUE(throws<DeviceError>("out of memory", [&] { fft::fft(x, {.n = Index{1} << 50}); }));
}

TEST_P(Fourier, GradientsAreNeverLostSilently) {
  const DNDarray x = ones({2, 4}, {.split = 0}).requires_grad_();
  EXPECT_TRUE(throws<TypeError>("detach()", [&] { fft::rfft(x); }));
  const DNDarray y = fft::irfft(x);
  EXPECT_TRUE(throws<ValueError>("through irfft", [&] { y.backward(ones_like(y)); }));
  const NoGrad scope;
  EXPECT_FALSE(fft::fft(x).requires_grad());
}

TEST_P(LocalFourier, ChirpsAreAccurateWhereSquaresOverflow) {
  constexpr Index n = (Index{1} << 44) + 7;
  for (const Index k : {Index{3}, n / 3, n - 12345}) {
    const auto steps = static_cast<Index>(static_cast<__int128>(k) * k % (2 * n));
    const Wide expected = std::polar(1.0L, -two_pi * steps / (2 * n));
    const Tensor actual =
        fuse([](Expr j) { return detail::fourier::chirp(j, n, detail::Transform::forward); },
             Tensor::full({}, k));
    EXPECT_LT(std::abs(Wide(actual.item<Complex>()) - expected), 1e-15);
  }
}

// Long enough to be transformed as matrices on a CPU, and to be written past its cache.
TEST_P(LocalFourier, ImpulsesInLongLinesBecomeWaves) {
  constexpr Index n = 720 * 768;
  const DNDarray k = arange(n).reshape({n, 1});
  const DNDarray places = array({1, 777, 99999, 500003});
  const DNDarray wave =
      exp((k * places % n).astype(float64) * Complex(0, -2 * std::numbers::pi / n));
  const DNDarray columns = (k == places).astype(float32);
  EXPECT_LT(max(abs(fft::fft(columns, {.axis = 0}) - wave)).item<double>(), 2e-6);
  const DNDarray rows = matrix_transpose(wave).copy();
  EXPECT_LT(max(abs(fft::ifft(rows) - matrix_transpose(columns))).item<double>(), 1e-14);
}

TEST_P(LocalFourier, ThreadsShareLinesAndLongLines) {
  for (const Shape& shape : {Shape{1 << 17, 1}, Shape{1 << 16, 2}, Shape{1000, 75}}) {
    const DNDarray x = asarray(random_tensor(shape, 4, float64));
    const ScopedThreads one(1);
    const DNDarray alone = fft::fftn(x);
    const ScopedThreads three(3);
    EXPECT_LT(max(abs(fft::fftn(x) - alone)).item<double>(), 1e-12);
    EXPECT_LT(max(abs(fft::irfftn(fft::rfftn(x), {.s = shape}) - x)).item<double>(), 1e-14);
  }
}

TEST_P(LocalFourier, CallersOnTwoThreadsOutrunThePlanCache) {
  const auto work = [](Index first) {
    for (Index n = first; n < first + 20; ++n) {
      const DNDarray y = fft::fft(ones({n}, {.dtype = float64, .device = device()}));
      EXPECT_NEAR(sum(abs(y)).item<double>(), n, 1e-12);
    }
  };
  const std::jthread other(work, 2);
  work(22);
}

TEST_P(Frequencies, RunUpAndThenFromTheMostNegative) {
  for (const Split split : splits_of({1})) {
    EXPECT_TRUE(holds(fft::fftfreq(4, {.split = split}), {{4}, {0, 0.25, -0.5, -0.25}}));
    EXPECT_TRUE(holds(fft::fftfreq(5, {0.1, split, float64}), {{5}, {0, 2, 4, -4, -2}}, 1e-15));
    EXPECT_TRUE(holds(fft::rfftfreq(4, {0.5, split}), {{3}, {0, 0.5, 1}}));
    EXPECT_TRUE(holds(fft::rfftfreq(1, {.split = split}), {{1}, {0}}));
    EXPECT_EQ(fft::fftfreq(3, {.split = split}).split(), split);
  }
  EXPECT_EQ(fft::fftfreq(3).dtype(), float32);
  EXPECT_TRUE(throws<ValueError>("1 point or more", [] { fft::rfftfreq(0); }));
  EXPECT_TRUE(throws<ValueError>("spacing", [] { fft::fftfreq(3, {.d = 0}); }));
  EXPECT_TRUE(throws<TypeError>("floating", [] { fft::fftfreq(3, {.dtype = int32}); }));
}

TEST_P(Frequencies, ShiftsCentreTheFirstTerm) {
  for_each_layout(counting({2, 3}), [](const DNDarray& x) {
    EXPECT_TRUE(holds(fft::fftshift(x), {{2, 3}, {5, 3, 4, 2, 0, 1}}));
    EXPECT_TRUE(holds(fft::ifftshift(x, -1), {{2, 3}, {1, 2, 0, 4, 5, 3}}));
    EXPECT_EQ(fft::fftshift(x).split(), x.split());
  });
  EXPECT_EQ(fft::fftshift(zeros({0, 2}, {.split = 0})).shape(), (Shape{0, 2}));
  EXPECT_TRUE(throws<IndexError>("fftshift", [] { fft::fftshift(ones({2}), 1); }));
}

}  // namespace
}  // namespace hearth::test
