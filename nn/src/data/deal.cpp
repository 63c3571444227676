#include "data/deal.hpp"

#include <utility>

#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

Tensor empty_rows(const Tensor& like, Index count) {
  Shape shape = like.shape();
  shape[0] = count;
  return Tensor::empty(shape, {like.dtype(), like.device()});
}

/// Unlike `take`, this fills a given tensor, and trusts the rows rather than wait for the device to
/// check them. Both tensors are contiguous.
Tensor copy_rows(const Tensor& source, const std::vector<Index>& rows, Tensor out) {
  if (out.size() == 0) return out;
  const Tensor indices = Tensor::from_vector(rows, std::nullopt, {.device = source.device()});
  backend_of(source).take({.source = source.raw_data(),
                           .indices = indices.data<Index>(),
                           .out = out.raw_data(),
                           .outer = 1,
                           .length = source.shape(0),
                           .count = indices.size(),
                           .entry_bytes = out.nbytes() / indices.size()});
  return out;
}

}  // namespace

Deal::Deal(const std::vector<DNDarray>& arrays, Route route, Index epoch, const Communicator& comm)
    : route_(std::move(route)), epoch_(epoch) {
  for (const DNDarray& array : arrays) {
    if (array.split() && comm.size() > 1) {
      fields_.push_back(start_exchange(array.local().detach().contiguous(), comm));
    } else {
      fields_.push_back({array.local().detach(), false, {}});
    }
  }
}

Deal::Field Deal::start_exchange(const Tensor& shard, const Communicator& comm) const {
  const Tensor inbox = empty_rows(shard, std::ssize(route_.inbox_rows));
  std::vector<Tensor> outgoing(comm.size());
  std::vector<Tensor> incoming(comm.size());
  Index filled = 0;
  for (int rank = 0; rank < comm.size(); ++rank) {
    const std::vector<Index>& rows = route_.rows_to_send[rank];
    const Tensor slot = inbox.narrow(0, filled, route_.receive_counts[rank]);
    filled += slot.shape(0);
    if (rank == comm.rank()) {
      copy_rows(shard, rows, slot);
      continue;
    }
    if (slot.shape(0) > 0) incoming[rank] = slot;
    if (!rows.empty()) outgoing[rank] = copy_rows(shard, rows, empty_rows(shard, std::ssize(rows)));
  }
  return {inbox, true, comm.iexchange(std::move(outgoing), std::move(incoming))};
}

SampleShare Deal::finish() && {
  SampleShare share{epoch_, std::move(route_.global_indices), {}};
  for (Field& field : fields_) {
    std::exchange(field.arrival, {}).wait();
    const Tensor source = std::exchange(field.rows, {}).contiguous();
    const std::vector<Index>& rows = field.is_inbox ? route_.inbox_rows : share.global_indices;
    share.fields.push_back(copy_rows(source, rows, empty_rows(source, std::ssize(rows))));
  }
  return share;
}

}  // namespace hearth::detail
