#include <csignal>
#include <hearth/core/stop_signal.hpp>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

TEST(StopSignals, StopAllRanksAtOneStep) {
  const Communicator world;
  const bool hears = world.rank() == world.size() - 1;
  for (const int signal : {SIGTERM, SIGUSR1, 0}) {
    StopSignal stop;
    int step = 1;
    for (; step < 10; ++step) {
      if (hears && step == 3) signal != 0 ? void(std::raise(signal)) : stop.request();
      if (stop.agreed()) break;
    }
    EXPECT_EQ(step, 4);
    EXPECT_TRUE(stop.agreed());
    EXPECT_EQ(stop.requested(), hears);
  }
}

TEST(StopSignals, GiveTheProgramItsHandlerBack) {
  static volatile std::sig_atomic_t calls = 0;
  calls = 0;
  const auto previous = std::signal(SIGTERM, [](int) { calls = calls + 1; });
  {
    const StopSignal outer;
    EXPECT_FALSE(StopSignal().agreed());
    std::raise(SIGTERM);
    EXPECT_TRUE(outer.requested());
  }
  EXPECT_EQ(calls, 0);
  std::raise(SIGTERM);
  EXPECT_EQ(calls, 1);
  std::signal(SIGTERM, previous);
}

}  // namespace
}  // namespace hearth::test
