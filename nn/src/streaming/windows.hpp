#pragma once

// The order of a streamed epoch. Plain arithmetic with no table, which every rank does for itself.

#include <hearth/nn/streaming.hpp>

#include "data/schedule.hpp"
#include "hdf5/row_reader.hpp"

namespace hearth::detail {

Index sample_bytes(const RowReader::Field& field);

/// The file is cut into blocks, of which only the last may be short.
struct Blocking {
  Index samples = 0;
  Index block_size = 1;
  Index window_blocks = 1;  ///< At most.

  /// Windows are made equally long, so that none is left with a block or two to shuffle.
  Index window_count() const;
};

/// Fills in the sizes that `options` leave open. They never depend on the ranks.
Blocking choose_blocking(const std::vector<RowReader::Field>& fields,
                         const nn::StreamingLoaderOptions& options);

/// Which samples to fetch: those of a window that stand from `first_position` on in the epoch.
struct WindowKey {
  Index epoch = 0;
  Index window = 0;
  Index first_position = 0;
  std::optional<std::uint64_t> seed;

  friend bool operator==(const WindowKey&, const WindowKey&) = default;
};

/// An epoch puts the blocks in an order, and cuts that into windows. Each rank reads a run of a
/// window's blocks. The window's samples, numbered along its blocks, get an order of their own.
class SampleWindow {
 public:
  struct Run {
    Index first;
    Index count;
  };

  SampleWindow(const Blocking& blocking, const WindowKey& key, int ranks);
  /// The window that holds `key.first_position`; `key.window` is ignored.
  static Index containing(const Blocking& blocking, const WindowKey& key);

  /// The position in the epoch after its last sample.
  Index end() const { return begin_ + cut_.shape()[0]; }
  /// Its samples, cut as the ranks read them.
  const Partition& cut() const { return cut_; }
  /// The parts of the file that a rank reads, in turn.
  std::vector<Run> runs(int rank) const;
  /// Its `global_indices` are numbers within the window.
  Route route(const Schedule& schedule, int rank) const;
  Index position_in_file(Index sample) const;

 private:
  WindowKey key_;
  Index begin_ = 0;
  std::vector<Run> blocks_;
  Partition block_starts_;  // Its samples, cut into its blocks.
  Partition readers_;       // Its blocks, cut over the ranks.
  Partition cut_;
};

}  // namespace hearth::detail
