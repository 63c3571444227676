#pragma once

// Sorting, and what rests on it. NaN counts as larger than any number, and -0 as equal to 0.
// Indices are int64. Complex numbers have no order, so only `unique_*` and `isin` take them.
// Autograd follows `sort` and `topk`. Each is collective if an operand is split along an axis that
// it works on.

#include <hearth/core/dndarray.hpp>

namespace hearth {

struct SortOptions {
  int axis = -1;
  bool descending = false;
  /// Has no effect: `argsort` always keeps equal elements in their order.
  bool stable = true;
};

// Along the split axis the result has the default cut, and along another the cut of `x`.
DNDarray sort(const DNDarray& x, const SortOptions& options = {});
DNDarray argsort(const DNDarray& x, const SortOptions& options = {});
Tensor sort(const Tensor& x, const SortOptions& options = {});
Tensor argsort(const Tensor& x, const SortOptions& options = {});

struct TopKOptions {
  int axis = -1;
  bool largest = true;
};

template <class Array>
struct TopK {
  Array values;
  Array indices;
};

/// The first `k` of each sorted line, cut as by `sort`. Of equal elements the earlier comes first.
TopK<DNDarray> topk(const DNDarray& x, Index k, const TopKOptions& options = {});
TopK<Tensor> topk(const Tensor& x, Index k, const TopKOptions& options = {});

struct UniqueAll {
  DNDarray values;
  DNDarray indices;  ///< Where each value first occurs, in row order.
  DNDarray inverse_indices;
  DNDarray counts;
};
struct UniqueCounts {
  DNDarray values;
  DNDarray counts;
};
struct UniqueInverse {
  DNDarray values;
  DNDarray inverse_indices;
};

// The distinct elements, sorted; every NaN is one. If `x` is split they have the default cut.
// `inverse_indices` has the shape and cut of `x`.
DNDarray unique_values(const DNDarray& x);
UniqueCounts unique_counts(const DNDarray& x);
UniqueInverse unique_inverse(const DNDarray& x);
UniqueAll unique_all(const DNDarray& x);

/// Which end of a run of equal elements.
enum class Side : std::uint8_t { left, right };

struct SearchOptions {
  Side side = Side::left;
  /// The indices that sort the vector, if it is not sorted.
  std::optional<DNDarray> sorter = std::nullopt;
};

/// Where each of `values` would go in the ascending vector. The result is cut like `values`.
DNDarray searchsorted(const DNDarray& sorted, const DNDarray& values,
                      const SearchOptions& options = {});

struct IsInOptions {
  bool invert = false;
};

/// Whether each element equals one of `candidates`. The result is cut like `x`.
DNDarray isin(const DNDarray& x, const DNDarray& candidates, const IsInOptions& options = {});

}  // namespace hearth
