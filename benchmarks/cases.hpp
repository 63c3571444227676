#pragma once

#include <functional>
#include <hearth/core/creation.hpp>
#include <map>
#include <optional>
#include <string>

namespace bench {

/// What stays the same as ranks are added. Without scaling, that is the whole of an array, and a
/// rank's part of a batch.
enum class Scaling : std::uint8_t { none, strong, weak };

struct Options {
  /// The ranks that run the case.
  hearth::Communicator comm;
  Scaling scaling = Scaling::none;
  /// By default each case has its own.
  std::optional<hearth::Index> batch_size;
  std::string sync = "nonblocking";
  /// Multiplies the first axis of arrays.
  double scale = 1;

  /// The length of a first axis, for work that grows with its `power`.
  hearth::Index rows(hearth::Index usual, int power = 1) const;
  /// The samples of all ranks together, for a case that gives each rank `usual`.
  hearth::Index global_batch(hearth::Index usual) const;
  hearth::ArrayOptions split(std::optional<int> axis,
                             std::optional<hearth::DType> dtype = std::nullopt) const {
    return {.split = axis, .dtype = dtype, .comm = comm};
  }
};

/// A case with its data in place. Both functions are collective.
struct Workload {
  std::function<void()> run;
  /// Whether the runs computed the right thing, as far as this rank can tell.
  std::function<bool()> check;
  /// That this rank trains on in a run, or 0.
  hearth::Index samples = 0;
  /// That a run reads and writes on this rank, or 0.
  hearth::Index bytes = 0;
  /// Runs differ, and repeat after this many.
  hearth::Index period = 1;
};

using Cases = std::map<std::string, std::function<Workload(const Options&)>>;

Cases training_cases();
/// Whether it is a training case that would take a CPU hours, or means nothing there.
bool needs_gpu(const std::string& name);
Cases array_cases();
Cases cluster_cases();
Cases collective_cases();
Cases fft_cases();
Cases file_cases();
Cases linalg_cases();
Cases matmul_cases();
Cases model_cases();
Cases optimizer_cases();

}  // namespace bench
