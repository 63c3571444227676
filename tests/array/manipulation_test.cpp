#include <algorithm>
#include <cmath>
#include <hearth/core/manipulation.hpp>
#include <limits>

#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Manipulation);

using Arrays = std::vector<DNDarray>;

constexpr Index most = std::numeric_limits<Index>::max();
constexpr Index least = std::numeric_limits<Index>::min();

/// `length` entries of `axis`, of which entry i is entry `source(i)` of `x`.
Serial mapped(const Serial& x, int axis, Index length, const std::function<Index(Index)>& source) {
  std::vector<Index> positions(length);
  for (Index i = 0; i < length; ++i) positions[i] = source(i);
  return taken(x, positions, axis);
}

Serial rolled(const Serial& x, Index shift, int axis) {
  const Index n = x.shape[axis];
  return mapped(x, axis, n, [&](Index i) { return (i - shift % n) % n; });
}

Serial joined(const std::vector<Serial>& parts, int axis) {
  Serial result{parts[0].shape, {}};
  result.shape[axis] = 0;
  for (const Serial& part : parts) result.shape[axis] += part.shape[axis];
  const Index rows = size_of(Shape(result.shape.begin(), result.shape.begin() + axis));
  for (Index row = 0; row < rows; ++row) {
    for (const Serial& part : parts) {
      const Index length = size_of(part.shape) / rows;
      const auto first = part.values.begin() + row * length;
      result.values.insert(result.values.end(), first, first + length);
    }
  }
  return result;
}

Serial filled(const Shape& shape, double value) { return {shape, Values(size_of(shape), value)}; }

Serial stretched(const Serial& x, const Shape& shape) {
  return combined(x, filled(shape, 0), std::plus<>());
}

/// Walks out from the array, turning at its ends.
Index padded_source(Index position, Index n, PadMode mode) {
  if (mode == PadMode::wrap) return position % n;
  if (mode == PadMode::edge || n == 1) return std::clamp<Index>(position, 0, n - 1);
  const Index doubled = mode == PadMode::symmetric ? 1 : 0;
  while (position < 0 || position >= n) {
    position = position < 0 ? -position - doubled : 2 * (n - 1) + doubled - position;
  }
  return position;
}

Serial padded(Serial x, const std::vector<PadWidth>& widths, PadMode mode, double value) {
  for (int axis = 0; axis < x.shape.size(); ++axis) {
    const PadWidth width = widths[axis];
    const Index n = x.shape[axis];
    const auto border = [&](Index count) {
      Shape shape = x.shape;
      shape[axis] = count;
      return filled(shape, value);
    };
    x = mode == PadMode::constant ? joined({border(width.before), x, border(width.after)}, axis)
                                  : mapped(x, axis, width.before + n + width.after, [&](Index i) {
                                      return padded_source(i - width.before, n, mode);
                                    });
  }
  return x;
}

/// Whether `y` has the default cut if `x` is split along `axis`, and otherwise the cut of `x`.
bool is_cut_as_promised(const DNDarray& y, const DNDarray& x, int axis) {
  if (y.split() != x.split()) return false;
  if (!x.split() || x.split() == axis) return y.is_balanced();
  return y.partition().counts() == x.partition().counts();
}

TEST_P(Manipulation, AxesAreReorderedInViews) {
  const Serial whole = counting({2, 3, 4});
  for_each_layout(whole, [&](const DNDarray& x) {
    EXPECT_TRUE(holds(permute_dims(x, {1, -1, 0}), permuted(whole, {1, 2, 0})));
    EXPECT_TRUE(holds(swapaxes(x, 0, -1), permuted(whole, {2, 1, 0})));
    EXPECT_TRUE(holds(matrix_transpose(x), permuted(whole, {0, 2, 1})));
    EXPECT_TRUE(holds(moveaxis(x, -1, 0), permuted(whole, {2, 0, 1})));
    EXPECT_TRUE(holds(moveaxis(x, {0, 1}, {-1, -2}), permuted(whole, {2, 1, 0})));
    EXPECT_TRUE(holds(expand_dims(x, -2), {{2, 3, 1, 4}, whole.values}));
    EXPECT_EQ(expand_dims(x).split(), x.split() ? Split(*x.split() + 1) : Split());
    EXPECT_EQ(moveaxis(expand_dims(x), 0, 2).larray().raw_data(), x.larray().raw_data());
  });
}

