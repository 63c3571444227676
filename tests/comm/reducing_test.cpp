#include <array>
#include <cmath>
#include <complex>
#include <hearth/core/tensor_functions.hpp>

#include "comm/fixtures.hpp"
#include "comm/segment.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(CommReducing);

double apply(Reduce op, double a, double b) {
  switch (op) {
    case Reduce::Sum: return a + b;
    case Reduce::Prod: return a * b;
    case Reduce::Min: return std::min(a, b);
    case Reduce::Max: return std::max(a, b);
    case Reduce::And: return static_cast<int>(a) & static_cast<int>(b);
    default: return static_cast<int>(a) | static_cast<int>(b);
  }
}

/// The combination of the first `ranks` ranks' values.
Values combined(Reduce op, int ranks, const std::function<Values(int)>& values_of) {
  Values result = values_of(0);
  for (int r = 1; r < ranks; ++r) {
    const Values next = values_of(r);
    for (std::size_t i = 0; i < next.size(); ++i) result[i] = apply(op, result[i], next[i]);
  }
  return result;
}

Values sums(int ranks, Index count, Index first = 0) {
  return combined(Reduce::Sum, ranks, [&](int r) { return elements(r, count, first); });
}

TEST_P(CommReducing, EveryOpAndDtypeMatchesSerial) {
  const Communicator comm;
  for (const DType dtype : all_dtypes) {
    for (const Reduce op :
         {Reduce::Sum, Reduce::Prod, Reduce::Min, Reduce::Max, Reduce::And, Reduce::Or}) {
      SCOPED_TRACE(testing::Message() << dtype << ", op " << static_cast<int>(op));
      const bool bitwise = op == Reduce::And || op == Reduce::Or;
      const bool orders = op == Reduce::Min || op == Reduce::Max;
      if ((bitwise && dtype >= float16) || (orders && is_complex(dtype))) {
        EXPECT_TRUE(throws<TypeError>("not defined for",
                                      [&] { comm.allreduce(Tensor::ones({2}, {dtype}), op); }));
        continue;
      }
      const auto values_of = [&](int rank) {
        Values values = elements(rank, 4200);
        // Products stay within int8.
        const double largest = dtype == bool_ || (op == Reduce::Prod && rank > 2) ? 1 : 4;
        for (double& value : values) value = std::min(value, largest);
        return values;
      };
      const Tensor x = Tensor::from_vector(values_of(comm.rank()), {}, {dtype});
      comm.allreduce(x, op);
      const bool logical = dtype == bool_ && op == Reduce::Sum;
      EXPECT_TRUE(near(x, combined(logical ? Reduce::Or : op, comm.size(), values_of)));
    }
  }
}

TEST_P(CommReducing, EveryFormOnEveryPath) {
  const Communicator comm;
  const int rank = comm.rank();
  const int root = comm.size() / 2;
  for (const Index count : {0, 1, 300, 1100, 70001}) {
    SCOPED_TRACE(count);
    const Values own = elements(rank, count);
    const Values total = sums(comm.size(), count);
    const Tensor data = Tensor::from_vector(own, {}, {float32});
    const auto expect = [&](const Values& values, const std::function<void(const Tensor&)>& call) {
      const Tensor expected = Tensor::from_vector(values, {}, {float32});
      in_every_memory(comm, data, [&](const Tensor& x) {
        call(x);
        EXPECT_TRUE(array_equal(x, expected));
      });
    };
    expect(total, [&](const Tensor& x) { comm.allreduce(x); });
    expect(rank == root ? total : own, [&](const Tensor& x) { comm.reduce(x, Reduce::Sum, root); });
    expect(sums(rank + 1, count), [&](const Tensor& x) { comm.scan(x); });
    expect(rank == 0 ? Values(count) : sums(rank, count), [&](const Tensor& x) { comm.exscan(x); });

    const Index base = count / comm.size();
    const Index extra = count % comm.size();
    const Values part = sums(comm.size(), base + (rank < extra ? 1 : 0),
                             rank * base + std::min<Index>(rank, extra));
    expect(own, [&](const Tensor& x) { EXPECT_TRUE(near(comm.reduce_scatter(x), part)); });
  }
}

TEST_P(CommReducing, ReduceScatterTakesUnevenRows) {
  const Communicator comm;
  for (const Index width : {2, 9000}) {
    Counts counts(comm.size());
    counts.back() += 4;
    counts.front() += 1;
    const Tensor x = Tensor::from_vector(elements(comm.rank(), 5 * width), Shape{5, width});
    const Tensor part = comm.ireduce_scatter(x, Reduce::Sum, counts).wait();
    const Index rows = counts[comm.rank()];
    EXPECT_EQ(part.shape(), (Shape{rows, width}));
    EXPECT_TRUE(near(part, sums(comm.size(), rows * width, comm.rank() == 0 ? 0 : width)));
  }
}

