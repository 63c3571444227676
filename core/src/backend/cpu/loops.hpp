#pragma once

// The precompiled loops that elementwise programs run through.

#include <hearth/core/detail/op_list.hpp>
#include <hearth/core/dtype.hpp>
#include <hearth/core/shape.hpp>

#include "backend/cpu/streaming.hpp"
#include "backend/portable/numbers.hpp"

namespace hearth::detail::host {

/// Loops take whole granules of elements. So they have no scalar remainder, whose last bit could
/// differ from the vector's and make a value depend on where a shard ends.
inline constexpr Index granule = 64;

/// `out` may be exactly one of the operands.
using Loop = void (*)(void* out, const void* a, const void* b, const void* c, Index granules);

Loop op_loop(Op op, DType operands);
Loop where_loop(DType dtype);
Loop cast_loop(DType from, DType to);

/// Converts any number of elements.
void convert_elements(DType from, const void* source, DType to, void* destination, Index count);

/// How loops read and write a `T`. Loops over `bool` do not vectorise, and padding is no valid one.
template <class T>
using Stored = std::conditional_t<ops::is_bool<T>, unsigned char, T>;

/// Calls `body(i)` for each element. Only `Tuned` loops are compiled for every instruction set,
/// which keeps the build short. Those also fetch `arrays` ahead.
template <bool Tuned, class Body, class... T>
void for_each_element(Index granules, const Body& body, const T*... arrays) {
  const auto loop = [=]<int>() {
    const Index count = granules * granule;
    // A store of bytes could change the captured pointers, but not a copy of them.
    const Body own = body;
    // A function of one array often computes for too long for any core to run ahead.
    [[maybe_unused]] const bool pays = sizeof...(T) <= 2 || !is_amd;
    for (Index first = 0; first < count; first += granule) {
      if constexpr (Tuned) (fetch_ahead<granule>(arrays + first, pays), ...);
      HEARTH_INDEPENDENT
#pragma GCC unroll 1
      for (Index i = 0; i < granule; ++i) own(first + i);
    }
  };
  if constexpr (Tuned) {
    with_best_isa(loop);
  } else {
    loop.template operator()<16>();
  }
}

}  // namespace hearth::detail::host
