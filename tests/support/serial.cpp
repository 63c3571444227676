#include "support/serial.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace hearth::test {
namespace {

Serial tabulated(const Shape& shape, const std::function<double(const Shape& index)>& value) {
  Serial result{shape, {}};
  for (Index flat = 0; flat < size_of(shape); ++flat) {
    Shape index = shape;
    Index rest = flat;
    for (int axis = shape.size() - 1; axis >= 0; rest /= shape[axis--]) {
      index[axis] = rest % shape[axis];
    }
    result.values.push_back(value(index));
  }
  return result;
}

/// Broadcasts: the index may be longer than the shape, and past an extent of 1.
Index flat_position(const Shape& shape, const Shape& index) {
  Index flat = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    flat = flat * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
  }
  return flat;
}

double at(const Serial& x, const Shape& index) { return x.values[flat_position(x.shape, index)]; }

/// Walks the slice as Python defines it.
std::vector<Index> walk(const Slice& slice, Index extent) {
  const bool up = slice.step > 0;
  const auto from_front = [&](Index bound) { return bound < 0 ? bound + extent : bound; };
  Index i = up ? 0 : extent - 1;
  if (slice.start)
    i = up ? std::max(from_front(*slice.start), i) : std::min(from_front(*slice.start), i);
  std::vector<Index> positions;
  for (; i >= 0 && i < extent; i += slice.step) {
    if (slice.stop && (up ? i >= from_front(*slice.stop) : i <= from_front(*slice.stop))) break;
    positions.push_back(i);
  }
  return positions;
}

Serial part_of(const Serial& x, int axis, Index first, Index count) {
  std::vector<Index> positions(count);
  std::iota(positions.begin(), positions.end(), first);
  return taken(x, positions, axis);
}

}  // namespace

Index size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies<>());
}

Serial counting(const Shape& shape) {
  Serial result{shape, Values(size_of(shape))};
  std::iota(result.values.begin(), result.values.end(), 0);
  return result;
}

Serial noise(const Shape& shape, unsigned seed) {
  return {shape, random_values(size_of(shape), seed)};
}

Serial digits(const Shape& shape, unsigned seed) {
  std::mt19937 generator(seed);
  return tabulated(shape, [&](const Shape&) { return static_cast<double>(generator() % 5); });
}

Serial selected_positions(const Shape& shape, const Indexers& key) {
  return sliced(counting(shape), key);
}

Serial sliced(const Serial& x, const Indexers& key) {
  Serial result = x;
  Shape shape;
  int axis = 0;
  for (const Indexer& entry : key) {
    if (const auto* position = std::get_if<Index>(&entry)) {
      result = taken(result, {*position}, axis++);
    } else if (const auto* slice = std::get_if<Slice>(&entry)) {
      result = taken(result, walk(*slice, x.shape[axis]), axis);
      shape.push_back(result.shape[axis++]);
    } else {
      shape.push_back(1);
    }
  }
  while (axis < x.shape.size()) shape.push_back(x.shape[axis++]);
  return {shape, result.values};
}

Serial permuted(const Serial& x, const Shape& axes) {
  Shape shape;
  for (const Index axis : axes) shape.push_back(x.shape[axis]);
  return tabulated(shape, [&](const Shape& index) {
    Shape source = index;
    for (int i = 0; i < axes.size(); ++i) source[axes[i]] = index[i];
    return at(x, source);
  });
}

Serial taken(const Serial& x, const std::vector<Index>& indices, int axis) {
  Shape shape = x.shape;
  shape[axis] = static_cast<Index>(indices.size());
  return tabulated(shape, [&](Shape index) {
    index[axis] = (indices[index[axis]] + x.shape[axis]) % x.shape[axis];
    return at(x, index);
  });
}

