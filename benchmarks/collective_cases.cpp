#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;

/// 16 MB of float32.
constexpr ht::Index usual_elements = 4'000'000;

/// Whole numbers, whose sums over a million ranks are exact.
ht::Tensor values_of(int rank, ht::Index count) {
  return ((ht::Tensor::arange(count) + rank) % 7).astype(ht::float32);
}

ht::Tensor sum_over(int ranks, ht::Index count) {
  ht::Tensor total = ht::Tensor::zeros({count});
  for (int rank = 0; rank < std::min(ranks, 7); ++rank) {
    total += values_of(rank, count) * ((ranks - rank + 6) / 7);
  }
  return total;
}

/// These are the same for each rank in both kinds of scaling.
ht::Index fixed_length(const Options& options) {
  return std::max<ht::Index>(std::llround(usual_elements * options.scale), 1);
}

Workload allreduce(const ht::Communicator& comm, ht::Index count) {
  // Zeros stay finite however often they are summed.
  const ht::Tensor zeros = ht::Tensor::zeros({count});
  const auto check = [=] {
    const ht::Tensor x = values_of(comm.rank(), count);
    comm.allreduce(x);
    return array_equal(x, sum_over(comm.size(), count));
  };
  return {[=] { comm.allreduce(zeros); }, check};
}

Workload broadcast(const Options& options) {
  const ht::Tensor x = values_of(options.comm.rank(), fixed_length(options));
  return {[=] { options.comm.broadcast(x); },
          [=] { return array_equal(x, values_of(0, x.size())); }};
}

Workload reduce_scatter(const Options& options) {
  const ht::Communicator& comm = options.comm;
  const ht::Index length = std::max<ht::Index>(fixed_length(options) / comm.size(), 1);
  const ht::Tensor x = values_of(comm.rank(), length * comm.size());
  const auto check = [=] {
    return array_equal(comm.reduce_scatter(x),
                       sum_over(comm.size(), x.size()).narrow(0, comm.rank() * length, length));
  };
  return {[=] { comm.reduce_scatter(x); }, check};
}

Workload allgather(const Options& options) {
  const ht::Communicator& comm = options.comm;
  const ht::Index length = std::max<ht::Index>(fixed_length(options) / comm.size(), 1);
  const ht::Tensor x = values_of(comm.rank(), length);
  const auto check = [=] {
    const ht::Tensor rows = comm.allgather(x);
    bool is_right = true;
    for (int r = 0; r < comm.size(); ++r) is_right &= array_equal(rows[r], values_of(r, length));
    return is_right;
  };
  return {[=] { comm.allgather(x); }, check};
}

Workload alltoall(const Options& options) {
  const ht::Communicator& comm = options.comm;
  const ht::Index ranks = comm.size();
  const ht::Index length = std::max<ht::Index>(options.rows(usual_elements) / ranks / ranks, 1);
  const ht::Tensor x = values_of(comm.rank(), ranks * length).reshape({ranks, length});
  const auto check = [=] {
    const ht::Tensor rows = comm.alltoall(x);
    const auto shift = static_cast<int>(comm.rank() * length % 7);
    bool is_right = true;
    for (int r = 0; r < ranks; ++r) is_right &= array_equal(rows[r], values_of(r + shift, length));
    return is_right;
  };
  return {[=] { comm.alltoall(x); }, check};
}

}  // namespace

Cases collective_cases() {
  return {
      {"allreduce-small", [](const Options& options) { return allreduce(options.comm, 1); }},
      {"allreduce-medium", [](const Options& options) { return allreduce(options.comm, 8192); }},
      {"allreduce",
       [](const Options& options) { return allreduce(options.comm, fixed_length(options)); }},
      {"broadcast", broadcast},
      {"reduce-scatter", reduce_scatter},
      {"allgather", allgather},
      {"alltoall", alltoall}};
}

}  // namespace bench
