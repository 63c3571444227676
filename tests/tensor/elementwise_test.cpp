#include <cmath>
#include <complex>
#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/math_functions.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <numbers>
#include <numeric>
#include <sstream>

#include "support/gradients.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalElementwise);

const Values special{0, -0.0, 1, -1, 0.375, -2.5, 3, 7.25, 40, INFINITY, -INFINITY, NAN};

constexpr double pi = std::numbers::pi;

/// `near`, and each expected zero has its sign.
testing::AssertionResult matches(const Tensor& actual, const Values& expected,
                                 double tolerance = 0) {
  const Values values = actual.tolist<double>();
  if (auto verdict = near(values, expected, tolerance); !verdict) return verdict;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (expected[i] == 0 && std::signbit(values[i]) != std::signbit(expected[i])) {
      return testing::AssertionFailure()
             << "element " << i << " is " << values[i] << ", not " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

struct UnaryCase {
  const char* name;
  Tensor (*ours)(const Tensor&);
  double (*reference)(double);
};

#define UNARY(name, expression)                         \
  UnaryCase {                                           \
    #name, [](const Tensor& x) { return ht::name(x); }, \
        [](double x) -> double { return expression; }   \
  }

TEST_P(LocalElementwise, UnaryFunctionsMatchTheCLibrary) {
  for (const UnaryCase& op :
       {UNARY(abs, std::abs(x)), UNARY(ceil, std::ceil(x)), UNARY(cos, std::cos(x)),
        UNARY(exp, std::exp(x)), UNARY(floor, std::floor(x)), UNARY(isfinite, std::isfinite(x)),
        UNARY(isinf, std::isinf(x)), UNARY(isnan, std::isnan(x)), UNARY(log, std::log(x)),
        UNARY(logical_not, x == 0), UNARY(negative, -x),
        UNARY(relu, std::isnan(x) ? x : std::fmax(x, 0)), UNARY(rsqrt, 1 / std::sqrt(x)),
        UNARY(sigmoid, 1 / (1 + std::exp(-x))),
        UNARY(sign, x == 0  ? 0
                    : x > 0 ? 1
                    : x < 0 ? -1
                            : x),
        UNARY(sin, std::sin(x)), UNARY(sqrt, std::sqrt(x)), UNARY(square, x * x),
        UNARY(tanh, std::tanh(x))}) {
    Values expected = special;
    for (double& x : expected) x = op.reference(x);
    const Tensor x = Tensor::from_vector(special);
    EXPECT_TRUE(near(op.ours(x), expected, 1e-15)) << op.name;
    EXPECT_TRUE(near(op.ours(x.astype(float32)), expected, 5e-7)) << op.name;
    EXPECT_TRUE(near(op.ours(x.astype(bfloat16)), expected, 0x1p-8)) << op.name;
  }
}

#define AS_IN_C(name) UNARY(name, std::name(x))

TEST_P(LocalElementwise, UnaryFunctionsKeepTheSignOfZero) {
  Values inputs = special;
  inputs.insert(inputs.end(), {0.5, -0.5, 1.5, -0.75, -3, 0x1p-30});
  for (const UnaryCase& op : {AS_IN_C(acos),
                              AS_IN_C(acosh),
                              AS_IN_C(asin),
                              AS_IN_C(asinh),
                              AS_IN_C(atan),
                              AS_IN_C(atanh),
                              AS_IN_C(cosh),
                              AS_IN_C(exp2),
                              AS_IN_C(expm1),
                              AS_IN_C(log10),
                              AS_IN_C(log1p),
                              AS_IN_C(log2),
                              AS_IN_C(signbit),
                              AS_IN_C(sinh),
                              AS_IN_C(tan),
                              AS_IN_C(trunc),
                              UNARY(round, std::nearbyint(x)),
                              UNARY(positive, x),
                              UNARY(reciprocal, 1 / x),
                              UNARY(degrees, x * 180 / pi),
                              UNARY(radians, x * pi / 180),
                              UNARY(angle, std::atan2(0, x)),
                              UNARY(isposinf, x == INFINITY),
                              UNARY(isneginf, x == -INFINITY),
                              UnaryCase{"modf", [](const Tensor& x) { return modf(x).first; },
                                        [](double x) { return std::modf(x, &x); }}}) {
    Values expected = inputs;
    for (double& x : expected) x = op.reference(x);
    const Tensor x = Tensor::from_vector(inputs);
    EXPECT_TRUE(matches(op.ours(x), expected, 1e-15)) << op.name;
    EXPECT_TRUE(matches(op.ours(x.astype(float32)), expected, 5e-7)) << op.name;
    EXPECT_TRUE(matches(op.ours(x.astype(bfloat16)), expected, 0x1p-8)) << op.name;
  }
}

#undef AS_IN_C
#undef UNARY

TEST_P(LocalElementwise, SmallAndWholeResultsAreAccurate) {
  for (const DType dtype : {float32, float64}) {
    const auto array = [dtype](const Values& v) { return Tensor::from_vector(v, {}, {dtype}); };
    const Tensor tiny = array({0x1p-70});
    for (const Tensor& y : {expm1(tiny), log1p(tiny), sinh(tiny), asinh(tiny), atanh(tiny)}) {
      EXPECT_TRUE(near(y / tiny, Values{1}, finfo(dtype).eps)) << dtype;
    }
    EXPECT_TRUE(near(logaddexp(array({1000, -1000}), 0), Values{1000, 0})) << dtype;
    EXPECT_TRUE(matches(modf(array({-0.5, 2.5, -INFINITY})).second, Values{-0.0, 2, -INFINITY}));
    // CUDA promises only a bound on the error.
    if (device().is_gpu()) continue;
    EXPECT_TRUE(near(log2(array({0.125, 8, 0x1p40})), Values{-3, 3, 40})) << dtype;
    EXPECT_TRUE(near(exp2(array({-3, 3, 40})), Values{0.125, 8, 0x1p40})) << dtype;
    EXPECT_TRUE(near(log10(array({1, 10, 100, 1000, 1e6})), Values{0, 1, 2, 3, 6})) << dtype;
    EXPECT_TRUE(near(hypot(array({3, 5, 0, 0x3p120}), array({4, 12, 7, 0x4p120})),
                     Values{5, 13, 7, 0x5p120}))
        << dtype;
  }
}

struct BinaryCase {
  const char* name;
  Tensor (*ours)(const Tensor&, const Tensor&);
  double (*reference)(double, double);
};

#define BINARY(name, expression)                                            \
  BinaryCase {                                                              \
    #name, [](const Tensor& a, const Tensor& b) { return ht::name(a, b); }, \
        [](double a, double b) -> double { return expression; }             \
  }

TEST_P(LocalElementwise, BinaryFunctionsMatchTheCLibrary) {
  for (const BinaryCase& op :
       {BINARY(add, a + b), BINARY(subtract, a - b), BINARY(multiply, a * b), BINARY(divide, a / b),
        BINARY(pow, std::pow(a, b)),
        BINARY(maximum, std::isunordered(a, b) ? NAN : std::fmax(a, b)),
        BINARY(minimum, std::isunordered(a, b) ? NAN : std::fmin(a, b)), BINARY(equal, a == b),
        BINARY(not_equal, a != b), BINARY(less, a < b), BINARY(less_equal, a <= b),
        BINARY(greater, a > b), BINARY(greater_equal, a >= b),
        BINARY(logical_and, a != 0 && b != 0), BINARY(logical_or, a != 0 || b != 0)}) {
    Values expected;
    for (const double a : special) {
      for (const double b : special) expected.push_back(op.reference(a, b));
    }
    const Tensor x = Tensor::from_vector(special);
    EXPECT_TRUE(near(op.ours(x[{ellipsis, newaxis}], x), expected, 1e-15)) << op.name;
  }
}

TEST_P(LocalElementwise, BinaryFunctionsKeepTheSignOfZero) {
  for (const BinaryCase& op :
       {BINARY(atan2, std::atan2(a, b)), BINARY(copysign, std::copysign(a, b)),
        BINARY(fmod, std::fmod(a, b)), BINARY(hypot, std::hypot(a, b)),
        BINARY(logaddexp, std::log(std::exp(a) + std::exp(b))),
        BINARY(logaddexp2, std::log2(std::exp2(a) + std::exp2(b))),
        BINARY(logical_xor, (a != 0) != (b != 0)), BINARY(isclose, a == b)}) {
    Values expected;
    for (const double a : special) {
      for (const double b : special) expected.push_back(op.reference(a, b));
    }
    for (const DType dtype : {float32, float64}) {
      const Tensor x = Tensor::from_vector(special).astype(dtype);
      EXPECT_TRUE(
          matches(op.ours(x[{ellipsis, newaxis}], x), expected, dtype == float32 ? 5e-7 : 1e-15))
          << op.name << ' ' << dtype;
    }
  }
}

#undef BINARY

TEST_P(LocalElementwise, NextafterStepsInItsOwnDtype) {
  Values wide;
  Values narrow;
  for (const double a : special) {
    for (const double b : special) {
      wide.push_back(std::nextafter(a, b));
      narrow.push_back(std::nextafter(static_cast<float>(a), static_cast<float>(b)));
    }
  }
  const Tensor x = Tensor::from_vector(special);
  EXPECT_TRUE(matches(nextafter(x[{ellipsis, newaxis}], x), wide));
  EXPECT_TRUE(
      matches(nextafter(x.astype(float32)[{ellipsis, newaxis}], x.astype(float32)), narrow));
  for (const DType dtype : {float16, bfloat16}) {
    const FloatInfo info = finfo(dtype);
    const double least = info.smallest_normal * info.eps;
    const Tensor from =
        Tensor::from_vector(Values{1, -1, 0, -least, info.max, -INFINITY, NAN}, {}, {dtype});
    EXPECT_TRUE(matches(nextafter(from, INFINITY), Values{1 + info.eps, -1 + info.eps / 2, least,
                                                          -0.0, INFINITY, info.min, NAN}))
        << dtype;
  }
}

TEST_P(LocalElementwise, ClipKeepsTheDtypeAndPassesNanOn) {
  const Tensor x = Tensor::from_vector<float>({-3, 0.5, 9, NAN});
  EXPECT_TRUE(near(clip(x, 0, 1), Values{0, 0.5, 1, NAN}));
  EXPECT_TRUE(near(clip(x, 0), Values{0, 0.5, 9, NAN}));
  EXPECT_TRUE(near(clip(x, std::nullopt, 1), Values{-3, 0.5, 1, NAN}));
  const Tensor low = Tensor::from_vector(Values{NAN, 2, 2, 2});
  EXPECT_TRUE(near(clip(x, low, 5), Values{NAN, 2, 5, NAN}));
  EXPECT_EQ(clip(x, low, 5).dtype(), float32);
  EXPECT_NE(clip(x, std::nullopt).raw_data(), x.raw_data());

  const Tensor bytes = Tensor::from_vector<std::uint8_t>({0, 7, 255});
  EXPECT_TRUE(near(clip(bytes, -5, 300), Values{0, 7, 255}));
  EXPECT_EQ(clip(bytes, 5).dtype(), uint8);
  EXPECT_TRUE(near(clip(bytes, 0.5, 9), Values{0.5, 7, 9}));
  EXPECT_TRUE(near(clip(bytes, Tensor::from_vector<int>({300, -1, 0})), Values{255, 7, 255}));
  EXPECT_TRUE(throws<ValueError>("clip: 300 does not fit in uint8", [&] { clip(bytes, 300); }));
  EXPECT_TRUE(throws<TypeError>("clip: complex64", [&] { clip(x.astype(complex64), 0); }));
}

TEST_P(LocalElementwise, NanToNumAndIsclose) {
  const Tensor x = Tensor::from_vector(Values{NAN, INFINITY, -INFINITY, -0.0}, {}, {float16});
  EXPECT_TRUE(matches(nan_to_num(x), Values{0, 65504, -65504, -0.0}));
  EXPECT_TRUE(matches(nan_to_num(x, {.nan = 1, .posinf = 2, .neginf = 3}), Values{1, 2, 3, -0.0}));
  using Z = std::complex<double>;
  const Tensor z = Tensor::from_vector<Z>({{NAN, -INFINITY}});
  EXPECT_EQ(nan_to_num(z, {.nan = 4, .neginf = -INFINITY}).item<Z>(), Z(4, -INFINITY));
  EXPECT_EQ(nan_to_num(Tensor::arange(2)).dtype(), int64);

  EXPECT_TRUE(near(isclose(x, x, {.equal_nan = true}), Values{1, 1, 1, 1}));
  const Tensor y = Tensor::from_vector(Values{100, 100.0005, 100.002});
  EXPECT_TRUE(near(isclose(y, 100), Values{1, 1, 0}));
  EXPECT_TRUE(near(isclose(Tensor::arange(3, {uint8}), 300, {.atol = 298.5}), Values{0, 0, 1}));
}

TEST_P(LocalElementwise, IntegerFunctionsMatchTheStandardLibrary) {
  const std::vector<int> values{0, 1, -1, 12, -18, 35, 97, -128};
  Values divisors;
  Values multiples;
  Values rests;
  for (const int a : values) {
    for (const int b : values) {
      divisors.push_back(std::gcd(a, b));
      multiples.push_back(std::lcm(a, b));
      rests.push_back(b == 0 ? 0 : a % b);
    }
  }
  for (const DType dtype : {int16, int32, int64}) {
    const Tensor x = Tensor::from_vector(values, {}, {dtype});
    EXPECT_TRUE(near(gcd(x[{ellipsis, newaxis}], x), divisors)) << dtype;
    EXPECT_TRUE(near(lcm(x[{ellipsis, newaxis}], x), multiples)) << dtype;
    EXPECT_TRUE(near(fmod(x[{ellipsis, newaxis}], x), rests)) << dtype;
    EXPECT_TRUE(array_equal(round(trunc(+x)), x));
    EXPECT_EQ(round(x).dtype(), dtype);
    EXPECT_EQ(hypot(x, x).dtype(), float32);
  }
  EXPECT_EQ(gcd(Tensor::full({}, UINT64_MAX), 255).item<int>(), 255);
  EXPECT_EQ(gcd(Tensor::full({}, INT64_MIN), -1).item<int>(), 1);
  EXPECT_TRUE(throws<TypeError>("lcm: float32", [] { lcm(Tensor::ones({1}), 2); }));
}

TEST_P(LocalElementwise, OperatorsInPlaceAndShiftsBesidePrinting) {
  const Tensor x = Tensor::from_vector<int>({5, -6});
  EXPECT_TRUE(near(x <<= 2, Values{20, -24}));
  EXPECT_TRUE(near(x >>= 1, Values{10, -12}));
  EXPECT_TRUE(near(x %= 7, Values{3, 2}));
  EXPECT_TRUE(near(x |= 4, Values{7, 6}));
  EXPECT_TRUE(near(x &= 13, Values{5, 4}));
  EXPECT_TRUE(near(x ^= 6, Values{3, 2}));
  EXPECT_TRUE(near((1 << x) + (x >> 1), Values{9, 5}));
  std::ostringstream text;
  text << x << 1 << (x << 1);
  EXPECT_EQ(text.str(), to_string(x) + "1" + to_string(x * 2));
}

TEST_P(LocalElementwise, FuseIntoWritesWhereItIsTold) {
  const Tensor x = Tensor::arange(5, {float64});
  const Tensor out = Tensor::zeros({2, 5});
  fuse_into(
      out[1], [](auto v, auto step) { return v * step; }, x, 2);
  EXPECT_TRUE(near(out, Values{0, 0, 0, 0, 0, 0, 2, 4, 6, 8}));
  const auto negated = [](auto v) { return -v; };
  fuse_into(x[Slice{1}], negated, x[Slice{.stop = -1}]);
  EXPECT_TRUE(near(x, Values{0, 0, -1, -2, -3}));
  EXPECT_TRUE(near(fuse_into(out, negated, x), Values{0, 0, 1, 2, 3, 0, 0, 1, 2, 3}));
  EXPECT_TRUE(throws<ValueError>("fuse_into: a result of shape (2, 5)",
                                 [&] { fuse_into(x, negated, out); }));
  EXPECT_TRUE(throws<TypeError>("cannot be stored in int64",
                                [&] { fuse_into(Tensor::arange(5), negated, x); }));
}

TEST_P(LocalElementwise, GradientsMatchFiniteDifferences) {
  const Inputs inputs{random_tensor({2, 1}, 1, float64), random_tensor({5}, 2, float64)};
  using Function = Expr (*)(Expr a, Expr b);
  const Function functions[] = {
      [](Expr a, Expr b) { return acos(a * 0.9) * asin(b * 0.9) + acosh(a + 3) * asinh(b); },
      [](Expr a, Expr b) { return atan(a) * atanh(b * 0.9) + cosh(a) * sinh(b) + tan(b); },
      [](Expr a, Expr b) { return exp2(a) * expm1(b) + log10(a + 2) * log1p(b + 1) + log2(b + 2); },
      [](Expr a, Expr b) { return atan2(a, b) + hypot(a, b) * copysign(a, b) + nextafter(a, b); },
      [](Expr a, Expr b) { return fmod(a * 9, b + 2) + round(a) + trunc(b) + modf(b * 3).first; },
      [](Expr a, Expr b) { return logaddexp(a, b) * logaddexp2(b, a) + logaddexp(b, b * 1); },
      [](Expr a, Expr b) { return clip(b, a - 0.5, a) + reciprocal(a + 2) * degrees(+b); },
      [](Expr a, Expr b) { return nan_to_num(a) * radians(b) + angle(b); },
  };
  for (const Function& function : functions) {
    const auto fused = [&](const Inputs& in) { return fuse(function, in[0], in[1]); };
    EXPECT_TRUE(matches_finite_differences(fused, inputs)) << &function - functions;
  }
  const auto into = [&](const Inputs& in) -> Tensor {
    return fuse_into(Tensor::empty({3, 2, 5}, {float64}), functions[1], in[0], +in[1]);
  };
  EXPECT_TRUE(matches_finite_differences(into, inputs));

  const Tensor origin = Tensor::zeros({}).requires_grad_();
  (hypot(origin, origin) + atan2(origin, origin) + logaddexp(origin, -INFINITY)).backward();
  EXPECT_EQ(origin.grad().item<double>(), 1);
}

TEST_P(LocalElementwise, IntegersFollowPython) {
  const Tensor a = Tensor::from_vector<int>({7, -7, 7, -7, 5, INT32_MIN});
  const Tensor b = Tensor::from_vector<int>({2, 2, -2, -2, 0, -1});
  EXPECT_TRUE(near(floor_divide(a, b), Values{3, -4, -4, 3, 0, INT32_MIN}));
  EXPECT_TRUE(near(a % b, Values{1, 1, -1, -1, 0, 0}));
  EXPECT_TRUE(near(floor_divide(a.astype(float64), b), Values{3, -4, -4, 3, INFINITY, 0x1p31}));
  EXPECT_TRUE(near(a.astype(float64) % b, Values{1, 1, -1, -1, NAN, 0}));
  EXPECT_TRUE(near(pow(b, 3), Values{8, 8, -8, -8, 0, -1}));
  EXPECT_TRUE(near(bitwise_right_shift(b, 40), Values{0, 0, -1, -1, 0, -1}));
  EXPECT_TRUE(near(bitwise_left_shift(b, 2) ^ (~b & 1), Values{9, 9, -7, -7, 1, -4}));
}

TEST_P(LocalElementwise, ComplexArithmetic) {
  using Z = std::complex<double>;
  const Tensor z = Tensor::full({}, Z(3, 4), {.dtype = complex128});
  EXPECT_EQ((z * conj(z) + Z(0, 1)).item<Z>(), Z(25, 1));
  EXPECT_EQ((z * 1e200 / (z * 1e200)).item<Z>().real(), 1);
  EXPECT_EQ(abs(z).dtype(), float64);
  EXPECT_TRUE(near(stack({abs(z), real(z), imag(z)}), Values{5, 3, 4}));
  EXPECT_TRUE(throws<TypeError>("less: complex128", [&] { less(z, z); }));
}

using Complex = std::complex<double>;

/// Each part is within `tolerance` of the finite modulus. C leaves signs open beside a NaN and at
/// an infinite angle, so they count only where `is_signed`.
bool is_near(Complex actual, Complex expected, double tolerance, bool is_signed) {
  const auto finite = [](double x) { return std::isfinite(x) ? std::abs(x) : 0; };
  const double margin = tolerance * std::max(finite(expected.real()), finite(expected.imag()));
  const auto agree = [&](double a, double e) {
    if (std::isnan(e)) return std::isnan(a);
    if (e == 0 || std::isinf(e)) {
      return std::abs(a) == std::abs(e) && (!is_signed || std::signbit(a) == std::signbit(e));
    }
    return std::abs(a - e) <= margin + 1e-320;
  };
  return agree(actual.real(), expected.real()) && agree(actual.imag(), expected.imag());
}

struct ComplexCase {
  const char* name;
  Tensor (*ours)(const Tensor&);
  Complex (*reference)(const Complex&);
};

#define COMPLEX(name)                                   \
  ComplexCase {                                         \
    #name, [](const Tensor& z) { return ht::name(z); }, \
        [](const Complex& z) { return std::name(z); }   \
  }

TEST_P(LocalElementwise, ComplexFunctionsMatchTheCLibraryOnCutsAndAtExtremes) {
  for (const DType dtype : {complex64, complex128}) {
    Values parts{0, 0x1p-30, 0.375, 1, 1.25, 3, 30, INFINITY, NAN};
    if (dtype == complex128) parts.insert(parts.end(), {5e-324, 1e-200, 710, 1e200, 1.7e308});
    std::vector<Complex> inputs;
    for (const double x : parts) {
      for (const double y : parts)
        inputs.insert(inputs.end(), {{x, y}, {-x, y}, {x, -y}, {-x, -y}});
    }
    const Tensor z = Tensor::from_vector(inputs, {}, {dtype});
    for (const ComplexCase& op :
         {COMPLEX(acos), COMPLEX(acosh), COMPLEX(asin), COMPLEX(asinh), COMPLEX(atan),
          COMPLEX(atanh), COMPLEX(cos), COMPLEX(cosh), COMPLEX(exp), COMPLEX(log), COMPLEX(log10),
          COMPLEX(sin), COMPLEX(sinh), COMPLEX(sqrt), COMPLEX(tan), COMPLEX(tanh)}) {
      const auto results = op.ours(z).tolist<Complex>();
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        Complex expected = op.reference(inputs[i]);
        if (dtype == complex64) expected = std::complex<float>(expected);
        const bool is_signed = std::isfinite(inputs[i].real()) && std::isfinite(inputs[i].imag());
        EXPECT_TRUE(is_near(results[i], expected, 8 * finfo(dtype).eps, is_signed))
            << op.name << inputs[i] << " is " << results[i] << ", not " << expected;
      }
    }
  }
}

#undef COMPLEX

TEST_P(LocalElementwise, ComplexFunctionsThatCLacks) {
  const auto array = [](Complex z) { return Tensor::from_vector<Complex>({z}); };
  const auto gives = [](const Tensor& actual, Complex expected) {
    return is_near(actual.item<Complex>(), expected, 4e-15, false);
  };
  for (const Complex z : {Complex(0.25, -0.375), Complex(-3, 2), Complex(0.75, 4)}) {
    EXPECT_TRUE(gives(expm1(array(z)), std::exp(z) - 1.0)) << z;
    EXPECT_TRUE(gives(log1p(array(z)), std::log(z + 1.0))) << z;
    EXPECT_TRUE(gives(log2(array(z)), std::log(z) / std::log(2))) << z;
    EXPECT_TRUE(gives(pow(array(z), Complex(0.5, 1)), std::pow(z, Complex(0.5, 1)))) << z;
    EXPECT_TRUE(gives(pow(array(z), -3), 1.0 / (z * z * z))) << z;
    EXPECT_TRUE(gives(reciprocal(array(z)), 1.0 / z)) << z;
    EXPECT_TRUE(gives(sign(array(z)), z / std::abs(z))) << z;
    EXPECT_TRUE(gives(angle(array(z)), std::arg(z))) << z;
  }
  const Complex tiny(1e-20, -3e-20);
  EXPECT_TRUE(gives(expm1(array(tiny)), tiny));
  EXPECT_TRUE(gives(log1p(array(tiny)), tiny));
  EXPECT_TRUE(gives(expm1(array({-INFINITY, NAN})), -1));
  EXPECT_TRUE(gives(expm1(array({NAN, 0})), {NAN, 0}));
  EXPECT_TRUE(gives(log1p(array(-1)), -INFINITY));
  EXPECT_TRUE(gives(pow(array({1, 1}), 2), {0, 2}));
  EXPECT_TRUE(gives(pow(array(0), 0.5), 0));
  EXPECT_TRUE(gives(pow(array(0), 0), 1));
  EXPECT_TRUE(gives(sign(array(0)), 0));
  EXPECT_TRUE(gives(round(array({2.5, -3.5})), {2, -4}));
}

TEST_P(LocalElementwise, NumbersTakeTheArraysDtype) {
  const Tensor bytes = Tensor::full({1}, 200, {.dtype = uint8});
  EXPECT_EQ((bytes + 1).dtype(), uint8);
  EXPECT_EQ((bytes * 0.5).dtype(), float32);
  EXPECT_EQ((bytes / bytes).dtype(), float32);
  EXPECT_EQ(sin(bytes).dtype(), float32);
  EXPECT_EQ((bytes.astype(float16) * 0.5).dtype(), float16);
  EXPECT_EQ(((bytes > 0) + 1).dtype(), int64);
  EXPECT_EQ((bytes / 400).item<double>(), 0.5);
  EXPECT_TRUE(bytes < 300);
  EXPECT_TRUE(bytes > -1);
  EXPECT_TRUE(Tensor::full({}, 16777217) > 16777216.5);
  EXPECT_TRUE(Tensor::full({}, 0.1, {.dtype = float16}) == 0.1);
  EXPECT_TRUE(throws<ValueError>("300 does not fit in uint8", [&] { bytes + 300; }));
  EXPECT_TRUE(throws<TypeError>("cannot be stored in uint8", [&] { bytes *= 0.5; }));
  EXPECT_TRUE(throws<TypeError>("must be bool", [&] { where(bytes, 1, 0); }));
}

TEST_P(LocalElementwise, BroadcastsOverAnyLengthsAndStrides) {
  for (const Index columns : {1, 3, 64, 257, 1100, 40000}) {
    const Tensor wide = random_tensor({3, 2 * columns + 1}, 1);
    const Tensor row = random_tensor({columns}, 2);
    const Tensor column = random_tensor({3, 1}, 3);
    const Values w = wide.tolist<double>();
    const Values r = row.tolist<double>();
    const Values c = column.tolist<double>();
    Values expected;
    for (Index i = 0; i < 3; ++i) {
      for (Index j = 0; j < columns; ++j) {
        expected.push_back(w[i * (2 * columns + 1) + j] * r[j] +
                           w[i * (2 * columns + 1) + 2 * j + 1] - c[i]);
      }
    }
    const auto formula = [](auto a, auto b, auto d, auto e) { return a * d + b - e; };
    const Tensor front = wide.narrow(1, 0, columns);
    const Tensor odd = wide[{Slice{}, Slice{1, {}, 2}}];
    EXPECT_TRUE(near(formula(front, odd, row, column), expected, 1e-6)) << columns;
    EXPECT_TRUE(near(fuse(formula, front, odd, row, column), expected, 1e-6)) << columns;
  }
  EXPECT_TRUE(throws<ValueError>("add: shapes (2,) and (3,)",
                                 [] { Tensor::ones({2}) + Tensor::ones({3}); }));
  EXPECT_EQ((Tensor::ones({0, 1}) + Tensor::ones({3})).shape(), (Shape{0, 3}));
}

TEST_P(LocalElementwise, AValueDoesNotDependOnItsPlace) {
  const Tensor x = random_tensor({300}, 1) * 5;
  EXPECT_TRUE(near(exp(x)[Slice{290}], exp(x[Slice{290}])));
  EXPECT_TRUE(near(tanh(x)[Slice{3, 70}], tanh(x[Slice{3, 70}])));
}

TEST_P(LocalElementwise, OnlyTemporariesDonateTheirBuffers) {
  const Tensor x = Tensor::ones({100});
  Tensor temporary = x + 1;
  const void* buffer = temporary.raw_data();
  const Tensor result = exp(std::move(temporary) * 0) + x;
  EXPECT_EQ(result.raw_data(), buffer);
  EXPECT_TRUE(near(x[Slice{}] * 3 + result, Values(100, 5)));
  EXPECT_TRUE(near(x, Values(100, 1)));
}

TEST_P(LocalElementwise, FuseTakesNumbersAndRoundsOnce) {
  const Tensor x = Tensor::full({1}, 2048, {.dtype = float16});
  const auto formula = [](auto v, auto step) { return v + step + step; };
  EXPECT_EQ(formula(x, 1).item<int>(), 2048);
  EXPECT_EQ(fuse(formula, x, 1).item<int>(), 2050);
  EXPECT_EQ(fuse(formula, x, 1).dtype(), float16);
  const auto long_chain = [](Expr v) {
    Expr total = v;
    for (int i = 1; i <= 60; ++i) total = total + v * i;
    return total;
  };
  EXPECT_TRUE(near(fuse(long_chain, Tensor::ones({5000})), Values(5000, 1831)));
}

}  // namespace
}  // namespace hearth::test
