#pragma once

// What the fuzzers of the binary formats share.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <hearth/core/error.hpp>
#include <utility>

#include "files/stored_array.hpp"

namespace hearth::fuzz {

/// Calls `read` with the path of a file that holds the input. Only an IOError may come of it.
inline int with_file(const std::uint8_t* data, std::size_t size,
                     const std::function<void(const std::string&)>& read) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 ||
      std::cmp_not_equal(pwrite(descriptor, data, size, 0), size)) {
    std::abort();
  }
  try {
    read("/proc/self/fd/" + std::to_string(descriptor));
  } catch (const IOError&) {
  }
  return 0;
}

/// Reads the whole array, and then every other entry of its last axis, which must agree with it.
inline void read_twice(const std::function<std::unique_ptr<detail::StoredArray>()>& open) {
  constexpr Index most_bytes = Index{1} << 20;  // gzip unpacks to a thousand times the input.
  const auto stored = open();
  const Shape shape = stored->shape();
  const Index bytes = detail::stored_bytes(shape, stored->dtype());
  if (bytes > most_bytes) return;
  detail::Slab slab(shape);
  std::vector<std::byte> whole(bytes);
  stored->read(slab, whole.data());
  stored->check_rest();
  if (shape.empty() || shape.back() < 2) return;

  slab.start.back() = 1;
  slab.step.back() = 2;
  slab.shape.back() /= 2;
  std::vector<std::byte> part(detail::stored_bytes(slab.shape, stored->dtype()));
  open()->read(slab, part.data());
  const Index width = itemsize(stored->dtype());
  for (Index i = 0; i < detail::product(slab.shape); ++i) {
    const Index place = i / slab.shape.back() * shape.back() + i % slab.shape.back() * 2 + 1;
    const std::byte* element = part.data() + i * width;
    if (!std::equal(element, element + width, whole.data() + place * width)) std::abort();
  }
}

}  // namespace hearth::fuzz
