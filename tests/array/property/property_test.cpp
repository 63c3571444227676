// Seeded chains of operations on arrays of any dtype, view and cut, against a serial reference.

#include <chrono>

#include "array/property/case.hpp"
#include "support/flags.hpp"
#include "support/testing.hpp"

namespace hearth::test::property {
namespace {

HEARTH_DEVICE_SUITE(ArrayProperty);

Operations all_operations() {
  Operations all;
  for (const Operations& family :
       {creation_operations(), distribution_operations(), elementwise_operations(),
        indexing_operations(), joining_operations(), layout_operations(), ordering_operations(),
        product_operations(), rearranging_operations(), reduction_operations(),
        statistics_operations()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

/// What went wrong, or nothing. Collective, and all ranks agree on whether anything did.
std::optional<std::string> run_case(Index seed, Index number) {
  static const Operations operations = all_operations();
  const Index count = std::ssize(operations);
  Case chain(Draws(Draws(seed).bits() + number).bits());
  try {
    // The first operations take turns, so that a short run leaves none out.
    operations[number % count](chain);
    for (Index steps = chain.among({0, 0, 1, 2, 3}); steps > 0; --steps) {
      operations[chain.below(count)](chain);
    }
  } catch (const Violation& violation) {
    return chain.history() + violation.what();
  }
  return std::nullopt;
}

class Deadline {
 public:
  explicit Deadline(Index seconds) : end_(Clock::now() + std::chrono::seconds(seconds)) {}

  /// By the first rank's clock. Collective.
  bool has_passed() const {
    bool passed = Clock::now() > end_;
    Communicator().broadcast(Tensor::from_memory(&passed, {}, bool_));
    return passed;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point end_;
};

TEST_P(ArrayProperty, MatchesTheSerialReference) {
  const Communicator comm;
  const Flags& given = flags();
  // A GPU compiles a kernel for most cases, so there the time usually ends the run.
  const Deadline deadline(given.property_seconds.value_or(device().is_gpu() ? 30 : 10));
  const Index first = given.property_case.value_or(0);
  Index end = given.property_case ? first + 1 : 2000;
  if (given.property_seconds) end = std::numeric_limits<Index>::max();
  const Index seed = given.property_seed.value_or(0);

  Index number = first;
  // A slow machine must not pass on next to nothing.
  const auto is_late = [&] {
    return number >= (device().is_gpu() ? 20 : 200) && deadline.has_passed();
  };
  for (int failures = 0; number < end && failures < 10 && !is_late(); ++number) {
    const auto failure = run_case(seed, number);
    if (!failure) continue;
    ++failures;
    if (comm.rank() > 0) continue;
    ADD_FAILURE() << fmt::format(
        "{}\nTo run this case alone:\n  mpiexec -n {} hearth-tests "
        "--gtest_filter='ArrayProperty.*/{}' --property_seed={} --property_case={}",
        *failure, comm.size(), device(), seed, number);
  }
  if (comm.rank() == 0)
    std::printf("%s\n", fmt::format("{} cases of seed {}", number - first, seed).c_str());
}

}  // namespace
}  // namespace hearth::test::property
