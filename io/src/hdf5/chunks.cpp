#include "hdf5/chunks.hpp"

#include <zlib.h>

#include <algorithm>

#include "array/layout.hpp"
#include "base/check.hpp"

namespace hearth::detail::hdf5 {
namespace {

/// Whole rows, as far as they fit HDF5's default chunk cache.
Shape default_chunk(const Shape& whole, DType dtype) {
  constexpr Index chunk_bytes = Index{1} << 20;
  Shape chunk = whole;
  Index room = chunk_bytes / itemsize(dtype);
  for (int axis = whole.size() - 1; axis >= 0; --axis) {
    // Even pieces, since the last chunk is stored whole too.
    chunk[axis] = ceil_div(whole[axis], ceil_div(whole[axis], room));
    room = chunk[axis] == whole[axis] ? room / chunk[axis] : 1;
  }
  return chunk;
}

Shape chunk_grid(const Shape& whole, const Shape& chunk) {
  Shape grid;
  for (int axis = 0; axis < whole.size(); ++axis)
    grid.push_back(ceil_div(whole[axis], chunk[axis]));
  return grid;
}

/// The array cut between chunks: along its own split axis if that gives every rank some, and
/// otherwise along the axis with the most. Collective.
DNDarray in_whole_chunks(const DNDarray& array, const Shape& chunk) {
  if (!array.split()) return array;
  const int ranks = array.comm().size();
  const Shape grid = chunk_grid(array.shape(), chunk);
  int axis = *array.split();
  if (grid[axis] < ranks) axis = std::ranges::max_element(grid) - grid.begin();
  Counts counts = even_counts(grid[axis], ranks);
  Index left = array.shape(axis);
  for (Index& count : counts) {
    count = std::min(count * chunk[axis], left);
    left -= count;
  }
  return redistribute(array, Partition(array.shape(), axis, counts), "save_hdf5");
}

using Bytes = std::vector<unsigned char>;

Bytes shuffled(const Bytes& plain, std::size_t item_bytes) {
  const std::size_t count = plain.size() / item_bytes;
  Bytes planes(plain.size());
  for (std::size_t place = 0; place < item_bytes; ++place) {
    const unsigned char* from = plain.data() + place;
    unsigned char* to = planes.data() + place * count;
    for (std::size_t i = 0; i < count; ++i) to[i] = from[i * item_bytes];
  }
  return planes;
}

Bytes deflated(const Bytes& plain, int level) {
  uLongf size = compressBound(plain.size());
  Bytes packed(size);
  const int code = compress2(packed.data(), &size, plain.data(), plain.size(), level);
  if (code != Z_OK) fail<IOError>("cannot compress a chunk: {}", zError(code));
  packed.resize(size);
  packed.shrink_to_fit();
  return packed;
}

struct Chunk {
  Shape origin;
  Bytes stored;
};

std::vector<Chunk> filter_chunks(const DNDarray& array, const Chunking& chunking) {
  const Tensor host = array.local().detach().to(cpu);
  const Slab slab(array.partition(), array.comm().rank());
  const Shape grid = chunk_grid(host.shape(), chunking.shape);
  std::vector<Chunk> chunks(product(grid));
  for (Index number = 0; number < std::ssize(chunks); ++number) {
    Block part{chunking.shape, chunking.shape};
    Shape origin = slab.start;
    for (Index axis = grid.size() - 1, rest = number; axis >= 0; rest /= grid[axis--]) {
      part.origin[axis] *= rest % grid[axis];
      part.shape[axis] = std::min(part.shape[axis], host.shape()[axis] - part.origin[axis]);
      origin[axis] += part.origin[axis];
    }
    // A chunk that overhangs the array is padded with zeros.
    Bytes bytes(product(chunking.shape) * itemsize(host.dtype()));
    const Tensor padded = Tensor::from_memory(bytes.data(), chunking.shape, host.dtype());
    block_view(padded, {Shape::filled(grid.size(), 0), part.shape}).copy_(block_view(host, part));
    if (chunking.shuffle) bytes = shuffled(bytes, itemsize(host.dtype()));
    if (chunking.gzip > 0) bytes = deflated(bytes, chunking.gzip);
    chunks[number] = {origin, std::move(bytes)};
  }
  return chunks;
}

void store_chunks(const std::string& path, const std::string& name,
                  const std::vector<Chunk>& chunks) {
  // HDF5 cannot close a file that has run out of room. The margins are for its index of chunks.
  const Index entry_bytes = 32 * (chunks.front().origin.size() + 4);
  Index bytes = 512 * entry_bytes;
  for (const Chunk& chunk : chunks) bytes += std::ssize(chunk.stored) + entry_bytes;
  OutputFile(path).check_room(bytes);

  const Silence silence;
  const std::string action = "write it";
  Handle file = open_file(path, Access::update);
  Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT), action);
  for (const Chunk& chunk : chunks) {
    checked(H5Dwrite_chunk(dataset, H5P_DEFAULT, 0, to_extents(chunk.origin).data(),
                           chunk.stored.size(), chunk.stored.data()),
            action);
  }
  checked(H5Dclose(dataset.release()), action);
  checked(H5Fclose(file.release()), action);
}

}  // namespace

Chunking::Chunking(const char* op, const DNDarray& array, const io::SaveOptions& options)
    : gzip(options.gzip), shuffle(options.shuffle) {
  constexpr Index most_bytes = Index{1} << 31;
  const Shape& given = options.chunks;
  if (gzip < 0 || gzip > 9) {
    fail<ValueError>("{}: gzip is a level from 1 to 9, or 0 for none; got {}", op, gzip);
  }
  if (!given.empty() && (given.size() != array.ndim() || std::ranges::min(given) < 1)) {
    fail<ValueError>("{}: chunks needs a positive extent for each axis of {}; got {}", op,
                     array.shape(), given);
  }
  if (array.size() == 0 || (given.empty() && gzip == 0 && !shuffle)) return;
  shape = given.empty() ? default_chunk(array.shape(), array.dtype()) : given;
  for (int axis = 0; axis < shape.size(); ++axis)
    shape[axis] = std::min(shape[axis], array.shape(axis));
  if (product(shape) * itemsize(array.dtype()) > most_bytes) {
    fail<ValueError>("{}: a chunk of {} and shape {} is over the limit of 2 GiB", op, array.dtype(),
                     shape);
  }
}

void Chunking::describe(hid_t creation) const {
  const std::string action = "describe the chunks";
  checked(H5Pset_chunk(creation, shape.size(), to_extents(shape).data()), action);
  if (shuffle) checked(H5Pset_shuffle(creation), action);
  if (gzip > 0) checked(H5Pset_deflate(creation, gzip), action);
}

void write_chunks(const FileTask& task, const SharedDraft& draft, const NamedArray& entry,
                  const Chunking& chunking) {
  const int rank = task.comm.rank();
  std::vector<Chunk> chunks;
  {
    const DNDarray array = in_whole_chunks(entry.array, chunking.shape);
    task.together([&] {
      if (array.split() || rank == 0) chunks = filter_chunks(array, chunking);
    });
  }
  for (int turn = 0; turn < task.comm.size(); ++turn) {
    task.together([&] {
      if (turn == rank && !chunks.empty()) store_chunks(draft.path, entry.name, chunks);
    });
  }
  task.together([&] {
    if (!chunks.empty() && draft.must_sync) OutputFile(draft.path).close(true);
  });
}

}  // namespace hearth::detail::hdf5
