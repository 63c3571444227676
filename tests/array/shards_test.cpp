#include <hearth/core/halo.hpp>
#include <hearth/core/shards.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "support/serial.hpp"

#if __has_include(<xtensor/xadapt.hpp>) || __has_include(<xtensor/containers/xadapt.hpp>)
#include <hearth/core/xtensor.hpp>
#endif

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(Shards);

/// The entries of `axis` from `begin` to `end`, wrapped round or clipped.
Serial entries(const Serial& x, int axis, Index begin, Index end, bool periodic) {
  const Index n = x.shape[axis];
  std::vector<Index> positions;
  for (Index i = begin; i < end && n > 0; ++i) {
    if (periodic || (i >= 0 && i < n)) positions.push_back(i % n);
  }
  return taken(x, positions, axis);
}

testing::AssertionResult equals(const Tensor& actual, const Serial& expected) {
  return holds(asarray(actual), expected);
}

/// Checks the halo along `axis` of `x`, which holds `whole`.
void expect_halo(const Halo& found, const DNDarray& x, Serial whole, int axis, Index width,
                 bool periodic) {
  Index begin = x.split() ? x.partition().offset(rank()) : 0;
  if (x.split() && x.split() != axis) {
    whole = entries(whole, *x.split(), begin, begin + x.lshape()[*x.split()], false);
    begin = 0;
  }
  const Index end = begin + x.lshape()[axis];
  EXPECT_TRUE(equals(found.before(), entries(whole, axis, begin - width, begin, periodic)));
  EXPECT_TRUE(equals(found.after(), entries(whole, axis, end, end + width, periodic)));
  EXPECT_TRUE(
      equals(found.around(x.larray()), entries(whole, axis, begin - width, end + width, periodic)));
}

TEST_P(Shards, RedistributeGivesTheCountsAsked) {
  const Serial whole = counting({6, 5});
  for_each_layout(whole, [&](const DNDarray& x) {
    for (const int axis : {0, 1}) {
      const Counts counts = spread(whole, axis, float64, 9).partition().counts();
      const DNDarray y = redistribute(x, counts, axis - 2);
      EXPECT_TRUE(holds(y, whole) && y.partition() == Partition(whole.shape, axis, counts));
      y += 1;
      redistribute(y, counts) += 1;
      EXPECT_TRUE(holds(y - 1, whole));
    }
    const DNDarray collected = collect(x, ranks() - 1);
    EXPECT_TRUE(holds(collected, whole) && collected.split() == x.split());
    EXPECT_EQ(collected.larray().size(), !x.split() || rank() == ranks() - 1 ? 30 : 0);
    collected += 1;
    EXPECT_TRUE(holds(x, whole));
  });
}

TEST_P(Shards, HalosReachAcrossShortAndEmptyShards) {
  for (const Shape& shape : {Shape{9, 4}, Shape{4, 0}}) {
    const Serial whole = counting(shape);
    for_each_layout(whole, [&](const DNDarray& x) {
      for (const bool periodic : {false, true}) {
        for (const Index width : {0, 1, 4}) {
          expect_halo(halo(x, width, {periodic}), x, whole, x.split().value_or(0), width, periodic);
        }
        expect_halo(halo(x, 2, {periodic, -1}), x, whole, 1, 2, periodic);
      }
      expect_halo(halo(x, 20), x, whole, x.split().value_or(0), 20, false);
    });
  }
  const Serial whole = counting({3, 8});
  const DNDarray strided = spread(whole, 1, int8, 2).transpose(0, 1)[Slice{.step = 2}];
  expect_halo(halo(strided, 3, {.periodic = true}), strided,
              sliced(permuted(whole, {1, 0}), {Slice{.step = 2}}), 0, 3, true);
}

