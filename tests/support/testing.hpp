#pragma once

// Suites whose names start with "Local" need no other rank, and run on one. All others run on
// every rank count, so they use EXPECT rather than ASSERT before a collective.

#include <gtest/gtest.h>

#include <hearth/core/communicator.hpp>
#include <hearth/core/tensor.hpp>

namespace ht = hearth;

namespace hearth::test {

/// Runs on the CPU and on the GPU, with that device as the default. Skips where there is no GPU,
/// unless HEARTH_TEST_REQUIRE_GPU is set.
class EveryDevice : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override;
  void TearDown() override;
  static Device device() { return GetParam(); }
};

std::string device_name(const testing::TestParamInfo<Device>& info);

/// Declares a suite for TEST_P. Its tests are named `Suite.Test/cpu` and `Suite.Test/gpu`.
#define HEARTH_DEVICE_SUITE(Suite)                   \
  class Suite : public hearth::test::EveryDevice {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(ht::cpu, ht::gpu), hearth::test::device_name)

inline int rank() { return Communicator::world().rank(); }
inline int ranks() { return Communicator::world().size(); }
inline bool is_last_rank() { return rank() == ranks() - 1; }

using Values = std::vector<double>;

/// Whether each |actual - expected| <= tolerance * (1 + |expected|), with NaN equal to NaN.
testing::AssertionResult near(const Values& actual, const Values& expected, double tolerance = 0);
/// Imaginary parts must be near 0, or may be NaN where the expected value is not finite.
testing::AssertionResult near(const Tensor& actual, const Values& expected, double tolerance = 0);
/// The shapes must agree too. Complex numbers are compared part by part.
testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance = 0);

/// Uniform in [-1, 1), exact in float32, and from a generator that is not Hearth's.
Values random_values(Index count, unsigned seed);
Tensor random_tensor(const Shape& shape, unsigned seed, DType dtype = float32);

/// Whether `work` throws an `E` whose message holds `text`.
template <class E>
testing::AssertionResult throws(const std::string& text, const std::function<void()>& work) {
  try {
    work();
  } catch (const E& error) {
    if (std::string(error.what()).find(text) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the message was: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace hearth::test
