#pragma once

#include <hearth/core/request.hpp>
#include <hearth/core/tensor.hpp>
#include <string>
#include <vector>

namespace hearth {

namespace detail {
class Group;
}

/// `And` and `Or` are bitwise, for bool and integers. `Min` and `Max` pass NaN on.
enum class Reduce : std::uint8_t { Sum, Prod, Min, Max, And, Or };

/// One number of rows (entries of axis 0) for each rank.
using Counts = std::vector<Index>;

/// What this rank has communicated since the program started, on all communicators.
struct CommunicationStats {
  /// Sent to ranks of its node. Through shared memory, what messages would have carried.
  Index intranode_bytes = 0;
  /// Sent to other nodes, without the headers of MPI and the network.
  Index internode_bytes = 0;
  /// The part of both that went from GPU to GPU.
  Index nccl_bytes = 0;
  /// Spent by the host in blocking calls and in `wait`. A GPU's own waiting is not in it.
  double wait_seconds = 0;
  /// Handed to MPI or NCCL. Shared memory needs none.
  Index messages = 0;
};

CommunicationStats operator-(const CommunicationStats& a, const CommunicationStats& b);

/// Not collective.
CommunicationStats communication_stats();

/// A group of ranks. A handle: copies are the same group, and no destructor is collective.
///
/// Tensors may have any dtype, strides, device and size. Pieces are cut and joined along axis 0.
/// All ranks call the collectives of a communicator in the same order. Each `i` form returns at
/// once, and the tensors given to it must be left alone until it is done. Autograd follows none.
/// If ranks disagree on a collective, or one has bad arguments, all throw the same error.
class Communicator {
 public:
  /// The world, so that a default option means all ranks.
  Communicator();

  static Communicator world();
  /// This rank alone.
  static Communicator self();

  int rank() const;
  int size() const;
  /// Nodes are numbered in the order of their first ranks.
  int node() const;
  int node_of(int rank) const;
  int node_count() const;
  /// This rank's place among the group's ranks on its node, and their number.
  int local_rank() const;
  int local_size() const;

  /// Whether both hold the same ranks in the same order, as a duplicate does.
  bool same_ranks(const Communicator& other) const;
  friend bool operator==(const Communicator&, const Communicator&) = default;

  /// Groups the ranks by `color`, ordered by `key` and then by rank. Collective.
  Communicator split(int color, int key = 0) const;
  /// The same ranks, with an order of collectives of their own. Collective.
  Communicator duplicate() const;
  /// A duplicate that takes each run of `count` ranks for a node, as do the communicators made from
  /// it. The last node may have fewer. Collective.
  Communicator with_ranks_per_node(int count) const;

  void send(const Tensor& x, int destination, int tag = 0) const;
  Request isend(const Tensor& x, int destination, int tag = 0) const;
  /// Fills `x`. A message of another size or dtype is a CommError.
  void recv(const Tensor& x, int source, int tag = 0) const;
  Pending<Tensor> irecv(Tensor x, int source, int tag = 0) const;

  void barrier() const;
  Request ibarrier() const;

  // In place.
  void broadcast(const Tensor& x, int root = 0) const;
  Pending<Tensor> ibroadcast(Tensor x, int root = 0) const;
  /// Only the root's `x` changes.
  void reduce(const Tensor& x, Reduce op = Reduce::Sum, int root = 0) const;
  Pending<Tensor> ireduce(Tensor x, Reduce op = Reduce::Sum, int root = 0) const;
  /// Every rank gets the same bits. 16-bit floats are combined in float32 and rounded once.
  void allreduce(const Tensor& x, Reduce op = Reduce::Sum) const;
  Pending<Tensor> iallreduce(Tensor x, Reduce op = Reduce::Sum) const;
  /// The sum over ranks of `weight * x`, for real floats. Weight 0 adds exact zeros, even to NaN.
  /// With a floating `wire` dtype, each node's sum and the total are rounded to it, and travel so;
  /// where there is one node, each rank's term is.
  void weighted_sum(const Tensor& x, double weight, std::optional<DType> wire = {}) const;
  Pending<Tensor> iweighted_sum(Tensor x, double weight, std::optional<DType> wire = {}) const;
  /// Combines ranks 0 to this one.
  void scan(const Tensor& x, Reduce op = Reduce::Sum) const;
  Pending<Tensor> iscan(Tensor x, Reduce op = Reduce::Sum) const;
  /// Combines the ranks before this one. Rank 0 gets the identity of `op`.
  void exscan(const Tensor& x, Reduce op = Reduce::Sum) const;
  Pending<Tensor> iexscan(Tensor x, Reduce op = Reduce::Sum) const;