TEST_P(Manipulation, SqueezeAndFlipPassWritesOn) {
  const Serial whole = counting({1, 5, 1});
  for_each_layout(whole, [&](const DNDarray& x) {
    EXPECT_TRUE(holds(squeeze(x), counting({5})));
    EXPECT_TRUE(holds(squeeze(x, -1), counting({1, 5})));
    squeeze(x) += 1;
    flip(x)[{0, 0}] = 9;
    EXPECT_TRUE(holds(x, {x.shape(), {1, 2, 3, 4, 9}}));
  });
  EXPECT_TRUE(holds(flip(squeeze(ones({1, 1}, {.split = 1}))), {{}, {1}}));
}

TEST_P(Manipulation, FlipsAndTurns) {
  for_each_layout(counting({2, 3}), [](const DNDarray& x) {
    EXPECT_TRUE(holds(flipud(x), {{2, 3}, {3, 4, 5, 0, 1, 2}}));
    EXPECT_TRUE(holds(fliplr(x), {{2, 3}, {2, 1, 0, 5, 4, 3}}));
    EXPECT_TRUE(holds(rot90(x), {{3, 2}, {2, 5, 1, 4, 0, 3}}));
    EXPECT_TRUE(holds(rot90(x, 6), {{2, 3}, {5, 4, 3, 2, 1, 0}}));
    EXPECT_TRUE(holds(rot90(x, -1), {{3, 2}, {3, 0, 4, 1, 5, 2}}));
    EXPECT_TRUE(holds(rot90(x, 1, {-1, 0}), {{3, 2}, {3, 0, 4, 1, 5, 2}}));
    EXPECT_TRUE(holds(rot90(x, 4), counting({2, 3})));
  });
}

TEST_P(Manipulation, FlattenCopiesWhereRavelViews) {
  for (const Shape& shape : {Shape{4, 3}, Shape{0, 2}, Shape{}}) {
    const Serial whole = counting(shape);
    for_each_layout(whole, [&](const DNDarray& x) {
      EXPECT_TRUE(holds(ravel(x), counting({x.size()})));
      EXPECT_TRUE(holds(flatten(x), counting({x.size()})));
      flatten(x) += 1;
      flatten(flip(x)) += 1;
      EXPECT_TRUE(holds(x, whole));
    });
  }
  const DNDarray rows = zeros({4, 3}, {.split = 0});
  ravel(rows) += 1;
  EXPECT_TRUE(holds(rows, filled({4, 3}, 1)));
}

TEST_P(Manipulation, BroadcastsKeepTheirSplit) {
  const Serial whole = counting({4, 1});
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Shape& shape : {Shape{2, 4, 5}, Shape{1, 4, 1}, Shape{2, 4, 0}}) {
      const DNDarray y = broadcast_to(x, shape);
      EXPECT_TRUE(holds(y, stretched(whole, shape)));
      EXPECT_EQ(y.split(), x.split() ? Split(*x.split() + 1) : Split());
    }
    const Arrays pair = broadcast_arrays({x, arange(3, {.split = 0})});
    EXPECT_TRUE(holds(pair[0], stretched(whole, {4, 3})));
    EXPECT_TRUE(holds(pair[1], stretched(counting({3}), {4, 3})));
  });
}