TEST_P(CommReducing, WeightZeroHidesNaN) {
  const Communicator comm;
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    for (const int hidden : {0, comm.size() - 1}) {
      const bool hides = comm.rank() == hidden;
      const Tensor data = Tensor::full({3000}, hides ? NAN : 3, {dtype});
      in_every_memory(comm, data, [&](const Tensor& x) {
        comm.weighted_sum(x, hides ? 0 : 0.5);
        EXPECT_TRUE(near(x, Values(3000, 1.5 * (comm.size() - 1))));
      });
    }
  }
}

TEST_P(CommReducing, SpecialValues) {
  const Communicator comm;
  const int ranks = comm.size();
  // Rounded after each term, the ones would all be lost.
  const Tensor halves = Tensor::full({5000}, comm.rank() == 0 ? 256 : 1, {bfloat16});
  comm.allreduce(halves);
  EXPECT_TRUE(near(halves, Values(5000, BFloat16(static_cast<float>(255 + ranks)))));

  for (const Reduce op : {Reduce::Min, Reduce::Max}) {
    const Tensor x = Tensor::full({}, comm.rank() == ranks / 2 ? NAN : 1.0);
    comm.allreduce(x, op);
    EXPECT_TRUE(std::isnan(x.item<float>()));
  }

  const Tensor turn = Tensor::full({}, std::complex<double>(0, 1), {complex128});
  comm.allreduce(turn, Reduce::Prod);
  const std::array<std::complex<double>, 4> powers = {{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
  EXPECT_EQ(turn.item<std::complex<double>>(), powers.at(ranks % 4));

  const Tensor large = Tensor::full({}, (Index{1} << 55) + 1);
  comm.allreduce(large);
  EXPECT_EQ(large.item<Index>(), ranks * ((Index{1} << 55) + 1));
}

TEST_P(CommReducing, ExscanStartsWithTheIdentity) {
  const Communicator comm;
  const auto first = [&](Reduce op, DType dtype) {
    Tensor x = Tensor::ones({}, {dtype});
    comm.exscan(x, op);
    comm.broadcast(x);
    return x;
  };
  EXPECT_EQ(first(Reduce::Prod, int8).item<int>(), 1);
  EXPECT_EQ(first(Reduce::Max, int16).item<int>(), -32768);
  EXPECT_EQ(first(Reduce::Min, uint64).item<std::uint64_t>(), UINT64_MAX);
  EXPECT_EQ(first(Reduce::And, int32).item<int>(), -1);
  EXPECT_EQ(first(Reduce::Or, bool_).item<int>(), 0);
  EXPECT_EQ(first(Reduce::Max, float16).item<float>(), -INFINITY);
}

TEST(CommLongData, IsReducedInSeveralRounds) {
  const Communicator comm;
  constexpr Index count = 600001;
  const Tensor positions = Tensor::arange(count);
  const Tensor x = positions * (comm.rank() + 1);
  const Tensor y = x.clone();
  comm.allreduce(x);
  comm.scan(y);
  EXPECT_TRUE(array_equal(x, positions * (comm.size() * (comm.size() + 1) / 2)));
  EXPECT_TRUE(array_equal(y, positions * ((comm.rank() + 1) * (comm.rank() + 2) / 2)));
}

TEST(CommSharedMemory, FallsBackWhenShort) {
  // Room for a group's roll calls, but neither for its staging nor for the tensor.
  const ScopedLimits limits({.segment_bytes = 200000});
  const Communicator comm = Communicator::world().duplicate();
  const Tensor x = shared(comm, Tensor::from_vector(elements(comm.rank(), 30000)));
  comm.allreduce(x);
  EXPECT_TRUE(near(x, sums(comm.size(), 30000)));
}

TEST(CommSharedMemory, TensorsOutliveTheirCommunicator) {
  const Communicator comm;
  const Tensor x = shared(comm.duplicate(), Tensor::from_vector(elements(comm.rank(), 9000)));
  const bool available = comm.local_size() > 1 && detail::comm_limits().segment_bytes > 0;
  EXPECT_EQ(detail::Segment::locate(static_cast<std::byte*>(x.raw_data())).segment != 0, available);
  comm.allreduce(x);
  EXPECT_TRUE(near(x, sums(comm.size(), 9000)));
}

}  // namespace
}  // namespace hearth::test
