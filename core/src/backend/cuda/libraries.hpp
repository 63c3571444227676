#pragma once

// The operations that NVIDIA's libraries carry out. Each library starts when it is first needed,
// which takes a large part of a second.

#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {

class Cublas {
 public:
  explicit Cublas(Launcher& gpu);
  ~Cublas();

  void matmul(const MatmulCall& call);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Keeps a library's plans, and starts afresh when ever new shapes have made too many.
template <class Plan, class Make>
const Plan& cached_plan(Launcher& gpu, KeyedCache<Plan>& plans, const KernelKey& key, Make make) {
  constexpr std::size_t max_plans = 4096;
  if (const auto found = plans.find(key); found != plans.end()) return found->second;
  // A captured step may use a plan's kernels for as long as it lives.
  if (plans.size() >= max_plans && !gpu.recorder().has_recorded()) {
    gpu.stream().record()->synchronize();
    plans.clear();
  }
  return plans.emplace(key, make()).first->second;
}

}  // namespace hearth::detail::cuda
