#include "files/save.hpp"

#include <optional>

#include "array/layout.hpp"
#include "base/check.hpp"
#include "files/output_file.hpp"
#include "files/slab.hpp"

namespace hearth::detail {
namespace {

Index total_bytes(const DNDarray& array) {
  return product(array.shape()) * itemsize(array.dtype());
}

/// Ranks that disagree would write over each other, or lose what they meant to save.
void check_agreement(const FileTask& task, const std::vector<DNDarray>& arrays,
                     std::string content) {
  for (const DNDarray& array : arrays) {
    content += fmt::format("{}{}{};", array.dtype(), array.shape(), array.split().value_or(-1));
  }
  task.check_same(task.path + content,
                  "rank 0 saves other arrays, under other names or to another path; to save a file "
                  "of its own, a rank needs Communicator::self()");
}

/// A cut along a late axis leaves many short runs in the file, and a write for each. Passing them
/// between ranks first is far cheaper. Collective.
DNDarray with_long_runs(const DNDarray& array) {
  constexpr Index long_run_bytes = Index{1} << 20;
  const Shape& shape = array.shape();
  const int ranks = array.comm().size();
  const int split = array.split().value_or(0);
  const Index span = product(Shape(shape.begin() + split, shape.end())) * itemsize(array.dtype());
  if (span / ranks >= long_run_bytes) return array;
  for (int axis = 0; axis < split; ++axis) {
    if (shape[axis] >= ranks) return redistribute(array, Partition(shape, axis, ranks));
  }
  return array;
}

void write_slab(const OutputFile& file, Index offset, const DNDarray& array) {
  const Tensor host = array.local().detach().to(cpu).contiguous();
  const auto* data = static_cast<const std::byte*>(host.raw_data());
  Slab(array.partition(), array.comm().rank())
      .for_each_run(itemsize(array.dtype()), [&](Index stored, Index local, Index bytes) {
        file.write(offset + stored, data + local, bytes);
      });
}

}  // namespace

void save_arrays(const FileTask& task, const std::vector<DNDarray>& arrays,
                 const std::string& names, bool append, const LayOut& lay_out) {
  const Communicator& comm = task.comm;
  check_agreement(task, arrays, names);

  std::optional<Draft> draft;
  std::vector<Index> offsets(arrays.size());
  task.together([&] {
    if (comm.rank() != 0) return;
    draft.emplace(task.path, append);
    // Ask first, with a margin for headers: HDF5 cannot close a file that has run out of room.
    constexpr Index header_bytes = 4096;
    Index bytes = 4 * header_bytes;
    for (const DNDarray& array : arrays) bytes += total_bytes(array) + header_bytes;
    const OutputFile file(draft->path());
    file.check_room(bytes);
    offsets = lay_out(draft->path(), file.size() == 0);
  });
  const std::string path = comm.broadcast(draft ? draft->path() : std::string());
  offsets.push_back(draft && draft->replaces() ? 1 : 0);
  comm.broadcast(Tensor::from_memory(offsets.data(), {std::ssize(offsets)}, int64));
  const bool replaces = offsets.back() != 0;

  std::optional<OutputFile> file;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const DNDarray array = with_long_runs(arrays[i]);
    task.together([&] {
      if (array.local().size() == 0 || (!array.split() && comm.rank() != 0)) return;
      if (!file) file.emplace(path);
      write_slab(*file, offsets[i], array);
    });
  }
  task.together([&] {
    if (file) file->close(replaces);
  });
  task.together([&] {
    if (draft) draft->commit();
  });
}

}  // namespace hearth::detail
