#pragma once

// Functions that rearrange the elements of distributed arrays. Unless said, a result has the cut of
// its operand, along whichever axis that has become, and the call is not collective.

#include <hearth/core/dndarray.hpp>

namespace hearth {

// Views.
DNDarray permute_dims(const DNDarray& x, const Shape& axes);
DNDarray swapaxes(const DNDarray& x, int axis0, int axis1);
/// Swaps the last two axes.
DNDarray matrix_transpose(const DNDarray& x);
/// The other axes keep their order.
DNDarray moveaxis(const DNDarray& x, const Axes& source, const Axes& destination);
/// `axis` is the place of the new axis in the result.
DNDarray expand_dims(const DNDarray& x, int axis = 0);

// Views too, unless they drop or reverse the split axis. That is collective, and gives what
// indexing does: a copy that passes writes on, replicated or with the default cut.

/// Removes axes of length 1, by default all of them.
DNDarray squeeze(const DNDarray& x, const Axes& axes = {});
DNDarray flip(const DNDarray& x, const Axes& axes = {});
DNDarray flipud(const DNDarray& x);
DNDarray fliplr(const DNDarray& x);
/// Quarter turns from the first of two axes towards the second.
DNDarray rot90(const DNDarray& x, int turns = 1, const Shape& axes = {0, 1});

struct ReshapeOptions {
  std::optional<int> new_split = std::nullopt;
  /// True always copies, and false makes a copy that is needed a ValueError.
  std::optional<bool> copy = std::nullopt;
};

/// `x.reshape`, with a say in whether it copies. Collective if `x` or the result is split.
DNDarray reshape(const DNDarray& x, const Shape& shape, const ReshapeOptions& options);

/// The elements in row order, as `reshape` gives them, so perhaps as a view. Collective if split.
DNDarray ravel(const DNDarray& x);
/// The same, and always a copy.
DNDarray flatten(const DNDarray& x);

/// A view, not to be written to. If it stretches the split axis, the one entry of that is gathered
/// and the result has the default cut.
DNDarray broadcast_to(const DNDarray& x, const Shape& shape);
/// Each as `broadcast_to` gives it, so each with its own split.
std::vector<DNDarray> broadcast_arrays(const std::vector<DNDarray>& arrays);

/// `xy` swaps the first two axes of a grid, so that the first vector runs along its rows.
enum class GridIndexing : std::uint8_t { xy, ij };

struct MeshgridOptions {
  GridIndexing indexing = GridIndexing::xy;
};

/// Copies, all cut like the first split vector. Any other split vector is gathered.
std::vector<DNDarray> meshgrid(const std::vector<DNDarray>& vectors,
                               const MeshgridOptions& options = {});

// Joining copies and promotes. The result is split like the first split operand: with the default
// cut if that is along the joined axis, and otherwise with its cut. Collective if any is split.

/// Without an axis, the arrays are flattened first.
DNDarray concat(const std::vector<DNDarray>& arrays, std::optional<int> axis = 0);
DNDarray stack(const std::vector<DNDarray>& arrays, int axis = 0);
DNDarray hstack(const std::vector<DNDarray>& arrays);
DNDarray vstack(const std::vector<DNDarray>& arrays);
DNDarray dstack(const std::vector<DNDarray>& arrays);
DNDarray column_stack(const std::vector<DNDarray>& arrays);

/// How to divide an axis: `3` is three equal parts, and `{3}` two parts that meet at position 3.
class Sections {
 public:
  Sections(Index count) : count_(count) {}
  Sections(std::initializer_list<Index> positions) : positions_(positions) {}
  Sections(std::vector<Index> positions) : positions_(std::move(positions)) {}

  std::optional<Index> count() const { return count_; }
  const std::vector<Index>& positions() const { return positions_; }

 private:
  std::optional<Index> count_;
  std::vector<Index> positions_;
};

// Views. Parts of the split axis stay on the ranks that hold them, so they are unbalanced.
std::vector<DNDarray> split(const DNDarray& x, const Sections& sections, int axis = 0);
std::vector<DNDarray> hsplit(const DNDarray& x, const Sections& sections);
std::vector<DNDarray> vsplit(const DNDarray& x, const Sections& sections);
std::vector<DNDarray> dsplit(const DNDarray& x, const Sections& sections);

/// A view of each entry of `axis`. Along the split axis it is collective and gives copies, split
/// along their longest axis with the default cut; those of a vector are replicated.
std::vector<DNDarray> unstack(const DNDarray& x, int axis = 0);

// Copies. One that works along the split axis is collective, and has the default cut.

/// Moves entries towards the end and round to the start. Without axes it shifts the row order.
DNDarray roll(const DNDarray& x, Index shift, const Axes& axes = {});
DNDarray roll(const DNDarray& x, const Shape& shifts, const Axes& axes);

/// `repetitions` and the shape are matched from their ends.
DNDarray tile(const DNDarray& x, const Shape& repetitions);

/// Repeats each entry, by default of `ravel(x)`. With one count for all, the entries stay on their
/// ranks, so the cut is scaled and nothing is sent.
DNDarray repeat(const DNDarray& x, Index count, std::optional<int> axis = std::nullopt);
DNDarray repeat(const DNDarray& x, const std::vector<Index>& counts,
                std::optional<int> axis = std::nullopt);
/// The counts are integers, cut in any way. Split ones split a replicated `x` along the axis, and
/// are gathered if it is split along another. Collective if either is split.
DNDarray repeat(const DNDarray& x, const DNDarray& counts, std::optional<int> axis = std::nullopt);

/// Before 1 2 3 these put the value, 1 1, 3 2, 2 1 and 2 3.
enum class PadMode : std::uint8_t { constant, edge, reflect, symmetric, wrap };

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;
};

struct PadWidth {
  Index before = 0;
  Index after = 0;
};

DNDarray pad(const DNDarray& x, Index width, const PadOptions& options = {});
/// One pair of widths for each axis, or one for all.
DNDarray pad(const DNDarray& x, const std::vector<PadWidth>& widths,
             const PadOptions& options = {});

/// The windows of `size` entries that start every `step`. `axis` then counts the windows, and a new
/// last axis runs through each.
DNDarray unfold(const DNDarray& x, int axis, Index size, Index step = 1);

struct DiffOptions {
  int axis = -1;
  /// How many times to take the difference.
  int n = 1;
  // Joined to the array first, unless `n` is 0. One of shape () stands for a whole entry.
  std::optional<DNDarray> prepend = std::nullopt;
  std::optional<DNDarray> append = std::nullopt;
};

/// Each entry less the one before it; for bool, whether they differ. Along the split axis it is
/// collective, and the result is cut like the slice from `n` on.
DNDarray diff(const DNDarray& x, const DiffOptions& options = {});

// Copies of a matrix, or of a stack of them, with zeros above or below a diagonal. An offset counts
// from the main diagonal upwards.
DNDarray tril(const DNDarray& x, Index offset = 0);
DNDarray triu(const DNDarray& x, Index offset = 0);

struct DiagonalOptions {
  Index offset = 0;
  int axis1 = 0;
  int axis2 = 1;
};

/// A view without the two axes, and with the diagonal as its last. That is split if either was.
DNDarray diagonal(const DNDarray& x, const DiagonalOptions& options = {});

/// A matrix's `diagonal`, or a new matrix with a vector on that diagonal. A split vector makes the
/// call collective, and gives the default cut of the rows.
DNDarray diag(const DNDarray& x, Index offset = 0);

}  // namespace hearth
