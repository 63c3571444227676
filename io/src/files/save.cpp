#include "files/save.hpp"

#include <optional>

#include "array/layout.hpp"
#include "base/check.hpp"
#include "files/slab.hpp"

namespace hearth::detail {
namespace {

Index total_bytes(const DNDarray& array) {
  return product(array.shape()) * itemsize(array.dtype());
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
        if (array.comm().local_rank() == 0) return file.write(offset + stored, data + local, bytes);
        file.write_beside(offset + stored, data + local, bytes);
      });
}

}  // namespace

void check_same_save(const FileTask& task, const std::vector<NamedArray>& arrays,
                     const std::string& settings) {
  // Ranks that disagree would write over each other, or lose what they meant to save.
  std::string content = task.path + '\n' + settings;
  for (const NamedArray& entry : arrays) {
    const DNDarray& array = entry.array;
    content += fmt::format("\n{} {}{}{}", entry.name, array.dtype(), array.shape(),
                           array.split().value_or(not_split));
  }
  task.check_same(content,
                  "rank 0 saves other arrays, under other names, with other options or to another "
                  "path; to save a file of its own, a rank needs Communicator::self()");
}

void save_through_draft(const FileTask& task, const SaveSteps& steps) {
  std::optional<Draft> draft;
  try {
    task.together([&] {
      if (task.comm.rank() != 0) return;
      draft.emplace(task.path, steps.append);
      // Ask first, with a margin for headers: HDF5 cannot close a file that has run out of room.
      constexpr Index margin = 16384;
      const OutputFile file(draft->path());
      if (steps.bytes) file.check_room(*steps.bytes + margin);
      steps.start(draft->path(), file.size() == 0);
    });
    SharedDraft shared{task.comm.broadcast(draft ? draft->path() : std::string()),
                       steps.always_sync || (draft && draft->replaces())};
    task.comm.broadcast(Tensor::from_memory(&shared.must_sync, {}, bool_));
    if (steps.fill) steps.fill(shared);
    task.together([&] {
      if (draft) draft->commit(shared.must_sync);
    });
  } catch (...) {
    draft.reset();  // An exception that nobody catches runs no destructor.
    throw;
  }
}

void save_arrays(const FileTask& task, const std::vector<NamedArray>& arrays, bool append,
                 const LayOut& lay_out, Index extra_bytes) {
  const Communicator& comm = task.comm;
  check_same_save(task, arrays);

  constexpr Index header_bytes = 4096;
  Index bytes = extra_bytes;
  for (const NamedArray& entry : arrays) bytes += total_bytes(entry.array) + header_bytes;
  std::vector<Index> offsets(arrays.size());
  const auto start = [&](const std::string& draft, bool is_empty) {
    offsets = lay_out(draft, is_empty);
    const OutputFile file(draft);
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      file.reserve(offsets[i], total_bytes(arrays[i].array));
    }
  };
  const auto fill = [&](const SharedDraft& draft) {
    if (!offsets.empty()) {
      comm.broadcast(Tensor::from_memory(offsets.data(), {std::ssize(offsets)}, int64));
    }
    std::optional<OutputFile> file;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const DNDarray array = with_long_runs(arrays[i].array);
      task.together([&] {
        if (array.local().size() == 0 || (!array.split() && comm.rank() != 0)) return;
        if (!file) file.emplace(draft.path);
        write_slab(*file, offsets[i], array);
      });
    }
    task.together([&] {
      if (file) file->close(draft.must_sync);
    });
  };
  save_through_draft(task, {.append = append, .bytes = bytes, .start = start, .fill = fill});
}

void write_header(const std::string& path, const std::string& header) {
  OutputFile file(path);
  file.write(0, reinterpret_cast<const std::byte*>(header.data()), std::ssize(header));
  file.close(false);
}

}  // namespace hearth::detail
