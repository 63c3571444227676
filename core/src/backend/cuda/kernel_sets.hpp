#pragma once

// The groups of kernels that have an interface of their own. Making one costs nothing.

#include <memory>
#include <mutex>

#include "backend/cuda/launcher.hpp"

namespace hearth::detail::cuda {

/// A launcher, and the lock that all its users take.
struct SharedLauncher {
  struct Turn {
    std::lock_guard<std::mutex> lock;
    CurrentContext current;
    KernelClock::Span span;
  };

  /// Takes the lock and makes the GPU current, until the end of the scope. `name` is for the
  /// timeline.
  [[nodiscard]] Turn take_turn(const char* name) const {
    return {std::lock_guard(mutex), gpu.context().select(), gpu.time(name)};
  }

  Launcher& gpu;
  std::mutex& mutex;
};

std::shared_ptr<LinalgKernels> make_linalg_kernels(SharedLauncher launcher);
std::shared_ptr<FourierKernels> make_fourier_kernels(SharedLauncher launcher);
std::shared_ptr<DistanceKernels> make_distance_kernels(SharedLauncher launcher);

}  // namespace hearth::detail::cuda