TEST_P(Manipulation, AllRanksRefuseAWriteToABroadcastView) {
  for_each_layout(counting({1, 2}), [&](const DNDarray& x) {
    const DNDarray y = broadcast_to(x, {3, 2});
    EXPECT_TRUE(throws<ValueError>("broadcast view", [&] { y += 1; }));
    EXPECT_TRUE(throws<ValueError>("broadcast view", [&] { y[0] = 7; }));
    EXPECT_TRUE(throws<ValueError>("broadcast view", [&] { y[y > 0] = 7; }));
    EXPECT_TRUE(holds(x, counting({1, 2})));
  });
}

TEST_P(Manipulation, GridsAreCutAlike) {
  for_each_layout(counting({5}), [](const DNDarray& a) {
    for_each_layout(counting({3}), [&](const DNDarray& b) {
      const Arrays xy = meshgrid({a, b, arange(1)});
      EXPECT_TRUE(holds(xy[0], stretched(counting({5, 1}), {3, 5, 1})));
      EXPECT_TRUE(holds(xy[1], stretched(counting({3, 1, 1}), {3, 5, 1})));
      EXPECT_TRUE(holds(xy[2], filled({3, 5, 1}, 0)));
      const Arrays ij = meshgrid({a, b}, {.indexing = GridIndexing::ij});
      EXPECT_TRUE(holds(ij[0], stretched(counting({5, 1}), {5, 3})));
      EXPECT_TRUE(ij[0].partition() == ij[1].partition());
      EXPECT_EQ(ij[1].split(), a.split() ? Split(0) : b.split() ? Split(1) : Split());
    });
    meshgrid({a})[0] += 1;
    EXPECT_TRUE(holds(a, counting({5})));
  });
}

TEST_P(Manipulation, ConcatJoinsAnyCuts) {
  for (const int axis : {0, 1}) {
    const Serial first = counting({5, 4});
    const Serial second = digits(axis == 0 ? Shape{3, 4} : Shape{5, 2}, 1);
    const Serial none{axis == 0 ? Shape{0, 4} : Shape{5, 0}, {}};
    const auto check = [&](const DNDarray& a, const DNDarray& b) {
      const DNDarray y = concat({a, spread(none, a.split(), int8), b, flip(a)}, axis - 2);
      const Serial flipped{first.shape, {first.values.rbegin(), first.values.rend()}};
      EXPECT_TRUE(holds(y, joined({first, second, flipped}, axis)));
      EXPECT_TRUE(y.dtype() == float64 && is_cut_as_promised(y, a.split() ? a : b, axis));
      EXPECT_TRUE(holds(a, first) && holds(b, second));
    };
    for_each_layout(second, [&](const DNDarray& b) {
      for_each_layout(
          first, [&](const DNDarray& a) { check(a, b); }, int16);
    });
  }
  const Arrays unlike{spread(counting({2, 2}), 1), array(4.0), arange(5, 8, {.split = 0})};
  EXPECT_TRUE(holds(concat(unlike, std::nullopt), counting({8})));
}

TEST_P(Manipulation, StacksShapeTheirOperandsAsNumPyDoes) {
  const DNDarray b = spread({{3}, {3, 4, 5}}, 0, float64, 3);
  const Values paired{0, 3, 1, 4, 2, 5};
  for_each_layout(counting({3}), [&](const DNDarray& a) {
    EXPECT_TRUE(holds(stack({a, b}), counting({2, 3})));
    EXPECT_EQ(stack({a, b}).split(), 1);
    EXPECT_TRUE(holds(stack({a, b}, -1), {{3, 2}, paired}));
    EXPECT_TRUE(holds(hstack({a, b, array(6)}), counting({7})));
    EXPECT_TRUE(holds(vstack({a, b}), counting({2, 3})));
    EXPECT_TRUE(holds(dstack({a, b}), {{1, 3, 2}, paired}));
    EXPECT_TRUE(holds(column_stack({a, expand_dims(b, 1)}), {{3, 2}, paired}));
  });
  for_each_layout(counting({2, 2}), [](const DNDarray& x) {
    EXPECT_TRUE(holds(hstack({x, x}), {{2, 4}, {0, 1, 0, 1, 2, 3, 2, 3}}));
    EXPECT_TRUE(holds(vstack({x, x[0]}), {{3, 2}, {0, 1, 2, 3, 0, 1}}));
    EXPECT_TRUE(holds(dstack({x, expand_dims(x, 2)}), {{2, 2, 2}, {0, 0, 1, 1, 2, 2, 3, 3}}));
  });
  EXPECT_TRUE(holds(stack({array(0), array(1)}), counting({2})));
}