TEST_P(Shards, OverwritingAnArrayLeavesItsHalosAlone) {
  // The long rows are too long for MPI to copy at the call.
  for (const Index columns : {1, 20'000}) {
    const Index rows = 2 * ranks();
    const DNDarray x = arange(rows * columns).reshape({rows, columns}, 0);
    const Halo first = halo(x, 1, {.periodic = true});
    Pending<Halo> second = ihalo(x, 1, {.periodic = true});
    x.fill_(-1);
    EXPECT_EQ(sum(x).item<Index>(), -x.size());
    const auto row = [&](Index i) { return Tensor::arange(columns) + (i + rows) % rows * columns; };
    for (const Halo& found : {first, second.wait()}) {
      EXPECT_TRUE(array_equal(found.before()[0], row(2 * rank() - 1)));
      EXPECT_TRUE(array_equal(found.after()[0], row(2 * rank() + 2)));
    }
  }
}

TEST_P(Shards, KernelsSeeMatchingBlocks) {
  const Serial whole = counting({5, 4});
  const Serial weights = digits({4}, 1);
  for_each_layout(whole, [&](const DNDarray& x) {
    const DNDarray y =
        map_blocks([](const auto& a, const auto& b, const auto& w) { return (a + b) * w; }, x,
                   spread(whole, 1, float64, 3), spread(weights, 0));
    const auto expected = [](double a, double w) { return 2 * a * w; };
    EXPECT_TRUE(holds(y, combined(whole, weights, expected)) && y.partition() == x.partition());
  });
}

TEST_P(Shards, KernelsMayChangeTheShapeAndDtype) {
  const DNDarray x = spread(counting({9, 2}), 0, float64, 4);
  const DNDarray counts = map_blocks(
      [](const Tensor& shard) { return Tensor::full({1}, shard.shape(0), {.dtype = int16}); }, x);
  EXPECT_EQ(counts.tolist<Index>(), x.partition().counts());
  EXPECT_TRUE(counts.dtype() == int16 && counts.split() == 0);
}

TEST_P(Shards, KernelsWithoutAResultWriteInPlace) {
  for_each_layout(counting({6}), [](const DNDarray& x) {
    const auto add_twice = [](const Tensor& a, const Tensor& b) {
      a += b;
      a += b;
    };
    map_blocks(add_twice, x[Slice{1}], x[Slice{.stop = -1}]);
    EXPECT_TRUE(holds(x, {{6}, {0, 1, 4, 7, 10, 13}}));
    map_blocks([](const Tensor& a) { a.fill_(-1); }, x[Slice{.step = -5}]);
    EXPECT_TRUE(holds(x, {{6}, {-1, 1, 4, 7, 10, -1}}));
  });
}

TEST_P(Shards, OneRanksFailingKernelFailsAll) {
  const auto failing = [](const Tensor&) {
    if (rank() == ranks() - 1) throw IndexError("the cause");
  };
  const auto undefined = [](const Tensor& shard) { return rank() == 0 ? Tensor() : shard; };
  const auto uneven = [](const Tensor&) { return Tensor::ones({1, rank()}); };
  const std::string message = "the cause (on rank " + std::to_string(ranks() - 1) + ")";
  for_each_layout(counting({3}), [&](const DNDarray& x) {
    EXPECT_TRUE(throws<IndexError>(message, [&] { map_blocks(failing, x); }));
    EXPECT_TRUE(throws<ValueError>("undefined tensor", [&] { map_blocks(undefined, x); }));
    if (x.split() && ranks() > 1) {
      EXPECT_TRUE(throws<ValueError>("map_blocks: the pieces", [&] { map_blocks(uneven, x); }));
    }
  });
}

TEST_P(Shards, GradientsAreRightOrRefused) {
  const DNDarray x = full({5}, 3.0, {.split = 0});
  x.larray().requires_grad_();
  sum(map_blocks([](const Tensor& a) { return a * a; }, x).larray()).backward();
  EXPECT_TRUE(near(x.larray().grad(), Values(x.larray().size(), 6)));

  const DNDarray unseen = map_blocks([](const Tensor& a) { return a.detach() * 2; }, x);
  EXPECT_TRUE(throws<ValueError>("map_blocks", [&] { sum(unseen.larray()).backward(); }));
  EXPECT_TRUE(throws<ValueError>("NoGrad", [&] { map_blocks([](const Tensor&) {}, x * 2); }));
}

TEST_P(Shards, ASubgroupCountsItsOwnRanks) {
  const Communicator half = Communicator::world().split(rank() % 2);
  const DNDarray x = arange(half.size(), {.split = 0, .comm = half});
  EXPECT_EQ(halo(x, 1, {.periodic = true}).after().item<int>(), (half.rank() + 1) % half.size());
  const DNDarray y = map_blocks([](const Tensor& a) { return a + 0; }, collect(x));
  EXPECT_TRUE(holds(y, counting({half.size()})) && y.comm() == half);
}

TEST_P(Shards, BadArgumentsThrowOnAllRanks) {
  const DNDarray x = ones({4}, {.split = 0});
  Counts negative(ranks());
  negative.front() += 5;
  negative.back() -= ranks() > 1 ? 1 : 6;
  for (const Counts& counts : {negative, Counts(ranks()), even_counts(4, ranks() + 1)}) {
    EXPECT_TRUE(throws<ValueError>("redistribute: the counts", [&] { redistribute(x, counts); }));
  }
  EXPECT_TRUE(throws<ValueError>("name the axis", [] { redistribute(ones({4}), {4}); }));
  EXPECT_TRUE(throws<ValueError>("collect: rank", [&] { collect(x, ranks()); }));
  EXPECT_TRUE(throws<ValueError>("halo: the width", [&] { halo(x, -1); }));
  EXPECT_TRUE(throws<ValueError>("periodic width of 5", [&] { halo(x, 5, {.periodic = true}); }));
  EXPECT_TRUE(throws<IndexError>("halo: axis 0", [] { halo(array(1), 1); }));
  EXPECT_TRUE(throws<ValueError>("map_blocks: shape (3,)", [&] {
    map_blocks([](const Tensor&, const Tensor&) {}, x, ones({3}));
  }));
}

#ifdef XTENSOR_VERSION_MAJOR
TEST(Xtensor, ViewsServeAsKernels) {
  const Serial whole = counting({5, 3});
  for_each_layout(whole, [&](const DNDarray& x) {
    const auto square = [](const Tensor& shard) {
      auto view = xtensor_view<double>(shard);
      view *= view;
    };
    map_blocks(square, x.transpose(0, 1));
    EXPECT_TRUE(holds(x, combined(whole, whole, std::multiplies<>())));
  });
}
#endif

}  // namespace
}  // namespace hearth::test
