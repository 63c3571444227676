#pragma once

#include "backend/cuda/kernels/common.cuh"
#include "backend/portable/binary_ops.hpp"
#include "backend/portable/unary_ops.hpp"

namespace hearth::detail::cuda {

template <int Rank>
struct MapArray {
  Index base;  ///< An address, or the origin of positions.
  Index strides[Rank];
};

struct MapConstant {
  Index words[2];

  template <class T>
  T as() const {
    return same_bits<T>(*this);
  }
};

/// Its size varies, so the host writes it word by word (map.cpp).
template <int Rank, int Arrays, int Constants>
struct MapArguments {
  Index count;
  Divisor extents[Rank];
  MapArray<Rank> arrays[Arrays];
  MapConstant constants[Constants > 0 ? Constants : 1];
};

/// Points at `Width` neighbours along the last axis. Only the last pack of all can be short.
template <int Rank, int Width, class I>
class MapCursor {
 public:
  using Position = I;
  static constexpr int width = Width;

  void seek(I position, I count, const Divisor* extents) {
    left_ = count - position;
#pragma unroll
    for (int axis = Rank - 1; axis > 0; --axis) index_[axis] = peel(position, extents[axis]);
    index_[0] = position;
  }

  bool in_range() const { return left_ > 0; }

  template <class T>
  Pack<T, Width> load(const MapArray<Rank>& array) const {
    const T* from = address<T>(array);
    return is_full() ? Pack<T, Width>::load(from) : Pack<T, Width>::load_some(from, int(left_));
  }

  /// For an array that is broadcast along the last axis.
  template <class T>
  Pack<T, Width> repeat(const MapArray<Rank>& array) const {
    const T value = *address<T>(array);
    Pack<T, Width> pack;
#pragma unroll
    for (T& lane : pack.lanes) lane = value;
    return pack;
  }

  Index position(const MapArray<Rank>& array, int lane) const {
    return array.base + offset<Index>(array) + lane * array.strides[Rank - 1];
  }

  template <class T>
  void store(const MapArray<Rank>& array, const Pack<T, Width>& pack) const {
    if (is_full()) {
      pack.store(address<T>(array));
    } else {
      pack.store_some(address<T>(array), int(left_));
    }
  }

 private:
  bool is_full() const { return Width == 1 || Rank > 1 || left_ >= Width; }

  template <class Offset>
  Offset offset(const MapArray<Rank>& array) const {
    Offset sum = 0;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) sum += index_[axis] * Offset(array.strides[axis]);
    return sum;
  }

  template <class T>
  T* address(const MapArray<Rank>& array) const {
    T* data = reinterpret_cast<T*>(array.base);
    __builtin_assume(__isGlobal(data));
    return data + offset<I>(array);
  }

  I index_[Rank];
  I left_;
};

/// Runs a generated `Body`. A thread loads all its `Packs` before it computes with the first.
template <class Body, int Packs>
struct Map {
  using Arguments = typename Body::Arguments;
  using Cursor = typename Body::Cursor;
  using I = typename Cursor::Position;

  static void run(const Arguments& a) {
    Cursor cursors[Packs];
    Body bodies[Packs];
#pragma unroll
    for (int i = 0; i < Packs; ++i) {
      const I pack = (I(blockIdx.x) * Packs + i) * block_size + I(threadIdx.x);
      cursors[i].seek(pack * Cursor::width, I(a.count), a.extents);
      if (cursors[i].in_range()) bodies[i].load(a, cursors[i]);
    }
#pragma unroll
    for (int i = 0; i < Packs; ++i) {
      if (cursors[i].in_range()) bodies[i].finish(a, cursors[i]);
    }
  }
};

}  // namespace hearth::detail::cuda