Serial combined(const Serial& a, const Serial& b, const std::function<double(double, double)>& op) {
  Shape shape = Shape::filled(std::max(a.shape.size(), b.shape.size()), 1);
  for (const Shape& operand : {a.shape, b.shape}) {
    for (int i = 0; i < operand.size(); ++i) {
      if (operand[i] != 1) shape[shape.size() - operand.size() + i] = operand[i];
    }
  }
  return tabulated(shape, [&](const Shape& index) { return op(at(a, index), at(b, index)); });
}

Serial reduced(const Serial& x, const Axes& axes, bool keepdims,
               const std::function<double(const Values&)>& op) {
  Shape kept;
  Shape squeezed;
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    const bool goes =
        axes.is_all() || std::any_of(axes.list().begin(), axes.list().end(), [&](Index named) {
          return named == axis || named + x.shape.size() == axis;
        });
    kept.push_back(goes ? 1 : x.shape[axis]);
    if (!goes) squeezed.push_back(x.shape[axis]);
  }
  std::vector<Values> groups(size_of(kept));
  tabulated(x.shape, [&](const Shape& index) {
    return groups[flat_position(kept, index)].emplace_back(at(x, index));
  });
  Serial result{keepdims ? kept : squeezed, {}};
  for (const Values& group : groups) result.values.push_back(op(group));
  return result;
}

double total(const Values& values) { return std::accumulate(values.begin(), values.end(), 0.0); }
double mean_of(const Values& values) { return total(values) / static_cast<double>(values.size()); }
double least_of(const Values& values) { return *std::min_element(values.begin(), values.end()); }
double most_of(const Values& values) { return *std::max_element(values.begin(), values.end()); }

double first_min(const Values& values) {
  return static_cast<double>(std::min_element(values.begin(), values.end()) - values.begin());
}

double first_max(const Values& values) {
  return static_cast<double>(std::max_element(values.begin(), values.end()) - values.begin());
}

std::vector<Split> every_split(int ndim) {
  std::vector<Split> splits{std::nullopt};
  for (int axis = 0; axis < ndim; ++axis) splits.emplace_back(axis);
  return splits;
}

DNDarray spread(const Serial& x, Split split, DType dtype, unsigned skew) {
  Partition partition(x.shape, split, ranks());
  Serial part = x;
  if (split) {
    if (skew != 0) {
      std::mt19937 generator(skew);
      Counts counts(ranks());
      for (Index left = x.shape[*split]; left > 0;) {
        const Index run = 1 + static_cast<Index>(generator()) % left;
        counts[generator() % counts.size()] += run;
        left -= run;
      }
      partition = Partition(x.shape, *split, counts);
    }
    part = part_of(x, *split, partition.offset(rank()), partition.count(rank()));
  }
  return {Tensor::from_vector(part.values, part.shape, {.dtype = dtype}), partition, {}};
}

void for_each_layout(const Serial& x, const std::function<void(const DNDarray&)>& check,
                     DType dtype) {
  for (const Split split : splits_of(x.shape)) {
    for (const unsigned skew : {0U, 5U + split.value_or(0)}) {
      if (!split && skew != 0) continue;
      SCOPED_TRACE(testing::Message() << "shape " << x.shape << ", " << dtype << ", split "
                                      << split.value_or(-1) << ", skew " << skew);
      check(spread(x, split, dtype, skew));
    }
  }
}

testing::AssertionResult holds(const DNDarray& actual, const Serial& expected, double tolerance) {
  if (actual.shape() != expected.shape) {
    return testing::AssertionFailure() << "shape " << actual.shape() << ", not " << expected.shape;
  }
  const int own = actual.comm().rank();
  const Partition& cut = actual.partition();
  const Split split = cut.split();
  const Serial part = split ? part_of(expected, *split, cut.offset(own), cut.count(own)) : expected;
  if (actual.lshape() != part.shape) {
    return testing::AssertionFailure()
           << "a shard of " << actual.lshape() << ", not " << part.shape;
  }
  return near(actual.local(), part.values, tolerance);
}

}  // namespace hearth::test