TEST_P(Manipulation, SplitsGiveViews) {
  const Serial whole = counting({4, 6, 2});
  const auto columns = [&](const Slice& slice) { return sliced(whole, {Slice{}, slice}); };
  for_each_layout(whole, [&](const DNDarray& x) {
    const Arrays thirds = hsplit(x, 3);
    EXPECT_EQ(thirds.size(), 3);
    for (Index k = 0; k < 3; ++k) EXPECT_TRUE(holds(thirds.at(k), columns({2 * k, 2 * k + 2})));
    EXPECT_EQ(hsplit(x, {3}).size(), 2);
    const Arrays parts = split(x, {4, -5, 9}, -2);
    EXPECT_TRUE(holds(parts.at(0), columns({0, 4})) && holds(parts.at(1), columns({0, 0})));
    EXPECT_TRUE(holds(parts.at(2), columns({1, 6})) && holds(parts.at(3), columns({0, 0})));
    EXPECT_TRUE(holds(vsplit(x, std::vector<Index>{1})[1], sliced(whole, {Slice{1}})));
    EXPECT_TRUE(holds(dsplit(x, 2)[1], sliced(whole, {Slice{}, Slice{}, Slice{1}})));
    for (const DNDarray& part : thirds) part.fill_(7);
    EXPECT_TRUE(holds(x, filled(whole.shape, 7)));
  });
  EXPECT_TRUE(holds(hsplit(arange(4, {.split = 0}), 2)[0], counting({2})));
}

TEST_P(Manipulation, UnstackReplicatesNothingButNumbers) {
  const Serial whole = counting({2, 3, 5});
  for_each_layout(whole, [&](const DNDarray& x) {
    const Arrays entries = unstack(x, -2);
    EXPECT_EQ(entries.size(), 3);
    for (Index i = 0; i < 3; ++i) EXPECT_TRUE(holds(entries.at(i), sliced(whole, {Slice{}, i})));
    EXPECT_EQ(entries[0].split(), x.split() ? Split(std::min(*x.split(), 1)) : Split());
  });
  EXPECT_TRUE(holds(unstack(arange(4, {.split = 0}))[3], {{}, {3}}));
  EXPECT_TRUE(unstack(ones({0, 3}, {.split = 0})).empty());
}

TEST_P(Manipulation, RollShiftsAxesOrTheRowOrder) {
  const Serial whole = counting({3, 5, 2});
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Index shift : std::vector<Index>{0, 1, -7, 13, least}) {
      const DNDarray y = roll(x, shift, -2);
      EXPECT_TRUE(holds(y, rolled(whole, shift, 1)) && is_cut_as_promised(y, x, 1));
      const DNDarray flat = roll(x, shift);
      EXPECT_TRUE(holds(flat, {whole.shape, rolled(counting({30}), shift, 0).values}));
      EXPECT_TRUE(flat.split() == x.split() && flat.is_balanced());
    }
    EXPECT_TRUE(holds(roll(x, {1, 2, 4}, {1, 0, 1}), rolled(whole, 2, 0)));
    EXPECT_TRUE(holds(roll(x, 1, {0, 2}), rolled(rolled(whole, 1, 0), 1, 2)));
    const Serial turned = permuted(whole, {2, 1, 0});
    EXPECT_TRUE(holds(roll(swapaxes(x, 0, 2), 4),
                      {turned.shape, rolled({{30}, turned.values}, 4, 0).values}));
  });
  for_each_layout(counting({0, 3}), [](const DNDarray& x) {
    EXPECT_TRUE(holds(roll(roll(x, 2), 1, {0, 1}), counting({0, 3})));
  });
  EXPECT_TRUE(holds(roll(array(4), 3), {{}, {4}}));
}

