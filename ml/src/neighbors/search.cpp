#include "neighbors/search.hpp"

#include <algorithm>
#include <hearth/core/sorting.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <limits>

#include "samples.hpp"
#include "tensor/take.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

/// Bounds a block of distances, a panel of queries, and the candidates for a panel.
constexpr Index block_elements = Index{1} << 21;
constexpr Index longest_panel = 1024;

/// A row of distances for each query, and the samples that they belong to.
using Candidates = TopK<Tensor>;

/// Keeps the nearest `count`. Equal ones keep their order.
Candidates best_of(const Candidates& all, Index count) {
  const Index queries = all.values.shape(0);
  const auto [values, places] = topk(all.values, count, {.largest = false});
  const Tensor starts = Tensor::arange(queries, {.device = values.device()}) * all.values.shape(1);
  const Tensor flat = (places + starts[{ellipsis, newaxis}]).flatten();
  return {values, take_unchecked(all.indices.flatten(), flat, 0).reshape(values.shape())};
}

/// Column j of `distances` stands for sample `first + j`, which comes after all those in `best`.
void merge_into(Candidates& best, const Tensor& distances, Index first) {
  const Index count = best.values.shape(1);
  if (count <= longest_shortlist) {
    return backend_of(distances).distances().shortlist(
        {distances.dtype(), distances.raw_data(), best.values.raw_data(),
         best.indices.data<Index>(), distances.shape(0), distances.shape(1), count, first});
  }
  const auto [values, places] =
      topk(distances, std::min(count, distances.shape(1)), {.largest = false});
  best =
      best_of({concat({best.values, values}, 1), concat({best.indices, places + first}, 1)}, count);
}

/// Searches this rank's samples, which start at `offset`. If they are too few, the rest of a row is
/// infinitely far away.
Candidates search_shard(const Tensor& samples, Index offset, const Tensor& queries, Index count,
                        Norm norm) {
  const Shape shape{queries.shape(0), count};
  Candidates best{Tensor::full(shape, std::numeric_limits<double>::infinity(),
                               {queries.dtype(), queries.device()}),
                  Tensor::zeros(shape, {int64, queries.device()})};
  const Index step = std::max(count, block_elements / std::max(shape[0], samples.shape(1)));
  for (Index first = 0; first < samples.shape(0); first += step) {
    const Tensor block = samples.narrow(0, first, std::min(step, samples.shape(0) - first));
    merge_into(best, pairwise(queries, block, norm), offset + first);
  }
  return best;
}

/// Brings all ranks' candidates for a panel to the ranks that hold its queries, side by side.
Tensor bring_home(const Tensor& found, const DNDarray& panel, const Communicator& comm) {
  const Index here = panel.local().shape(0);
  const Tensor all =
      panel.split() ? comm.alltoallv(found, panel.partition().counts(), Counts(comm.size(), here))
                    : comm.allgather(found);
  return all.reshape({comm.size(), here, found.shape(1)})
      .transpose(0, 1)
      .reshape({here, comm.size() * found.shape(1)});
}

}  // namespace

ml::Neighbors nearest_neighbors(const DNDarray& samples, const DNDarray& queries, Index count,
                                Norm norm) {
  const Shape shape{queries.local().shape(0), count};
  const Tensor distances = Tensor::empty(shape, {queries.dtype(), queries.device()});
  const Tensor indices = Tensor::empty(shape, {int64, queries.device()});
  Index done = 0;
  const auto store = [&](const Candidates& best) {
    distances.narrow(0, done, best.values.shape(0)).copy_(best.values);
    indices.narrow(0, done, best.values.shape(0)).copy_(best.indices);
    done += best.values.shape(0);
  };

  const Communicator& comm = samples.comm();
  const Index step = std::clamp<Index>(
      block_elements / std::max(queries.shape(1), count * comm.size()), 1, longest_panel);
  if (samples.split()) {
    const Index offset = samples.partition().offset(comm.rank());
    for (Index first = 0; first < queries.shape(0); first += step) {
      const DNDarray panel = queries[Slice{first, first + step}];
      const Candidates found = search_shard(samples.local(), offset, gather(panel), count, norm);
      const Candidates all{bring_home(found.values, panel, comm),
                           bring_home(found.indices, panel, comm)};
      if (all.values.shape(0) > 0) store(best_of(all, count));
    }
  } else {
    while (done < shape[0]) {
      store(
          search_shard(samples.local(), 0, queries.local()[Slice{done, done + step}], count, norm));
    }
  }
  return {cut_like_rows(distances, queries), cut_like_rows(indices, queries)};
}

}  // namespace hearth::detail
