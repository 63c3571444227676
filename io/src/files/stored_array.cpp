#include "files/stored_array.hpp"

#include <algorithm>
#include <cstring>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

template <class Word, class Reverse>
void reverse_each(std::byte* data, Index bytes, Reverse reverse) {
  for (std::byte* next = data; next != data + bytes; next += sizeof(Word)) {
    Word word;
    std::memcpy(&word, next, sizeof word);
    word = reverse(word);
    std::memcpy(next, &word, sizeof word);
  }
}

}  // namespace

void StoredBlock::read(const Slab& slab, std::byte* out) {
  slab.for_each_run(itemsize(dtype_), [&](Index stored, Index local, Index bytes) {
    file_->read(offset_ + stored, out + local, bytes);
  });
  convert_byte_order(out, product(slab.shape), dtype_, order_);
}

Index stored_bytes(const Shape& shape, DType dtype) {
  if (shape.size() > max_ndim) {
    fail<IOError>("the array has {} axes, and the limit is {}", shape.size(), max_ndim);
  }
  try {
    return checked_size("load", shape) * itemsize(dtype);
  } catch (const ValueError&) {
    fail<IOError>("the header is damaged: no array can have the shape {}", shape);
  }
}

void convert_byte_order(void* data, Index count, DType dtype, std::endian order) {
  if (order == std::endian::native) return;
  auto* first = static_cast<std::byte*>(data);
  const Index bytes = count * itemsize(dtype);
  const int width = itemsize(dtype) / (is_complex(dtype) ? 2 : 1);
  if (width == 2)
    reverse_each<std::uint16_t>(first, bytes, [](auto x) { return __builtin_bswap16(x); });
  if (width == 4)
    reverse_each<std::uint32_t>(first, bytes, [](auto x) { return __builtin_bswap32(x); });
  if (width == 8)
    reverse_each<std::uint64_t>(first, bytes, [](auto x) { return __builtin_bswap64(x); });
}

std::uint64_t little_endian_value(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << (8 * i);
  }
  return value;
}

std::string little_endian_bytes(std::uint64_t value, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string list_names(const std::vector<std::string>& names) {
  constexpr std::size_t most_shown = 20;
  if (names.empty()) return "no arrays";
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most_shown); ++i) {
    text += fmt::format("{}\"{}\"", i == 0 ? "" : ", ", names[i]);
  }
  if (names.size() > most_shown) text += fmt::format(" and {} more", names.size() - most_shown);
  return text;
}

std::string only_name(const std::vector<std::string>& names) {
  if (names.empty()) fail<IOError>("it holds no arrays");
  if (names.size() > 1) fail<IOError>("it holds several arrays; name one of {}", list_names(names));
  return names.front();
}

}  // namespace hearth::detail
