#include "checkpoint/seal.hpp"

#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <hearth/core/partition.hpp>

#include "base/check.hpp"
#include "files/output_file.hpp"

namespace hearth::detail {
namespace {

constexpr std::string_view title = "Hearth checkpoint\n";
constexpr Index version = 1;

std::string make_seal(Index file_bytes, Index crc) {
  std::string seal =
      fmt::format("{}version {}\nbytes {}\ncrc32 {:08x}\n", title, version, file_bytes, crc);
  seal.resize(seal_bytes);
  return seal;
}

/// The number on the line that starts with `key`.
Index field(const std::string& seal, const std::string& key, int base = 10) {
  const std::size_t line = seal.find('\n' + key + ' ');
  Index value = -1;
  if (line != std::string::npos) {
    std::from_chars(seal.data() + line + key.size() + 2, seal.data() + seal.size(), value, base);
  }
  if (value < 0) fail<IOError>("the checkpoint is damaged: its header gives no {}", key);
  return value;
}

void check_header(const std::string& seal, Index file_bytes) {
  if (!seal.starts_with(title)) {
    fail<IOError>(
        "it is no checkpoint, or its start is damaged; load_hdf5_state reads other HDF5 files");
  }
  if (file_bytes < seal_bytes) fail<IOError>("the checkpoint is damaged: it ends in its header");
  if (const Index found = field(seal, "version"); found > version) {
    fail<IOError>(
        "the checkpoint has version {}, and this Hearth reads up to {}; it is from a newer one, or "
        "damaged",
        found, version);
  }
  const Index saved_bytes = field(seal, "bytes");
  if (seal != make_seal(saved_bytes, field(seal, "crc32", 16))) {
    fail<IOError>("the checkpoint is damaged: its header is malformed");
  }
  if (saved_bytes != file_bytes) {
    fail<IOError>("the checkpoint is damaged: it has {} bytes, of {} that were saved", file_bytes,
                  saved_bytes);
  }
}

Index crc_of_range(const std::string& path, Index start, Index bytes) {
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(start)) fail_with_errno("cannot open it");
  std::vector<char> buffer(std::min(bytes, Index{1} << 19));
  uLong crc = 0;
  while (bytes > 0) {
    const Index length = std::min(bytes, std::ssize(buffer));
    if (!file.read(buffer.data(), length)) fail<IOError>("cannot read it to its end");
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(buffer.data()), length);
    bytes -= length;
  }
  return static_cast<Index>(crc);
}

/// Of all that follows the seal. Each rank reads a share. Collective.
Index crc_of_body(const FileTask& task, const std::string& path, Index file_bytes) {
  const Communicator& comm = task.comm;
  const Partition cut({file_bytes - seal_bytes}, 0, comm.size());
  Index own = 0;
  task.together([&] {
    own = crc_of_range(path, seal_bytes + cut.offset(comm.rank()), cut.count(comm.rank()));
  });
  const auto shares = comm.allgather(Tensor::from_memory(&own, {}, int64)).tolist<Index>();
  uLong crc = 0;
  for (int rank = 0; rank < comm.size(); ++rank) {
    crc = crc32_combine(crc, shares[rank], cut.count(rank));
  }
  return static_cast<Index>(crc);
}

}  // namespace

std::string read_seal(const std::string& path) {
  std::string seal(std::min(readable_size(path), seal_bytes), '\0');
  if (!std::ifstream(path, std::ios::binary).read(seal.data(), std::ssize(seal))) {
    fail_with_errno("cannot read it");
  }
  return seal;
}

void write_seal(const FileTask& task, const std::string& path) {
  Index file_bytes = 0;
  task.together([&] {
    if (task.comm.rank() == 0) file_bytes = readable_size(path);
  });
  task.comm.broadcast(Tensor::from_memory(&file_bytes, {}, int64));
  const std::string seal = make_seal(file_bytes, crc_of_body(task, path, file_bytes));
  task.together([&] {
    if (task.comm.rank() != 0) return;
    OutputFile file(path);
    file.write(0, reinterpret_cast<const std::byte*>(seal.data()), seal_bytes);
    file.close(true);
  });
}

std::string verify_seal(const FileTask& task) {
  std::string seal;
  task.together([&] {
    seal = read_seal(task.path);
    check_header(seal, readable_size(task.path));
  });
  task.check_same(seal, "rank 0 sees another checkpoint than this rank");
  const Index crc = crc_of_body(task, task.path, field(seal, "bytes"));
  task.together([&] {
    if (const Index saved = field(seal, "crc32", 16); crc != saved) {
      fail<IOError>("the checkpoint is damaged: its checksum is {:08x}, and was {:08x} when saved",
                    crc, saved);
    }
  });
  return seal;
}

}  // namespace hearth::detail
