#include "support/testing.hpp"

#include <cmath>
#include <cstdlib>
#include <random>

namespace hearth::test {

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
  return near(actual.tolist<double>(), expected, tolerance);
}

testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << "shape " << actual.shape() << ", not " << expected.shape();
  }
  return near(actual, expected.tolist<double>(), tolerance);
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
