#include "streaming/fetch.hpp"

#include "base/shapes.hpp"
#include "data/deal.hpp"

namespace hearth::detail {

Fetch::Fetch(const RowReader& reader, const Blocking& blocking, const Schedule& schedule,
             const WindowKey& key, const Communicator& comm, bool in_background)
    : reader_(reader), key_(key), comm_(comm), window_(blocking, key, comm.size()) {
  const int rank = comm.rank();
  try {
    std::vector<std::byte*> memory;
    for (const RowReader::Field& field : reader.fields()) {
      Shape shape = field.shape;
      shape[0] = window_.cut().count(rank);
      fields_.push_back(Tensor::empty(shape, {field.dtype == bool_ ? uint8 : field.dtype, cpu}));
      memory.push_back(static_cast<std::byte*>(fields_.back().raw_data()));
    }
    route_ = std::async(in_background ? std::launch::async : std::launch::deferred,
                        [this, rank, memory, schedule] {
                          read(rank, memory);
                          return is_cancelled_ ? Route() : window_.route(schedule, rank);
                        });
  } catch (...) {
    error_ = std::current_exception();  // The other ranks learn of it in `finish`.
  }
}

void Fetch::read(int rank, std::vector<std::byte*> memory) const {
  const std::vector<SampleWindow::Run> runs = window_.runs(rank);
  for (std::size_t i = 0; i < memory.size(); ++i) {
    for (const SampleWindow::Run& run : runs) {
      if (is_cancelled_) return;
      reader_.read(i, run.first, run.count, memory[i]);
      memory[i] += run.count * sample_bytes(reader_.fields()[i]);
    }
  }
}

std::vector<Tensor> Fetch::finish(bool with_indices) {
  Route route;
  try {
    if (!error_) route = route_.get();
  } catch (...) {
    error_ = std::current_exception();
  }
  reader_.rethrow_together(error_);

  std::vector<DNDarray> arrays;
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    Shape shape = fields_[i].shape();
    shape[0] = window_.cut().shape()[0];
    arrays.emplace_back(fields_[i].astype(reader_.fields()[i].dtype),
                        window_.cut().same_cut(shape, 0), comm_);
  }
  fields_.clear();
  Deal deal(arrays, std::move(route), key_.epoch, comm_);
  arrays.clear();
  SampleShare share = std::move(deal).finish();
  if (with_indices) {
    for (Index& index : share.global_indices) index = window_.position_in_file(index);
    share.fields.push_back(
        Tensor::from_vector(share.global_indices, std::nullopt, {.device = cpu}));
  }
  return share.fields;
}

}  // namespace hearth::detail