TEST_P(Manipulation, ElementsTravelAtMostOnce) {
  const DNDarray x = ones({70, 1000}, {.split = 0});
  const auto rows_sent = [&](const std::function<void()>& work) {
    const CommunicationStats before = communication_stats();
    work();
    const CommunicationStats sent = communication_stats() - before;
    return static_cast<double>(sent.intranode_bytes + sent.internode_bytes) / 4000;
  };
  // The fraction is room for the messages that open a collective.
  const double own = static_cast<double>(x.lshape()[0]) + 0.9;
  EXPECT_LT(rows_sent([&] { roll(x, 35, 0); }), own);
  EXPECT_LT(rows_sent([&] { roll(x, 35'500); }), own);
  EXPECT_LT(rows_sent([&] { roll(x, 1, 0); }), 1.9);
  EXPECT_LT(rows_sent([&] { concat({x, x}); }), 2 * own);
  EXPECT_EQ(rows_sent([&] { tril(tile(roll(concat({x, x}, 1), 1, 1), {2})); }), 0);
  EXPECT_EQ(rows_sent([&] { diagonal(repeat(x, 2, 0)); }), 0);
}

TEST_P(Manipulation, TileRepeatsTheWhole) {
  const Serial whole = counting({1, 5, 2});
  const auto tiled = [&](const Shape& counts) {
    Serial result = whole;
    for (int axis = 0; axis < 3; ++axis) {
      const Index n = whole.shape[axis];
      result = mapped(result, axis, n * counts[axis], [&](Index i) { return i % n; });
    }
    return result;
  };
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Shape& counts : {Shape{3, 2, 1}, Shape{1, 19, 3}, Shape{2, 0, 2}}) {
      EXPECT_TRUE(holds(tile(x, counts), tiled(counts)));
    }
    EXPECT_TRUE(holds(tile(x, {4}), tiled({1, 1, 4})));
    EXPECT_TRUE(is_cut_as_promised(tile(x, {3, 1}), x, 1));
    EXPECT_TRUE(holds(tile(x, {2, 1, 1, 1}), stretched(whole, {2, 1, 5, 2})));
    EXPECT_EQ(tile(x, {0, Index{1} << 40, 1}).size(), 0);
    tile(x, {}) += 1;
    EXPECT_TRUE(holds(x, whole));
  });
}

TEST_P(Manipulation, RepeatRepeatsEachEntry) {
  const Serial whole = counting({4, 3});
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Index count : {0, 1, 3}) {
      const auto source = [&](Index i) { return i / count; };
      EXPECT_TRUE(holds(repeat(x, count, 0), mapped(whole, 0, 4 * count, source)));
      EXPECT_TRUE(holds(repeat(x, count), mapped(counting({12}), 0, 12 * count, source)));
    }
    const DNDarray y = repeat(x, {0, 6, 0, 2}, -2);
    EXPECT_TRUE(holds(y, taken(whole, {1, 1, 1, 1, 1, 1, 3, 3}, 0)) && is_cut_as_promised(y, x, 0));
    EXPECT_TRUE(holds(repeat(x, {0, 0, 0}, 1), counting({4, 0})));
    EXPECT_TRUE(holds(repeat(x, std::vector<Index>{2}, 1), taken(whole, {0, 0, 1, 1, 2, 2}, 1)));
    EXPECT_TRUE(holds(repeat(x[Slice{3}], {2, 0, 1}), {{3}, {9, 9, 11}}));
  });
}

