// An IDX file holds two zero bytes, a type code, the number of axes, a 32-bit extent for each, and
// the elements in row order. All is big-endian.

#include "idx/stored.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

/// The content of a file, which zlib unpacks if it starts as gzip does.
class Stream {
 public:
  explicit Stream(const std::string& path)
      : file_bytes_(readable_size(path)), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) fail_with_errno("cannot open it");
    gzbuffer(file_.get(), buffer_bytes);
  }

  Index file_bytes() const { return file_bytes_; }
  bool is_gzipped() const { return gzdirect(file_.get()) == 0; }

  /// Reads up to `bytes`, and returns whether all were there.
  bool try_read(void* out, Index bytes) {
    const auto count = static_cast<Index>(gzfread(out, 1, bytes, file_.get()));
    position_ += count;
    if (count == bytes) return true;
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (code == Z_ERRNO) fail_with_errno("cannot read it");
    if (code == Z_BUF_ERROR) fail<IOError>("the gzip data is truncated; fetch the file again");
    if (code != Z_OK) fail<IOError>("the gzip data is damaged; fetch the file again");
    return false;
  }

  void read(void* out, Index bytes) {
    if (!try_read(out, bytes)) fail<IOError>("it is truncated: it ends before its header says");
  }

  void skip_to(Index position) {
    const Index gap = position - position_;
    if (gap > buffer_bytes && !is_gzipped()) {
      if (gzseek(file_.get(), position, SEEK_SET) < 0) fail_with_errno("cannot read it");
      position_ = position;
    }
    // Seeking would drop the buffer for every short gap.
    while (position_ < position) {
      read(discarded_.data(), std::min(position - position_, std::ssize(discarded_)));
    }
  }

 private:
  static constexpr int buffer_bytes = 1 << 17;

  Index file_bytes_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  Index position_ = 0;
  std::array<std::byte, 1 << 14> discarded_{};
};

std::optional<DType> dtype_of_code(unsigned char code) {
  switch (code) {
    case 0x08: return uint8;
    case 0x09: return int8;
    case 0x0B: return int16;
    case 0x0C: return int32;
    case 0x0D: return float32;
    case 0x0E: return float64;
    default: return std::nullopt;
  }
}

class IdxArray : public StoredArray {
 public:
  explicit IdxArray(const std::string& path) : stream_(path) {
    read_header();
    check_size();
  }

  Shape shape() const override { return shape_; }
  DType dtype() const override { return dtype_; }

  void read(const Slab& slab, std::byte* out) override {
    slab.for_each_run(itemsize(dtype_), [&](Index stored, Index local, Index bytes) {
      stream_.skip_to(header_bytes() + stored);
      stream_.read(out + local, bytes);
    });
    convert_byte_order(out, product(slab.shape), dtype_, std::endian::big);
  }

  /// gzip's checksum is at the end.
  void check_rest() override {
    if (!stream_.is_gzipped()) return;
    stream_.skip_to(header_bytes() + stored_bytes(shape_, dtype_));
    if (std::byte extra{}; stream_.try_read(&extra, 1)) {
      fail<IOError>("it holds more than the {} of shape {} that its header says", dtype_, shape_);
    }
  }

 private:
  Index header_bytes() const { return Index{4} * (1 + shape_.size()); }

  void read_header() {
    std::array<unsigned char, 4> magic{};
    stream_.read(magic.data(), magic.size());
    const std::optional<DType> dtype = dtype_of_code(magic[2]);
    if (magic[0] != 0 || magic[1] != 0 || !dtype) {
      fail<IOError>("it is not an IDX file: it starts with the bytes {:02x} {:02x} {:02x} {:02x}",
                    magic[0], magic[1], magic[2], magic[3]);
    }
    dtype_ = *dtype;
    for (int axis = 0; axis < magic[3]; ++axis) {
      std::uint32_t extent = 0;
      stream_.read(&extent, sizeof extent);
      convert_byte_order(&extent, 1, uint32, std::endian::big);
      shape_.push_back(extent);
    }
  }

  void check_size() const {
    constexpr Index best_deflate_ratio = 1032;
    const Index needed = header_bytes() + stored_bytes(shape_, dtype_);
    const Index present = stream_.file_bytes();
    if (stream_.is_gzipped() ? needed / best_deflate_ratio > present : needed != present) {
      fail<IOError>("it is {} or damaged: {} of shape {} takes {} bytes, and the {}file has {}",
                    needed > present ? "truncated" : "overlong", dtype_, shape_, needed,
                    stream_.is_gzipped() ? "gzipped " : "", present);
    }
  }

  Stream stream_;
  Shape shape_;
  DType dtype_ = uint8;
};

}  // namespace

std::unique_ptr<StoredArray> open_idx(const std::string& path) {
  return std::make_unique<IdxArray>(path);
}

bool starts_as_idx(const std::string& path) {
  std::array<unsigned char, 4> magic{};
  return Stream(path).try_read(magic.data(), magic.size()) && magic[0] == 0 && magic[1] == 0 &&
         dtype_of_code(magic[2]);
}

}  // namespace hearth::detail
