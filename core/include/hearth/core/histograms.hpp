#pragma once

// Counting elements into bins. Counts are int64, and weighted ones float64. They are replicated,
// and the call is collective if an operand is split. Autograd follows none of these.

#include <hearth/core/dndarray.hpp>

namespace hearth {

struct BinRange {
  double low = 0;
  double high = 1;
};

struct HistogramOptions {
  /// What equal bins span. By default, the elements.
  std::optional<BinRange> range = std::nullopt;
  /// One for each element.
  std::optional<DNDarray> weights = std::nullopt;
  /// Scales the counts so that their integral is 1.
  bool density = false;
};

struct Histogram {
  DNDarray counts;
  DNDarray edges;
};

// A bin holds its lower edge, and the last one its upper edge too. Other elements are left out.
Histogram histogram(const DNDarray& x, Index bins = 10, const HistogramOptions& options = {});
Histogram histogram(const DNDarray& x, const DNDarray& edges, const HistogramOptions& options = {});

struct BincountOptions {
  std::optional<DNDarray> weights = std::nullopt;
  Index minlength = 0;
};

/// How often each of 0, 1, 2 ... occurs in a vector of integers.
DNDarray bincount(const DNDarray& x, const BincountOptions& options = {});

struct DigitizeOptions {
  /// Whether a bin holds its larger edge, and not its smaller.
  bool right = false;
};

/// The bin of each element, where bin i ends at `edges[i]`. The edges ascend or descend. The result
/// is cut like `x`.
DNDarray digitize(const DNDarray& x, const DNDarray& edges, const DigitizeOptions& options = {});

}  // namespace hearth