TEST_P(Manipulation, PadExtendsEveryAxisInEveryMode) {
  using enum PadMode;
  const Serial whole = counting({5, 1, 2});
  const std::vector<std::vector<PadWidth>> cases{{{2, 4}, {1, 0}, {0, 0}},
                                                 {{11, 5}, {0, 3}, {4, 1}}};
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const PadMode mode : {constant, edge, reflect, symmetric, wrap}) {
      for (const auto& widths : cases) {
        const DNDarray y = pad(x, widths, {mode, -1});
        EXPECT_TRUE(holds(y, padded(whole, widths, mode, -1)));
        const bool widens_split =
            x.split() && widths[*x.split()].before + widths[*x.split()].after > 0;
        EXPECT_TRUE(is_cut_as_promised(y, x, widens_split ? *x.split() : -1));
      }
      pad(x, 0, {mode}) += 1;
    }
    EXPECT_TRUE(holds(x, whole));
  });
  const DNDarray x = arange(1, 4, {.split = 0});
  EXPECT_TRUE(holds(pad(x, 2, {reflect}), {{7}, {3, 2, 1, 2, 3, 2, 1}}));
  EXPECT_TRUE(holds(pad(x, 2, {symmetric}), {{7}, {2, 1, 1, 2, 3, 3, 2}}));
  EXPECT_TRUE(holds(pad(ones({0, 1}, {.split = 0}), {{1, 2}}, {.value = 5}), filled({3, 4}, 5)));
}

TEST_P(Manipulation, UnfoldListsWindows) {
  const Serial whole = counting({9, 2});
  const std::vector<std::pair<Index, Index>> cases{{3, 1}, {2, 3}, {9, 1}, {4, most}};
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const auto& [size, step] : cases) {
      std::vector<Index> positions;
      const Index count = (9 - size) / step + 1;
      positions.reserve(count * size);
      for (Index i = 0; i < count * size; ++i) positions.push_back(i / size * step + i % size);
      const Serial windows{{count, size, 2}, taken(whole, positions, 0).values};
      const DNDarray y = unfold(x, -2, size, step);
      EXPECT_TRUE(holds(y, permuted(windows, {0, 2, 1})) && is_cut_as_promised(y, x, 0));
    }
  });
}

TEST_P(Manipulation, DiffSubtractsNeighbours) {
  const Serial whole = digits({6, 3}, 2);
  const auto differences = [](const Serial& x) {
    return combined(sliced(x, {Slice{1}}), sliced(x, {Slice{.stop = -1}}), std::minus<>());
  };
  const Serial last = digits({2, 3}, 3);
  for_each_layout(whole, [&](const DNDarray& x) {
    EXPECT_TRUE(holds(diff(x, {.axis = 0, .n = 2}), differences(differences(whole))));
    EXPECT_TRUE(holds(diff(matrix_transpose(x)), permuted(differences(whole), {1, 0})));
    EXPECT_TRUE(holds(diff(x, {.n = 50}), counting({6, 0})));
    EXPECT_TRUE(holds(diff(x, {.n = 0}), whole));
    EXPECT_TRUE(holds(diff(x, {.axis = 0, .prepend = array(7), .append = spread(last, 1)}),
                      differences(joined({filled({1, 3}, 7), whole, last}, 0))));
  });
  EXPECT_TRUE(holds(diff(array({true, true, false, true}, {.split = 0})), {{3}, {0, 1, 1}}));
}

TEST_P(Manipulation, TrianglesGoByGlobalPositions) {
  const Serial whole = combined(counting({2, 4, 5}), filled({}, 1), std::plus<>());
  const Serial distance = combined(counting({5}), counting({4, 1}), std::minus<>());
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const Index offset : std::vector<Index>{0, 2, -1, most, least}) {
      const auto k = static_cast<double>(offset);
      const auto lower = [k](double value, double d) { return d <= k ? value : 0; };
      const auto upper = [k](double value, double d) { return d >= k ? value : 0; };
      EXPECT_TRUE(holds(tril(x, offset), combined(whole, distance, lower)));
      EXPECT_TRUE(holds(triu(x, offset), combined(whole, distance, upper)));
    }
    EXPECT_TRUE(tril(x).partition() == x.partition());
  });
  EXPECT_TRUE(holds(triu(full({2, 2}, NAN, {.split = 0})), {{2, 2}, {NAN, NAN, 0, NAN}}));
}

