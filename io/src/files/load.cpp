#include "files/load.hpp"

#include <algorithm>

#include "array/capacity.hpp"
#include "base/check.hpp"
#include "comm/node_memory.hpp"

namespace hearth::detail {
namespace {

/// A small file may describe a vast array, through compression or fill values. The system would
/// promise the memory, and then kill the process as it is filled.
void check_fits_in_memory(const Slab& slab, DType dtype) {
  const double memory = node_bytes();
  const Index bytes = stored_bytes(slab.shape, dtype);
  if (static_cast<double>(bytes) > memory) {
    fail<IOError>(
        "this rank's part of the {} array of shape {} takes {} bytes, and its node has {}; if the "
        "shape is right, split the array over more nodes",
        dtype, slab.whole, bytes, static_cast<Index>(memory));
  }
}

/// The same for the parts and replicas of a node together. All ranks throw alike.
void check_fits_on_nodes(const FileTask& task, const Partition& partition, DType dtype) {
  try {
    const std::string op = fmt::format("{}: \"{}\"", task.op, task.path);
    check_capacity(op.c_str(), partition, dtype, cpu, task.comm);
  } catch (const DeviceError& error) {
    fail<IOError>("{}; if the shape is right, split the array over more nodes", error.what());
  }
}

/// What `slices` select of each axis.
std::vector<AxisSelection> select(const std::vector<Slice>& slices, const Shape& shape,
                                  const std::string& subject) {
  if (std::ssize(slices) > shape.size()) {
    fail<IndexError>("{}: {} slices are more than it has axes", subject, slices.size());
  }
  return resolve_key(Indexers(slices.begin(), slices.end()), shape);
}

/// Reads `part` of the selection. Files are read forwards, and then turned round where need be.
Tensor read_selected(StoredArray& stored, const std::vector<AxisSelection>& selection,
                     const Slab& part) {
  Slab slab(stored.shape());
  slab.shape = part.shape;
  Indexers turn;
  for (int axis = 0; axis < slab.shape.size(); ++axis) {
    const Index count = part.shape[axis];
    const Index step = selection[axis].step;
    turn.emplace_back(Slice{.step = step < 0 ? -1 : 1});
    if (count == 0) continue;
    const Index lowest = part.start[axis] + (step < 0 ? count - 1 : 0);
    slab.start[axis] = selection[axis].start + lowest * step;
    if (count > 1) slab.step[axis] = std::abs(step);
  }
  const Tensor forwards = read_slab(stored, slab);
  const bool turns = std::ranges::any_of(selection, [](const auto& axis) { return axis.step < 0; });
  return turns ? forwards.index(turn).clone() : forwards;
}

}  // namespace

Tensor read_slab(StoredArray& stored, const Slab& slab) {
  // A stored bool may be any byte, which `astype` turns into 0 or 1.
  const DType dtype = stored.dtype() == bool_ ? uint8 : stored.dtype();
  check_fits_in_memory(slab, dtype);
  const Tensor host = Tensor::empty(slab.shape, {dtype, cpu});
  stored.read(slab, static_cast<std::byte*>(host.raw_data()));
  return host.astype(stored.dtype());
}

DNDarray load_array(const FileTask& task, const OpenArray& open, const io::LoadOptions& options) {
  const Communicator& comm = task.comm;
  std::unique_ptr<StoredArray> stored;
  Device device;
  task.together([&] {
    device = sanitize_device(options.device);
    stored = open();
  });

  const Shape shape = stored->shape();
  const std::string seen = fmt::format("{} of shape {}", stored->dtype(), shape);
  task.check_same(seen, fmt::format("it holds {} here, but not on rank 0", seen));

  const std::string subject = fmt::format("for {} in \"{}\"", seen, task.path);
  const auto selection =
      select(options.slices, shape, fmt::format("{}: slices, {}", task.op, subject));
  Shape selected;
  for (const AxisSelection& axis : selection) selected.push_back(axis.length);
  std::optional<int> split;
  if (options.split) {
    const std::string op = fmt::format("{}: split, {}", task.op, subject);
    split = checked_axis(op.c_str(), *options.split, shape.size());
  }
  Partition partition(selected, split, comm.size());
  const DType dtype = options.dtype.value_or(stored->dtype());
  check_fits_on_nodes(task, partition, stored->dtype());
  if (device.is_cpu()) check_fits_on_nodes(task, partition, dtype);
  Tensor local;
  task.together([&] {
    local = read_selected(*stored, selection, Slab(partition, comm.rank())).to(device);
    if (comm.rank() == comm.size() - 1) stored->check_rest();
    local = local.astype(dtype);
  });
  return {std::move(local), std::move(partition), comm};
}

}  // namespace hearth::detail
