// Finding values in a sorted vector. An operand is gathered only if it is no larger than a rank's
// share of the other. Otherwise the two are sorted together, which is balanced for any values.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/histograms.hpp>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/scans.hpp>

#include "array/layout.hpp"
#include "array/selection.hpp"
#include "base/check.hpp"
#include "sorting/sort.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {
namespace {

using detail::fail;
using detail::search_keys;
using detail::to_keys;

bool may_gather(const DNDarray& x, const DNDarray& other) {
  return !x.split() || x.size() <= other.size() / x.comm().size() || x.comm().size() == 1;
}

DNDarray cut_like(const DNDarray& flat, const DNDarray& model) {
  if (!model.split()) return flat.resplit().reshape(model.shape());
  return detail::redistribute(flat.reshape(model.shape(), model.split()), model.partition());
}

DNDarray search_by_merging(const DNDarray& sorted, const DNDarray& values, Side side) {
  // The sort is stable, so whichever is joined first comes first among equals.
  const bool values_first = side == Side::left;
  const DNDarray flat = ravel(values);
  const DNDarray order = argsort(values_first ? concat({flat, sorted}) : concat({sorted, flat}));
  const DNDarray is_value = values_first ? order < flat.size() : order >= sorted.size();
  const DNDarray places = empty_like(flat, {.dtype = int64});
  places[order[is_value] - (values_first ? 0 : sorted.size())] =
      cumulative_sum(logical_not(is_value))[is_value];
  return cut_like(places, values);
}

/// Both have one dtype.
DNDarray search(const DNDarray& sorted, const DNDarray& values, Side side) {
  const Communicator& comm = values.comm();
  if (may_gather(sorted, values)) {
    return {search_keys(to_keys(gather(sorted)), to_keys(values.local()), side), values.partition(),
            comm};
  }
  if (!may_gather(values, sorted)) return search_by_merging(sorted, values, side);
  const Tensor places = search_keys(to_keys(sorted.local()), to_keys(gather(values)), side);
  comm.allreduce(places);
  return detail::redistribute({places, Partition(values.shape()), comm}, values.partition());
}

/// Checks that two arrays can meet, and returns the dtype that they are compared in.
DType checked_comparison(const char* op, const DNDarray& a, const DNDarray& b) {
  detail::check_same_ranks(op, a.comm(), b.comm());
  detail::check_same_device(op, a.local(), b.local());
  return detail::comparison_dtype(op, a.dtype(), b.dtype());
}

DType checked_search(const char* op, const DNDarray& sorted, const DNDarray& values) {
  if (sorted.ndim() != 1) {
    fail<ValueError>("{}: expected a vector to search in, got shape {}", op, sorted.shape());
  }
  const DType dtype = checked_comparison(op, sorted, values);
  detail::check_ordered(op, dtype);
  return dtype;
}

DNDarray contains(const DNDarray& x, const DNDarray& candidates) {
  if (candidates.size() == 0) return zeros_like(x, {.dtype = bool_});
  if (is_complex(x.dtype())) {
    const DNDarray numbers = unique_inverse(concat({ravel(x), candidates})).inverse_indices;
    return cut_like(contains(numbers[Slice{0, x.size()}], numbers[Slice{x.size()}]), x);
  }
  DNDarray sorted = sort(candidates);
  if (may_gather(sorted, x)) sorted.resplit_();
  const DNDarray found = sorted[minimum(search(sorted, x, Side::left), sorted.size() - 1)];
  return x == detail::redistribute(found, x.partition());
}

}  // namespace

DNDarray searchsorted(const DNDarray& sorted, const DNDarray& values,
                      const SearchOptions& options) {
  const DType dtype = checked_search("searchsorted", sorted, values);
  const NoGrad no_grad;
  if (!options.sorter) return search(sorted.astype(dtype), values.astype(dtype), options.side);
  const DNDarray& sorter = *options.sorter;
  if (sorter.shape() != sorted.shape()) {
    fail<ValueError>("searchsorted: the sorter has shape {}, but the vector {}", sorter.shape(),
                     sorted.shape());
  }
  detail::check_same_ranks("searchsorted", sorted.comm(), sorter.comm());
  detail::check_indices("searchsorted", sorter, 0, sorted.size());
  return search(take(sorted, sorter).astype(dtype), values.astype(dtype), options.side);
}

DNDarray isin(const DNDarray& x, const DNDarray& candidates, const IsInOptions& options) {
  const DType dtype = checked_comparison("isin", x, candidates);
  const NoGrad no_grad;
  DNDarray found = contains(x.astype(dtype), ravel(candidates).astype(dtype));
  return options.invert ? logical_not(std::move(found)) : found;
}

DNDarray digitize(const DNDarray& x, const DNDarray& edges, const DigitizeOptions& options) {
  const DType dtype = checked_search("digitize", edges, x);
  const NoGrad no_grad;
  const Side side = options.right ? Side::left : Side::right;
  const DNDarray earlier = edges[Slice{0, -1}];
  const DNDarray later = edges[Slice{1}];
  if (all(earlier <= later)) return search(edges.astype(dtype), x.astype(dtype), side);
  if (!all(earlier >= later)) {
    fail<ValueError>("digitize: the edges must ascend or descend, got {}", to_string(edges));
  }
  return edges.size() - search(flip(edges).astype(dtype), x.astype(dtype), side);
}

}  // namespace hearth
