#include <hearth/core/array_functions.hpp>
#include <hearth/core/quantiles.hpp>
#include <hearth/core/sorting.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <numeric>

#include "cluster/lloyd.hpp"
#include "samples.hpp"
#include "tensor/take.hpp"

namespace hearth::detail {
namespace {

/// How many members each cluster has here, from the sorted labels.
std::vector<Index> local_sizes(const Tensor& sorted_labels, Index clusters) {
  const auto alone = [](const Tensor& x) {
    return DNDarray(x, Partition(x.shape()), Communicator::self());
  };
  const Tensor labels = Tensor::arange(clusters, {sorted_labels.dtype(), sorted_labels.device()});
  auto sizes =
      searchsorted(alone(sorted_labels), alone(labels), {.side = Side::right}).tolist<Index>();
  std::adjacent_difference(sizes.begin(), sizes.end(), sizes.begin());
  return sizes;
}

/// Calls `center_of` with the members of each cluster that has any. They stay on their ranks, and
/// in their order.
Tensor for_each_cluster(const Clusters& clusters, Tensor (*center_of)(const DNDarray&)) {
  const DNDarray& rows = clusters.rows;
  const Index count = clusters.centers.shape(0);
  const Tensor order = argsort(clusters.assignment.labels);
  const auto here = local_sizes(take_unchecked(clusters.assignment.labels, order, 0), count);
  const Communicator comm = holders_of(rows);
  const Tensor sizes = comm.allgather(Tensor::from_vector(here, std::nullopt, {.device = cpu}));

  Tensor centers = clusters.centers.clone();
  Index first = 0;
  for (Index cluster = 0; cluster < count; first += here[cluster++]) {
    const Counts counts = sizes[{ellipsis, cluster}].tolist<Index>();
    const Shape shape{std::accumulate(counts.begin(), counts.end(), Index{0}), rows.shape(1)};
    if (shape[0] == 0) continue;
    const Tensor members = take_unchecked(rows.local(), order.narrow(0, first, here[cluster]), 0);
    const Partition partition = rows.split() ? Partition(shape, 0, counts) : Partition(shape);
    centers[cluster] = center_of({members, partition, comm});
  }
  return centers;
}

Tensor median_of(const DNDarray& members) { return gather(median(members, 0)); }

Tensor medoid_of(const DNDarray& members) {
  const Tensor middle = median_of(members).reshape({1, -1});
  const Tensor distances = pairwise(middle, members.local(), Norm::manhattan)[0];
  return gather(members[argmin(cut_like_rows(distances, members)).item<Index>()]);
}

}  // namespace

Tensor means_of(const Clusters& clusters) {
  const DType dtype = clusters.centers.dtype();
  const auto mean = [dtype](auto center, auto offset, auto size) {
    return (center + offset / maximum(size, 1)).astype(dtype);
  };
  return fuse(mean, clusters.centers, clusters.offsets(), clusters.sizes()[{ellipsis, newaxis}]);
}

Tensor medians_of(const Clusters& clusters) { return for_each_cluster(clusters, median_of); }
Tensor medoids_of(const Clusters& clusters) { return for_each_cluster(clusters, medoid_of); }

}  // namespace hearth::detail
