#pragma once

#include <sys/resource.h>

#include <csignal>
#include <functional>
#include <string>

#include "support/testing.hpp"

namespace hearth::test {

/// Whether `save` throws an IOError that holds `text` when the files of `full_rank` cannot grow
/// past `bytes`. The limit ends before the verdict is printed, since that may go to a file too.
inline testing::AssertionResult throws_on_full_disk(int full_rank, Index bytes,
                                                    const std::string& text,
                                                    const std::function<void()>& save) {
  struct Restorer {
    Restorer() { getrlimit(RLIMIT_FSIZE, &usual); }
    ~Restorer() {
      setrlimit(RLIMIT_FSIZE, &usual);
      std::signal(SIGXFSZ, handler);
    }
    rlimit usual{};
    void (*handler)(int) = std::signal(SIGXFSZ, SIG_IGN);
  };
  const Restorer restorer;
  const rlimit small{static_cast<rlim_t>(bytes), restorer.usual.rlim_max};
  if (rank() == full_rank) setrlimit(RLIMIT_FSIZE, &small);
  return throws<IOError>(text, save);
}

}  // namespace hearth::test
