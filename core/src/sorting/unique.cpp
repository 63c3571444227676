// The distinct elements are the first of each run in the sorted array.

#include <hearth/core/array_functions.hpp>
#include <hearth/core/creation.hpp>
#include <hearth/core/manipulation.hpp>
#include <hearth/core/scans.hpp>
#include <hearth/core/selection.hpp>

#include "array/gradients.hpp"
#include "array/layout.hpp"
#include "sorting/sort.hpp"

namespace hearth {
namespace {

using detail::Wanted;

/// Complex numbers go by their real parts, and then by their imaginary ones.
detail::SortedArray<DNDarray> sort_any(const DNDarray& flat, Wanted wanted) {
  if (!is_complex(flat.dtype())) return detail::sort_along(flat, 0, false, wanted);
  const DNDarray by_imag = argsort(imag(flat));
  const DNDarray order = take(by_imag, argsort(take(real(flat), by_imag)));
  return {take(flat, order), order};
}

class Runs {
 public:
  Runs(const char* op, const DNDarray& x, Wanted wanted)
      : op_(op), x_(x), flat_(ravel(x)), sorted_(sort_any(flat_, wanted)) {
    const DNDarray& values = sorted_.values;
    starts_ = ones_like(values, {.dtype = bool_});
    starts_[Slice{1}] = values[Slice{1}] != values[Slice{0, -1}];
  }

  DNDarray values() const { return detail::not_differentiable(op_, sorted_.values[starts_], x_); }
  DNDarray indices() const { return sorted_.indices[starts_]; }
  /// From the array itself, since sorting with indices drops the sign of a zero.
  DNDarray values_at(const DNDarray& indices) const {
    return detail::not_differentiable(op_, take(flat_, indices), x_);
  }

  DNDarray counts() const {
    const DNDarray end =
        full({}, x_.size(), {.dtype = int64, .device = x_.device(), .comm = x_.comm()});
    return diff(nonzero(starts_)[0], {.append = end}).balance_();
  }

  DNDarray inverse() const {
    const DNDarray numbers = empty_like(sorted_.indices);
    numbers[sorted_.indices] = cumulative_sum(starts_) - 1;
    return detail::redistribute(numbers.reshape(x_.shape(), x_.split()), x_.partition());
  }

 private:
  const char* op_;
  DNDarray x_;
  DNDarray flat_;
  detail::SortedArray<DNDarray> sorted_;
  DNDarray starts_;  // Whether each sorted element differs from the one before, as a NaN does.
};

}  // namespace

DNDarray unique_values(const DNDarray& x) {
  return Runs("unique_values", x, Wanted::keys).values();
}

UniqueCounts unique_counts(const DNDarray& x) {
  const Runs runs("unique_counts", x, Wanted::keys);
  return {runs.values(), runs.counts()};
}

UniqueInverse unique_inverse(const DNDarray& x) {
  const Runs runs("unique_inverse", x, Wanted::both);
  return {runs.values_at(runs.indices()), runs.inverse()};
}

UniqueAll unique_all(const DNDarray& x) {
  const Runs runs("unique_all", x, Wanted::both);
  const DNDarray indices = runs.indices();
  return {runs.values_at(indices), indices, runs.inverse(), runs.counts()};
}

}  // namespace hearth
