#include "support/testing.hpp"

#include <cmath>
#include <complex>
#include <cstdlib>
#include <random>

namespace hearth::test {
namespace {

Values imaginary_parts(const Tensor& x) {
  Values parts;
  for (const std::complex<double>& z : x.tolist<std::complex<double>>()) parts.push_back(z.imag());
  return parts;
}

}  // namespace

void EveryDevice::SetUp() {
  try {
    use_device(device());
  } catch (const DeviceError& error) {
    if (std::getenv("HEARTH_TEST_REQUIRE_GPU") != nullptr) throw;
    GTEST_SKIP() << error.what();
  }
}

void EveryDevice::TearDown() { use_device(cpu); }

std::string device_name(const testing::TestParamInfo<Device>& info) {
  return to_string(info.param);
}

testing::AssertionResult near(const Values& actual, const Values& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double e = expected[i];
    if (a == e || (std::isnan(a) && std::isnan(e))) continue;
    if (std::isfinite(e) && std::abs(a - e) <= tolerance * (1 + std::abs(e))) continue;
    return testing::AssertionFailure() << "element " << i << " is " << a << ", not " << e;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult near(const Tensor& actual, const Values& expected, double tolerance) {
  auto verdict = near(actual.tolist<double>(), expected, tolerance);
  if (!verdict || !is_complex(actual.dtype())) return verdict;
  Values parts = imaginary_parts(actual);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (std::isnan(parts[i]) && !std::isfinite(expected[i])) parts[i] = 0;
  }
  return near(parts, Values(parts.size(), 0.0), tolerance) << " in the imaginary part";
}

testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "shape " << actual.shape() << ", not " << expected.shape();
  }
  if (!is_complex(expected.dtype())) return near(actual, expected.tolist<double>(), tolerance);
  auto verdict = near(actual.tolist<double>(), expected.tolist<double>(), tolerance);
  if (!verdict) return verdict;
  return near(imaginary_parts(actual), imaginary_parts(expected), tolerance)
         << " in the imaginary part";
}

Values random_values(Index count, unsigned seed) {
  std::mt19937 generator(seed);
  Values values(count);
  for (double& value : values) value = static_cast<double>(generator() >> 8U) * 0x1p-23 - 1;
  return values;
}

Tensor random_tensor(const Shape& shape, unsigned seed, DType dtype) {
  Index count = 1;
  for (const Index extent : shape) count *= extent;
  return Tensor::from_vector(random_values(count, seed), shape, {.dtype = dtype});
}

}  // namespace hearth::test
