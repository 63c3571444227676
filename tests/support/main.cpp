#include <gtest/gtest.h>

#include <charconv>
#include <cstdio>
#include <hearth/core/communicator.hpp>
#include <hearth/core/environment.hpp>
#include <hearth/core/random.hpp>

#include "support/flags.hpp"

namespace {

hearth::test::Flags given_flags;

bool read_flag(std::string_view argument, std::string_view prefix,
               std::optional<hearth::Index>& value) {
  if (!argument.starts_with(prefix)) return false;
  const char* end = argument.data() + argument.size();
  const auto read = std::from_chars(argument.data() + prefix.size(), end, value.emplace());
  return read.ec == std::errc() && read.ptr == end && *value >= 0;
}

/// Ranks other than 0 report their failures only.
class FailurePrinter : public testing::EmptyTestEventListener {
 public:
  explicit FailurePrinter(int rank) : rank_(rank) {}

  void OnTestStart(const testing::TestInfo& test) override { test_ = &test; }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::printf("[rank %d] %s.%s failed at %s:%d\n%s\n", rank_, test_->test_suite_name(),
                test_->name(), result.file_name() != nullptr ? result.file_name() : "",
                result.line_number(), result.message());
    std::fflush(stdout);
  }

 private:
  int rank_;
  const testing::TestInfo* test_ = nullptr;
};

/// A test in which ranks draw differently must not change what the next one gets.
class Reseeder : public testing::EmptyTestEventListener {
 public:
  void OnTestStart(const testing::TestInfo& /*test*/) override { hearth::random::seed(0); }
};

}  // namespace

const hearth::test::Flags& hearth::test::flags() { return given_flags; }

int main(int argc, char** argv) {
  const hearth::Environment environment(argc, argv);
  testing::InitGoogleTest(&argc, argv);
  for (int i = 1; i < argc; ++i) {
    // GoogleTest leaves these in place, and prints its own help.
    const std::string_view argument = argv[i];
    if (argument == "--help" || argument == "-h" || argument.starts_with("--gtest_")) continue;
    if (read_flag(argument, "--property_seconds=", given_flags.property_seconds) ||
        read_flag(argument, "--property_seed=", given_flags.property_seed) ||
        read_flag(argument, "--property_case=", given_flags.property_case)) {
      continue;
    }
    std::fprintf(stderr,
                 "%s: expected --property_seconds=N, --property_seed=N, --property_case=N or a "
                 "flag of GoogleTest\n",
                 argv[i]);
    return 2;
  }
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  listeners.Append(new Reseeder());
  if (const int rank = hearth::Communicator::world().rank(); rank != 0) {
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new FailurePrinter(rank));
  }
  return RUN_ALL_TESTS();
}