  /// This and the following return new tensors, on the device of `x`. All ranks pass the same
  /// `counts`.
  ///
  /// Combines `x` over ranks, and returns this rank's rows. Empty `counts` mean the default cut.
  Tensor reduce_scatter(const Tensor& x, Reduce op = Reduce::Sum, const Counts& counts = {}) const;
  Pending<Tensor> ireduce_scatter(Tensor x, Reduce op = Reduce::Sum,
                                  const Counts& counts = {}) const;
  /// Stacks equal shapes along a new axis 0. `gather` returns an undefined tensor off the root.
  Tensor allgather(const Tensor& x) const;
  Pending<Tensor> iallgather(Tensor x) const;
  Tensor gather(const Tensor& x, int root = 0) const;
  Pending<Tensor> igather(Tensor x, int root = 0) const;
  /// Joins `counts[r]` rows from each rank r.
  Tensor allgatherv(const Tensor& x, const Counts& counts) const;
  Pending<Tensor> iallgatherv(Tensor x, const Counts& counts) const;
  Tensor gatherv(const Tensor& x, const Counts& counts, int root = 0) const;
  Pending<Tensor> igatherv(Tensor x, const Counts& counts, int root = 0) const;
  /// The same, after exchanging the counts.
  Tensor allgatherv(const Tensor& x) const;
  Tensor gatherv(const Tensor& x, int root = 0) const;
  /// Sends row r of `x` to rank r, and returns the rows received.
  Tensor alltoall(const Tensor& x) const;
  Pending<Tensor> ialltoall(Tensor x) const;
  /// Sends the next `send_counts[r]` rows to each rank r, and joins those received in rank order.
  Tensor alltoallv(const Tensor& x, const Counts& send_counts, const Counts& recv_counts) const;
  Pending<Tensor> ialltoallv(Tensor x, const Counts& send_counts, const Counts& recv_counts) const;
  /// The same, after exchanging the counts.
  Tensor alltoallv(const Tensor& x, const Counts& send_counts) const;

  /// Rank r gets row r. The scatters fill `out`, since only the root has `x`; the others may pass
  /// an undefined tensor.
  void scatter(const Tensor& x, const Tensor& out, int root = 0) const;
  Pending<Tensor> iscatter(Tensor x, Tensor out, int root = 0) const;
  /// Rank r gets the next `counts[r]` rows.
  void scatterv(const Tensor& x, const Tensor& out, const Counts& counts, int root = 0) const;
  Pending<Tensor> iscatterv(Tensor x, Tensor out, const Counts& counts, int root = 0) const;

  /// Sends `outgoing[r]` to each rank r, and fills `incoming[r]` from it. Both have an entry for
  /// every rank, undefined where nothing travels. Only the numbers of elements need match.
  void exchange(const std::vector<Tensor>& outgoing, const std::vector<Tensor>& incoming) const;
  Request iexchange(std::vector<Tensor> outgoing, std::vector<Tensor> incoming) const;

  /// Returns the root's text.
  std::string broadcast(const std::string& text, int root = 0) const;

  /// An uninitialised host tensor that the node's other ranks can reach, so that reductions of it,
  /// or of its contiguous views, on this communicator copy nothing. Ordinary memory where shared
  /// memory is short. Collective.
  Tensor empty_shared(const Shape& shape, DType dtype) const;

  /// Runs work that can fail on some ranks only, such as opening a file. If it throws on any, all
  /// throw the lowest such rank's error, of the same class and naming that rank. Collective.
  void fail_together(const std::function<void()>& work) const;

  // For Hearth's own libraries. Like `hearth::detail`, these are not part of the interface.
  explicit Communicator(std::shared_ptr<detail::Group> group);
  const std::shared_ptr<detail::Group>& group() const { return group_; }

 private:
  std::shared_ptr<detail::Group> group_;
};

/// The default cut: the first `total % parts` parts hold one more.
Counts even_counts(Index total, int parts);

}  // namespace hearth
