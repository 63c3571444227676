#include "files/load.hpp"

#include <sys/sysinfo.h>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

/// A small file may describe a vast array, through compression or fill values. The system would
/// promise the memory, and then kill the process as it is filled.
void check_fits_in_memory(const Slab& slab, DType dtype) {
  struct sysinfo system {};
  if (sysinfo(&system) != 0) return;
  const auto memory = static_cast<Index>((system.totalram + system.totalswap) * system.mem_unit);
  const Index bytes = stored_bytes(slab.shape, dtype);
  if (bytes > memory) {
    fail<IOError>(
        "this rank's part of the {} array of shape {} takes {} bytes, and its node has {}; if the "
        "shape is right, split the array over more nodes",
        dtype, slab.whole, bytes, memory);
  }
}

Tensor read_slab(StoredArray& stored, const Slab& slab) {
  // A stored bool may be any byte, which `astype` turns into 0 or 1.
  const DType dtype = stored.dtype() == bool_ ? uint8 : stored.dtype();
  check_fits_in_memory(slab, dtype);
  const Tensor host = Tensor::empty(slab.shape, {dtype, cpu});
  stored.read(slab, static_cast<std::byte*>(host.raw_data()));
  return host.astype(stored.dtype());
}

}  // namespace

Index stored_bytes(const Shape& shape, DType dtype) {
  try {
    return checked_size("load", shape) * itemsize(dtype);
  } catch (const ValueError&) {
    fail<IOError>("the header is damaged: no array can have the shape {}", shape);
  }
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

  std::optional<int> split;
  if (options.split) {
    const std::string subject =
        fmt::format("{}: split, for {} in \"{}\"", task.op, seen, task.path);
    split = checked_axis(subject.c_str(), *options.split, shape.size());
  }
  Partition partition(shape, split, comm.size());
  Tensor local;
  task.together([&] {
    local = read_slab(*stored, Slab(partition, comm.rank())).to(device);
    local = local.astype(options.dtype.value_or(local.dtype()));
  });
  return {std::move(local), std::move(partition), comm};
}

}  // namespace hearth::detail
