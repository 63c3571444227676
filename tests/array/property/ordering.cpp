// Sorting and searching.

#include <algorithm>
#include <hearth/core/histograms.hpp>
#include <hearth/core/sorting.hpp>
#include <numeric>

#include "array/property/case.hpp"

namespace hearth::test::property {
namespace {

/// The stable order. Complex numbers go by their real parts first.
std::vector<Index> order_of(const Numbers& line, bool descending) {
  std::vector<Index> order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) {
    return descending ? precedes(line[b], line[a]) : precedes(line[a], line[b]);
  });
  return order;
}

/// The first `count` values of each sorted line, and their indices.
References leading(const Reference& x, int axis, Index count, bool descending) {
  refuse_if(kind_of(x.dtype) == Kind::complex, "TypeError");
  const auto lines = [&](bool as_indices) {
    return along_lines(x, from_front(axis, x.ndim()), count, as_indices ? int64 : x.dtype,
                       [&](const Numbers& line) {
                         std::vector<Value> sorted;
                         for (const Index i : order_of(line, descending))
                           sorted.push_back(as_indices ? Value(i) : Value(line[i], either_zero));
                         return sorted;
                       });
  };
  return {lines(false), lines(true)};
}

void sort_lines(Case& c) {
  const Operand& x = c.subject(1, 5, c.one_in(20) ? Kind::complex : Kind::floating);
  const SortOptions options{c.axis(x.value.ndim()), c.one_in(2)};
  const bool as_indices = c.one_in(2);
  c.check(
      fmt::format("{}(axis {}, descending {})", as_indices ? "argsort" : "sort", options.axis,
                  options.descending),
      [&] { return as_indices ? argsort(x.array, options) : sort(x.array, options); },
      [&] {
        return leading(x.value, options.axis, x.array.shape(options.axis),
                       options.descending)[as_indices ? 1 : 0];
      });
}

void top_entries(Case& c) {
  const Operand& x = c.subject(1, 5, Kind::floating);
  const TopKOptions options{c.axis(x.value.ndim()), c.one_in(2)};
  const Index extent = x.array.shape(options.axis);
  const Index k = c.between(0, c.one_in(2) ? extent : std::min<Index>(extent, 3));
  c.check_all(
      fmt::format("topk({}, axis {}, largest {})", k, options.axis, options.largest),
      [&] {
        const auto best = topk(x.array, k, options);
        return Arrays{best.values, best.indices};
      },
      [&] { return leading(x.value, options.axis, k, options.largest); });
}

void distinct(Case& c) {
  const Operand& x = c.subject();
  Reference values{{}, x.value.dtype, {}};
  Reference indices{{}, int64, {}};
  Reference counts = indices;
  Reference inverse = cast(x.value, int64);
  for (const Index i : order_of(numbers_of(x.value), false)) {
    if (values.size() == 0 || values.values.back().number != x.value[i]) {
      values.values.emplace_back(x.value[i], either_zero);
      indices.values.emplace_back(i);
      counts.values.emplace_back(0);
    }
    counts.values.back().number += 1;
    inverse.values[i] = values.size() - 1;
  }
  values.shape = indices.shape = counts.shape = {values.size()};
  const Index form = c.below(4);
  const References expected[] = {
      {values}, {values, counts}, {values, inverse}, {values, indices, inverse, counts}};
  const char* const calls[] = {"unique_values()", "unique_counts()", "unique_inverse()",
                               "unique_all()"};
  const auto work = [&]() -> Arrays {
    if (form == 0) return {unique_values(x.array)};
    if (form == 1) {
      const UniqueCounts found = unique_counts(x.array);
      return {found.values, found.counts};
    }
    if (form == 2) {
      const UniqueInverse found = unique_inverse(x.array);
      return {found.values, found.inverse_indices};
    }
    const UniqueAll found = unique_all(x.array);
    return {found.values, found.indices, found.inverse_indices, found.counts};
  };
  c.check_all(calls[form], work, [&] { return expected[form]; });
}

/// Integers meet floats in 64 bits.
DType compared_in(DType a, DType b) {
  const DType common = promoted(a, b);
  return is_inexact(common) ? promoted(common, float64) : common;
}

/// How many of `others` each element of `x` has that `counts` accepts.
Reference tally(const Reference& x, const Reference& others,
                const std::function<bool(Number, Number)>& counts) {
  const DType dtype = compared_in(x.dtype, others.dtype);
  const Numbers list = numbers_of(cast(others, dtype));
  const Reference elements = cast(x, dtype);
  return tabulate(x.shape, int64, [&](const Shape& index) {
    return std::count_if(list.begin(), list.end(), [&, own = elements.at(index)](Number other) {
      return counts(own, other);
    });
  });
}

Reference some_vector(Case& c, const Operand& beside) {
  const Index length = beside.value.size() < 200 && c.one_in(4) ? 40 : c.extent();
  return c.values({length},
                  c.one_in(2) ? beside.value.dtype : c.dtype(Kind::boolean, Kind::floating));
}

void search_vector(Case& c) {
  const Operand& x = c.subject(0, 5, Kind::floating);
  const Reference vector = some_vector(c, x);
  const References sorted = leading(vector, 0, vector.size(), false);
  const bool right = c.one_in(2);
  SearchOptions options{right ? Side::right : Side::left};
  if (c.one_in(4)) options.sorter = c.operand(sorted[1]).array;
  const Operand& haystack = c.operand(options.sorter ? vector : sorted[0]);
  c.check(
      fmt::format("searchsorted(last, first, right {})", right),
      [&] { return searchsorted(haystack.array, x.array, options); },
      [&] {
        return tally(x.value, vector, [&](Number own, Number other) {
          return right ? !precedes(own, other) : precedes(other, own);
        });
      });
}

void find_bins(Case& c) {
  const Operand& x = c.subject(0, 5, Kind::floating);
  Reference vector = some_vector(c, x);
  for (Value& edge : vector.values) edge = is_nan(edge.number) ? 0 : edge.number;
  const Operand& edges = c.operand(leading(vector, 0, vector.size(), c.one_in(2))[0]);
  const bool descends =
      vector.size() > 0 && precedes(edges.value[vector.size() - 1], edges.value[0]);
  const bool right = c.one_in(2);
  c.check(
      fmt::format("digitize(right {})", right),
      [&] { return digitize(x.array, edges.array, {right}); },
      [&] {
        return tally(x.value, vector, [&](Number own, Number edge) {
          return (right ? precedes(edge, own) : !precedes(own, edge)) != descends;
        });
      });
}

void membership(Case& c) {
  const Operand& x = c.subject();
  const Shape shape = x.value.size() < 50 ? c.shape(0, 2) : Shape{c.extent()};
  const Operand& candidates = c.operand(shape, c.dtype_beside(x.value.dtype));
  const bool invert = c.one_in(2);
  c.check(
      fmt::format("isin(invert {})", invert),
      [&] { return isin(x.array, candidates.array, {invert}); },
      [&] {
        const Reference matches = tally(x.value, candidates.value, std::equal_to<>());
        return tabulate(matches.shape, bool_, [&](const Shape& index) {
          return (matches.at(index) == Number(0)) == invert;
        });
      });
}

}  // namespace

Operations ordering_operations() {
  return {sort_lines, sort_lines,    sort_lines, top_entries, distinct,
          distinct,   search_vector, find_bins,  membership};
}

}  // namespace hearth::test::property
