#include <cmath>
#include <complex>
#include <hearth/core/tensor_functions.hpp>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalElementwise);

const Values special{0, -0.0, 1, -1, 0.375, -2.5, 3, 7.25, 40, INFINITY, -INFINITY, NAN};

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
        UNARY(sign, x == 0 || std::isnan(x) ? x : std::copysign(1.0, x)), UNARY(sin, std::sin(x)),
        UNARY(sqrt, std::sqrt(x)), UNARY(square, x * x), UNARY(tanh, std::tanh(x))}) {
    Values expected = special;
    for (double& x : expected) x = op.reference(x);
    const Tensor x = Tensor::from_vector(special);
    EXPECT_TRUE(near(op.ours(x), expected, 1e-15)) << op.name;
    EXPECT_TRUE(near(op.ours(x.astype(float32)), expected, 5e-7)) << op.name;
    EXPECT_TRUE(near(op.ours(x.astype(bfloat16)), expected, 0x1p-8)) << op.name;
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
