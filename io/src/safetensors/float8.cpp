#include "safetensors/float8.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

namespace hearth::detail::safetensors {
namespace {

/// Four exponent bits with a bias of 7, and three of mantissa. It has no infinity, and one NaN.
Half from_e4m3(int bits) {
  const int exponent = (bits >> 3) & 0xF;
  const int mantissa = bits & 7;
  float size =
      std::ldexp(static_cast<float>(exponent == 0 ? 2 * mantissa : 8 + mantissa), exponent - 10);
  if ((bits & 0x7F) == 0x7F) size = std::numeric_limits<float>::quiet_NaN();
  return Half((bits & 0x80) != 0 ? -size : size);
}

/// The upper half of a float16.
Half from_e5m2(int bits) { return std::bit_cast<Half>(static_cast<std::uint16_t>(bits << 8)); }

class Float8Array : public StoredArray {
 public:
  Float8Array(std::unique_ptr<StoredArray> bytes, Half (*convert)(int)) : bytes_(std::move(bytes)) {
    for (int bits = 0; bits < std::ssize(table_); ++bits) table_[bits] = convert(bits);
  }

  Shape shape() const override { return bytes_->shape(); }
  DType dtype() const override { return float16; }

  void read(const Slab& slab, std::byte* out) override {
    bytes_->read(slab, out);
    // From the back, so that no byte is overwritten before it is read.
    for (Index i = product(slab.shape) - 1; i >= 0; --i) {
      std::memcpy(out + i * sizeof(Half), &table_[std::to_integer<int>(out[i])], sizeof(Half));
    }
  }

 private:
  std::unique_ptr<StoredArray> bytes_;
  std::array<Half, 256> table_{};
};

}  // namespace

std::unique_ptr<StoredArray> widen_float8(std::unique_ptr<StoredArray> bytes,
                                          const std::string& type) {
  return std::make_unique<Float8Array>(std::move(bytes), type == "F8_E4M3" ? from_e4m3 : from_e5m2);
}

}  // namespace hearth::detail::safetensors
