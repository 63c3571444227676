#include <hearth/core/tensor_functions.hpp>

#include "comm/fixtures.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(CommMoving);

/// Makes the tensors of one case: rows of `width` elements.
struct Case {
  Index width;
  DType dtype;
  bool gaps;

  Tensor rows(const Values& values) const {
    const Shape shape{std::ssize(values) / width, width};
    const Tensor x = Tensor::from_vector(values, shape, {dtype});
    return gaps ? strided(x) : x;
  }
  Tensor of(int rank, Index count, Index first = 0) const {
    return rows(elements(rank, count * width, first * width));
  }
  Tensor blank(Index count) const { return rows(Values(count * width)); }
};

void for_every_case(const std::function<void(const Case&)>& check) {
  const auto run = [&](const Case& c) {
    SCOPED_TRACE(testing::Message() << c.width << " of " << c.dtype << ", gaps " << c.gaps);
    check(c);
  };
  for (const DType dtype : all_dtypes) run({3, dtype, false});
  for (const Index width : {1, 400, 5000}) run({width, float64, true});
  const ScopedLimits limits({.message_bytes = 1001});
  run({700, float32, false});
}

/// 0, 1 or 2 rows; the first rank has none.
Index share(int rank) { return rank % 3; }

Counts shares(const Communicator& comm) {
  Counts counts(comm.size());
  for (int r = 0; r < comm.size(); ++r) counts[r] = share(r);
  return counts;
}

TEST_P(CommMoving, BroadcastGatherAndScatter) {
  const Communicator comm;
  const int rank = comm.rank();
  const int root = comm.size() - 1;
  const Counts counts = shares(comm);
  for_every_case([&](const Case& c) {
    Values joined;
    Values firsts;
    for (int r = 0; r < comm.size(); ++r) {
      append(joined, elements(r, share(r) * c.width));
      append(firsts, elements(r, c.width));
    }
    const Tensor uneven = c.rows(joined);
    const Tensor even = c.rows(firsts);
    const Tensor part = c.of(rank, share(rank));
    const Tensor row = c.of(rank, 1)[0];

    const Tensor copy = c.of(rank, 2);
    comm.broadcast(copy, root);
    EXPECT_TRUE(array_equal(copy, c.of(root, 2)));

    EXPECT_TRUE(array_equal(comm.allgather(row), even));
    EXPECT_TRUE(array_equal(comm.allgatherv(part), uneven));
    for (const auto& [result, expected] :
         {std::pair{comm.gather(row, root), even}, {comm.gatherv(part, root), uneven}}) {
      EXPECT_TRUE(rank == root ? array_equal(result, expected) : !result.defined());
    }

    const Tensor one = c.blank(1)[0];
    const Tensor some = c.blank(share(rank));
    comm.scatter(rank == root ? even : Tensor(), one, root);
    comm.scatterv(rank == root ? uneven : Tensor(), some, counts, root);
    EXPECT_TRUE(array_equal(one, row));
    EXPECT_TRUE(array_equal(some, part));
  });
}

TEST_P(CommMoving, AllToAll) {
  const Communicator comm;
  const int rank = comm.rank();
  const auto sent = [](int from, int to) { return share(from + 2 * to + 1); };
  for_every_case([&](const Case& c) {
    Values even;
    Values uneven;
    Counts counts;
    Index total = 0;
    for (int r = 0; r < comm.size(); ++r) {
      Index before = 0;
      for (int to = 0; to < rank; ++to) before += sent(r, to);
      append(even, elements(r, c.width, rank * c.width));
      append(uneven, elements(r, sent(r, rank) * c.width, before * c.width));
      total += counts.emplace_back(sent(rank, r));
    }
    EXPECT_TRUE(array_equal(comm.alltoall(c.of(rank, comm.size())), c.rows(even)));
    EXPECT_TRUE(array_equal(comm.alltoallv(c.of(rank, total), counts), c.rows(uneven)));
  });
}

TEST_P(CommMoving, ExchangeMayOverwriteWhatItSends) {
  const Communicator comm;
  const int next = (comm.rank() + 1) % comm.size();
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  for_every_case([&](const Case& c) {
    std::vector<Tensor> outgoing(comm.size());
    std::vector<Tensor> incoming(comm.size());
    const Tensor x = c.of(comm.rank(), 4);
    outgoing[next] = incoming[previous] = x;
    comm.exchange(outgoing, incoming);
    EXPECT_TRUE(array_equal(x, c.of(previous, 4)));
  });
}

TEST_P(CommMoving, MessagesKeepTheirOrder) {
  const Communicator comm;
  const int next = (comm.rank() + 1) % comm.size();
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();
  for_every_case([&](const Case& c) {
    const Request first = comm.isend(c.of(comm.rank(), 3), next);
    const Request second = comm.isend(c.of(comm.rank(), 0), next);
    const Request tagged = comm.isend(c.of(comm.rank(), 1, 5), next, 7);
    const Request third = comm.isend(c.of(comm.rank(), 3, 1).to(cpu), next);
    EXPECT_TRUE(array_equal(comm.irecv(c.blank(1), previous, 7).wait(), c.of(previous, 1, 5)));
    Pending<Tensor> earlier = comm.irecv(c.blank(3), previous);
    comm.recv(c.blank(0), previous);
    EXPECT_TRUE(array_equal(comm.irecv(c.blank(3), previous).wait(), c.of(previous, 3, 1)));
    EXPECT_TRUE(array_equal(earlier.wait(), c.of(previous, 3)));
  });
}

TEST_P(CommMoving, TransposedDataTravelsInRowOrder) {
  const Communicator comm;
  const int first = 6 * comm.rank();
  const Tensor x = (Tensor::arange(6) + first).reshape({1, 3, 2}).transpose(1, 2);
  Values expected;
  for (int r = 0; r < comm.size(); ++r) {
    for (const int i : {0, 2, 4, 1, 3, 5}) expected.push_back(6 * r + i);
  }
  EXPECT_TRUE(near(comm.allgatherv(x), expected));
}

TEST(CommText, Broadcast) {
  const Communicator comm;
  const int root = comm.size() - 1;
  for (const std::string& text : {std::string(), std::string("a\0b", 3), std::string(9000, 'x')}) {
    EXPECT_EQ(comm.broadcast(comm.rank() == root ? text : "other", root), text);
  }
}

}  // namespace
}  // namespace hearth::test
