#include <gtest/gtest.h>

#include <cstdio>
#include <hearth/core/communicator.hpp>
#include <hearth/core/environment.hpp>

namespace {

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

}  // namespace

int main(int argc, char** argv) {
  const hearth::Environment environment(argc, argv);
  testing::InitGoogleTest(&argc, argv);
  if (const int rank = hearth::Communicator::world().rank(); rank != 0) {
    auto& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new FailurePrinter(rank));
  }
  return RUN_ALL_TESTS();
}
