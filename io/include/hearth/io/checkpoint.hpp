#pragma once

// A checkpoint is one HDF5 file with a version and a checksum. It replaces the last one only when
// all of it is on the disk. Saving and loading are collective, and fail on all ranks alike.

#include <functional>
#include <hearth/core/state_dict.hpp>
#include <string>
#include <vector>

namespace hearth::io {

struct CheckpointOptions {
  Communicator comm = {};  ///< The ranks that save and load, and that hold the DNDarrays.
};

/// Tensors and scalars are taken from rank 0. Each rank writes its own part of the other entries.
void save_checkpoint(const StateDict& state, const std::string& path,
                     const CheckpointOptions& options = {});

/// Verifies the whole file, and then reads it into host memory, on any number of ranks. Split
/// arrays get the default cut. A damaged file is an IOError.
StateDict load_checkpoint(const std::string& path, const CheckpointOptions& options = {});

/// The parts of a run, saved and restored together with every rank's random state.
///
///     io::Checkpoint checkpoint("run.h5");
///     checkpoint.add("model", net).add("optimizer", adam).add("loader", loader);
///     checkpoint.resume();
///     // After any step: checkpoint.save();
///
/// It refers to its parts, which must outlive it. All ranks add the same, in the same order, which
/// is also the order of loading.
class Checkpoint {
 public:
  explicit Checkpoint(std::string path, CheckpointOptions options = {});

  /// Anything with `state_dict` and `load_state_dict`.
  template <class Part>
    requires requires(Part& part) { part.load_state_dict(part.state_dict()); }
  Checkpoint& add(const std::string& name, Part& part) {
    return add(
        name, [&part] { return part.state_dict(); },
        [&part](const StateDict& state) { part.load_state_dict(state); });
  }

  /// A variable that is the same on all ranks, such as a count of steps.
  template <Element T>
  Checkpoint& add(const std::string& name, T& number) {
    return add_value(
        name, [&number] { return Scalar(number); },
        [&number](const StateDict& state) { number = state.scalar("value").to<T>(); });
  }

  /// These are loaded in place, and keep their device and cut. The shape and dtype must match.
  Checkpoint& add(const std::string& name, Tensor& tensor);
  Checkpoint& add(const std::string& name, DNDarray& array);

  /// `set` gets entries in host memory. Both may be collective.
  Checkpoint& add(const std::string& name, std::function<StateDict()> get,
                  std::function<void(const StateDict&)> set);

  void save() const;
  /// If the file is damaged or lacks a part, nothing is touched. If a part refuses its state, the
  /// parts get their previous states back. Parts that only the file has are passed over.
  void load() const;
  /// Loads, or returns false if there is no file yet.
  bool resume() const;

  const std::string& path() const { return path_; }

 private:
  struct Part {
    std::string name;
    std::function<StateDict()> get;
    std::function<void(const StateDict&)> set;
  };

  Checkpoint& add_value(const std::string& name, std::function<StateDict::Value()> get,
                        std::function<void(const StateDict&)> set);

  std::string path_;
  CheckpointOptions options_;
  std::vector<Part> parts_;
};

}  // namespace hearth::io
