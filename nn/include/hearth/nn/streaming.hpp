#pragma once

#include <hearth/nn/data.hpp>
#include <string>

namespace hearth::detail {
class StreamingPasses;
}

namespace hearth::nn {

struct StreamingLoaderOptions {
  // These five are as in DataLoaderOptions.
  std::optional<Index> batch_size = std::nullopt;
  std::optional<Index> global_batch_size = std::nullopt;
  bool shuffle = false;
  std::optional<std::uint64_t> seed = std::nullopt;
  bool drop_last = false;
  /// The samples that all ranks together read, and shuffle, at a time. By default 512 MiB of them.
  std::optional<Index> window_size = std::nullopt;
  /// Neighbours in the file that are read as one. By default about 256 KiB, in whole chunks.
  std::optional<Index> block_size = std::nullopt;
  /// Reads the next window on a thread. Turn it off if the program calls the HDF5 library itself.
  bool prefetch = true;
  /// Adds a last field to each batch: the samples' positions in the file, as int64.
  bool with_indices = false;
  std::optional<Device> device = std::nullopt;  ///< By default `get_device()`.
  Communicator comm = {};
};

/// A DataLoader for HDF5 datasets that are larger than memory. It shuffles the file's blocks, and
/// then the samples within each window of blocks. The order does not depend on the rank count.
///
/// Making one, `begin` and each step are collective, so all ranks leave a pass at the same step.
class StreamingLoader {
 public:
  /// Only the latest pass can be continued.
  using Iterator = detail::BatchIterator;

  /// Sample i is entry i of axis 0 of each dataset, in the stored dtype.
  StreamingLoader(const std::string& path, const std::vector<std::string>& datasets,
                  const StreamingLoaderOptions& options = {});
  StreamingLoader(StreamingLoader&&) noexcept = default;
  StreamingLoader& operator=(StreamingLoader&&) noexcept = default;
  ~StreamingLoader() = default;

  Index sample_count() const;

  // These are as in DataLoader.
  Index size() const;
  Index epoch() const;
  void set_epoch(Index epoch);
  StateDict state_dict() const;
  void load_state_dict(const StateDict& state);
  Iterator begin();
  Iterator end() const;

 private:
  std::shared_ptr<detail::StreamingPasses> passes_;
};

}  // namespace hearth::nn
