#include "backend/cpu/strided.hpp"

#include <algorithm>
#include <cstring>

namespace hearth::detail::host {
namespace {

struct Bytes16 {
  std::uint64_t low, high;
};

template <class Body>
void dispatch_size(int itemsize, const Body& body) {
  switch (itemsize) {
    case 1: return body.template operator()<std::uint8_t>();
    case 2: return body.template operator()<std::uint16_t>();
    case 4: return body.template operator()<std::uint32_t>();
    case 8: return body.template operator()<std::uint64_t>();
    default: return body.template operator()<Bytes16>();
  }
}

/// Calls `body(offset, done, length)` for each piece of the run that lies within one row.
template <class Body>
void for_each_row(const Shape& shape, const Shape& strides, Index begin, Index count,
                  const Body& body) {
  const int last = shape.size() - 1;
  Index index[max_ndim + 1] = {};
  Index offset = 0;
  for (int axis = last; axis >= 0 && begin > 0; begin /= shape[axis--]) {
    index[axis] = begin % shape[axis];
    offset += index[axis] * strides[axis];
  }
  for (Index done = 0; done < count;) {
    const Index length = std::min(count - done, shape[last] - index[last]);
    body(offset, done, length);
    done += length;
    offset -= index[last] * strides[last];
    index[last] = 0;
    for (int axis = last - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= shape[axis] * strides[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

Index offset_of(const Shape& shape, const Shape& strides, Index position) {
  Index offset = 0;
  for (int axis = shape.size() - 1; axis > 0; position /= shape[axis--]) {
    offset += position % shape[axis] * strides[axis];
  }
  return offset + position * strides[0];
}

void gather(const Shape& shape, const MapOperand& array, int itemsize, Index begin, Index count,
            void* packed) {
  const Index step = array.strides.back();
  dispatch_size(itemsize, [&]<class T>() {
    for_each_row(shape, array.strides, begin, count, [&](Index offset, Index done, Index length) {
      const T* from = static_cast<const T*>(array.data) + offset;
      T* to = static_cast<T*>(packed) + done;
      if (step == 1) {
        std::memcpy(to, from, length * sizeof(T));
      } else if (step == 0) {
        std::fill_n(to, length, T(*from));
      } else {
        const Index stride = step;  // A copy that the stores cannot alias.
        for (Index i = 0; i < length; ++i) to[i] = from[i * stride];
      }
    });
  });
}

void scatter(const Shape& shape, const MapOperand& array, int itemsize, Index begin, Index count,
             const void* packed) {
  const Index step = array.strides.back();
  dispatch_size(itemsize, [&]<class T>() {
    for_each_row(shape, array.strides, begin, count, [&](Index offset, Index done, Index length) {
      const T* from = static_cast<const T*>(packed) + done;
      T* to = static_cast<T*>(array.data) + offset;
      if (step == 1) {
        std::memmove(to, from, length * sizeof(T));
      } else {
        const Index stride = step;
        for (Index i = 0; i < length; ++i) to[i * stride] = from[i];
      }
    });
  });
}

void positions(const Shape& shape, const MapOperand& array, Index begin, Index count, Index* out) {
  for_each_row(shape, array.strides, begin, count, [&](Index offset, Index done, Index length) {
    const Index first = array.origin + offset;
    const Index step = array.strides.back();
    for (Index i = 0; i < length; ++i) out[done + i] = first + i * step;
  });
}

void repeat(const void* element, int itemsize, Index count, void* packed) {
  dispatch_size(itemsize, [&]<class T>() {
    T value;
    std::memcpy(&value, element, sizeof value);
    std::fill_n(static_cast<T*>(packed), count, value);
  });
}

}  // namespace hearth::detail::host
