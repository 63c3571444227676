#pragma once

#include <functional>
#include <hearth/core/shape.hpp>
#include <map>
#include <optional>
#include <string>

namespace bench {

struct Options {
  /// By default each case has its own.
  std::optional<hearth::Index> batch_size;
  bool blocking = false;
  /// Multiplies the first axis of arrays.
  hearth::Index scale = 1;
};

/// A case with its data in place. Both functions are collective.
struct Workload {
  std::function<void()> run;
  /// Whether the runs computed the right thing.
  std::function<bool()> check;
  /// That one rank trains on in a run, or 0.
  hearth::Index samples = 0;
  /// That a run reads and writes on one rank, or 0.
  hearth::Index bytes = 0;
};

using Cases = std::map<std::string, std::function<Workload(const Options&)>>;

Cases training_cases();
/// Whether it is a training case that would take a CPU hours, or means nothing there.
bool needs_gpu(const std::string& name);
Cases array_cases();
Cases cluster_cases();
Cases fft_cases();
Cases file_cases();
Cases linalg_cases();
Cases matmul_cases();
Cases model_cases();
Cases optimizer_cases();

}  // namespace bench