TEST_P(Manipulation, DiagonalsAreViews) {
  for_each_layout(counting({4, 2, 3}), [](const DNDarray& x) {
    EXPECT_TRUE(holds(diagonal(x, {.axis2 = 2}), {{2, 3}, {0, 7, 14, 3, 10, 17}}));
    EXPECT_TRUE(holds(diagonal(x, {2, -1, 0}), {{2, 2}, {12, 19, 15, 22}}));
    EXPECT_TRUE(holds(diagonal(x, {.offset = -3}), {{3, 1}, {18, 19, 20}}));
    EXPECT_TRUE(holds(diagonal(x, {.offset = least}), counting({3, 0})));
    EXPECT_EQ(diagonal(x).split(), x.split() ? Split(x.split() == 2 ? 0 : 1) : Split());
  });
  for_each_layout(filled({3, 4}, 0), [](const DNDarray& x) {
    diag(x, 1) = arange(1, 4, {.split = 0});
    EXPECT_TRUE(holds(x, {{3, 4}, {0, 1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 3}}));
  });
  for_each_layout({{2}, {1, 2}}, [](const DNDarray& x) {
    EXPECT_TRUE(holds(diag(x), {{2, 2}, {1, 0, 0, 2}}) && is_cut_as_promised(diag(x), x, 0));
    EXPECT_TRUE(holds(diag(x, 1), {{3, 3}, {0, 1, 0, 0, 0, 2, 0, 0, 0}}));
    EXPECT_TRUE(holds(diag(x, -1), {{3, 3}, {0, 0, 0, 1, 0, 0, 0, 2, 0}}));
  });
}

TEST_P(Manipulation, EveryDtypeIsKept) {
  for (const DType dtype : all_dtypes) {
    const DNDarray x = spread({{2}, {1, 0}}, 0, dtype);
    const DNDarray y = tril(diag(pad(roll(concat({x, x}), 1), {{1, 0}}, {.value = 1})));
    EXPECT_EQ(y.dtype(), dtype);
    EXPECT_TRUE(holds(diag(y), {{5}, {1, 0, 1, 0, 1}}));
  }
}

TEST_P(Manipulation, ResultsStayOnTheirSubgroup) {
  const Communicator half = Communicator::world().split(rank() % 2);
  const int scale = 1 + rank() % 2;
  const DNDarray x = arange(1, 4, {.split = 0, .comm = half}) * scale;
  const std::vector<std::pair<DNDarray, int>> cases{
      {concat({x, x}), 12}, {roll(x, 1), 6},          {pad(x, 1), 6},
      {diag(x), 6},         {unfold(x, 0, 2), 8},     {repeat(x, {2, 0, 1}), 5},
      {tile(x, {3}), 18},   {meshgrid({x, x})[1], 18}};
  for (const auto& [y, expected] : cases) {
    EXPECT_TRUE(y.comm() == half);
    EXPECT_EQ(sum(y).item<int>(), expected * scale);
  }
  if (ranks() > 1) {
    EXPECT_TRUE(throws<ValueError>("concat: the arrays are on", [&] { concat({x, ones({3})}); }));
  }
}

TEST_P(Manipulation, BadArgumentsThrowOnAllRanks) {
  const DNDarray x = ones({2, 3}, {.split = 0, .dtype = uint8});
  const DNDarray v = ones({3}, {.split = 0});
  using Cases = std::vector<std::pair<std::string, std::function<void()>>>;
  const Cases bad_axes{{"swapaxes: axis 2", [&] { swapaxes(x, 0, 2); }},
                       {"moveaxis: axis -3", [&] { moveaxis(x, 0, -3); }},
                       {"expand_dims: axis 3", [&] { expand_dims(x, 3); }},
                       {"rot90: axis 1", [&] { rot90(v); }},
                       {"stack: axis 3", [&] { stack({x}, 3); }},
                       {"concat: axis 0", [&] { concat({array(1)}); }},
                       {"roll: axis 2", [&] { roll(x, 1, 2); }},
                       {"diff: axis -1", [&] { diff(array(1)); }}};
  for (const auto& [text, work] : bad_axes) EXPECT_TRUE(throws<IndexError>(text, work)) << text;
  const Cases bad_values{{"permute_dims: (0,)", [&] { permute_dims(x, {0}); }},
                         {"matrix_transpose: expected 2", [&] { matrix_transpose(v); }},
                         {"moveaxis: the axes (0, 1)",
                          [&] {
                            moveaxis(x, {0, 1}, 0);
                          }},
                         {"squeeze: axis 1 of shape (2, 3)", [&] { squeeze(x, 1); }},
                         {"rot90: expected two axes", [&] { rot90(x, 1, {0}); }},
                         {"broadcast_to: shape (2, 3)", [&] { broadcast_to(x, {3}); }},
                         {"broadcast_arrays: shapes",
                          [&] {
                            broadcast_arrays({x, matrix_transpose(x)});
                          }},
                         {"meshgrid: expected vectors", [&] { meshgrid({x}); }},
                         {"concat: there are no arrays", [&] { concat(Arrays()); }},
                         {"concat: shapes (2, 3) and (3,)",
                          [&] {
                            concat({x, v});
                          }},
                         {"stack: shapes (2, 3) and (3,)",
                          [&] {
                            stack({x, v});
                          }},
                         {"hsplit: axis 1 of shape (2, 3)", [&] { hsplit(x, 2); }},
                         {"into 0 equal parts", [&] { split(x, 0); }},
                         {"dsplit: expected 3", [&] { dsplit(x, 1); }},
                         {"roll: the shifts (1, 2)",
                          [&] {
                            roll(x, {1, 2}, 0);
                          }},
                         {"tile: a count cannot be negative", [&] { tile(x, {-1}); }},
                         {"is too large", [&] { tile(x, {most}); }},
                         {"repeat: a count cannot be negative",
                          [&] {
                            repeat(v, {1, -1, 1});
                          }},
                         {"repeat: got 2 counts",
                          [&] {
                            repeat(v, {1, 1});
                          }},
                         {"is too large",
                          [&] {
                            repeat(v, {most, most, 2});
                          }},
                         {"is too large", [&] { repeat(v, most); }},
                         {"pad: a width cannot be negative", [&] { pad(x, -1); }},
                         {"pad: got 2 pairs",
                          [&] {
                            pad(v, {{1, 1}, {1, 1}});
                          }},
                         {"pad: 300 does not fit", [&] { pad(x, 1, {.value = 300}); }},
                         {"pad: axis 0 of shape (0,)", [&] { pad(ones({0}), 1, {PadMode::wrap}); }},
                         {"is too large", [&] { pad(x, most); }},
                         {"1 to 3 entries, not 4", [&] { unfold(v, 0, 4); }},
                         {"unfold: the step", [&] { unfold(v, 0, 1, 0); }},
                         {"diff: n cannot be negative", [&] { diff(v, {.n = -1}); }},
                         {"tril: expected 2", [&] { tril(v); }},
                         {"diagonal: axes (0, -2) repeat", [&] { diagonal(x, {.axis2 = -2}); }},
                         {"diag: expected a vector", [&] { diag(array(1)); }},
                         {"is too large", [&] { diag(v, least); }}};
  for (const auto& [text, work] : bad_values) EXPECT_TRUE(throws<ValueError>(text, work)) << text;
}

}  // namespace
}  // namespace hearth::test
