#pragma once

// New arrays. Their values do not depend on the cut, and only `is_split` makes a call collective,
// unless said.

#include <hearth/core/dndarray.hpp>

namespace hearth {

/// What is left out comes from the source, if that is an array or a tensor. Otherwise an array is
/// replicated over the world, on `get_device()`.
struct ArrayOptions {
  /// Cut the whole, which every rank describes alike, evenly along this axis.
  std::optional<int> split = std::nullopt;
  /// The shape or values given are this rank's piece: join the pieces along this axis.
  std::optional<int> is_split = std::nullopt;
  std::optional<DType> dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
  std::optional<Communicator> comm = std::nullopt;
  /// For `asarray`: true always copies, and false makes a copy that is needed a ValueError.
  std::optional<bool> copy = std::nullopt;
};

// float32 by default; `full` goes by the kind of its value.
DNDarray empty(const Shape& shape, const ArrayOptions& options = {});
DNDarray zeros(const Shape& shape, const ArrayOptions& options = {});
DNDarray ones(const Shape& shape, const ArrayOptions& options = {});
DNDarray full(const Shape& shape, const Scalar& value, const ArrayOptions& options = {});

// By default with the very cut of `x`, even or not.
DNDarray empty_like(const DNDarray& x, const ArrayOptions& options = {});
DNDarray zeros_like(const DNDarray& x, const ArrayOptions& options = {});
DNDarray ones_like(const DNDarray& x, const ArrayOptions& options = {});
DNDarray full_like(const DNDarray& x, const Scalar& value, const ArrayOptions& options = {});

/// `start`, `start + step` ... short of `stop`: int64 from integers, and otherwise float32.
DNDarray arange(const Scalar& stop, const ArrayOptions& options = {});
DNDarray arange(const Scalar& start, const Scalar& stop, const ArrayOptions& options = {});
DNDarray arange(const Scalar& start, const Scalar& stop, const Scalar& step,
                const ArrayOptions& options = {});

/// `count` evenly spaced values. The last is exactly `stop`, unless `endpoint` is false.
DNDarray linspace(const Scalar& start, const Scalar& stop, Index count,
                  const ArrayOptions& options = {});
DNDarray linspace(const Scalar& start, const Scalar& stop, Index count, bool endpoint,
                  const ArrayOptions& options = {});

/// Ones on the main diagonal, or on the one that is `offset` above it.
DNDarray eye(Index size, const ArrayOptions& options = {});
DNDarray eye(Index rows, Index columns, const ArrayOptions& options = {});
DNDarray eye(Index rows, Index columns, Index offset, const ArrayOptions& options = {});

// `array` always copies. `asarray` aliases its source, unless the dtype or device changes, or a
// DNDarray's split does. Giving a split DNDarray another split is collective.
DNDarray array(const DNDarray& x, const ArrayOptions& options = {});
DNDarray asarray(const DNDarray& x, const ArrayOptions& options = {});
DNDarray array(const Tensor& x, const ArrayOptions& options = {});
DNDarray asarray(const Tensor& x, const ArrayOptions& options = {});

namespace detail {

template <class V, class T = typename std::remove_cvref_t<V>::value_type>
concept ElementVector = Element<T> && Is<V, std::vector<T>>;

/// Host values in row order, which the array may keep if there is an `owner`.
struct HostValues {
  const void* data = nullptr;
  Index count = 0;
  DType dtype = float32;
  Shape shape;
  std::shared_ptr<void> owner = nullptr;
  bool ragged = false;
};

DNDarray from_host(const HostValues& values, const ArrayOptions& options);

/// `values` is a std::vector. Its buffer is kept if it is a temporary.
template <class Vector>
DNDarray from_vector(Vector&& values, const Shape& shape, const ArrayOptions& options,
                     bool ragged = false) {
  using T = typename std::remove_cvref_t<Vector>::value_type;
  const auto count = static_cast<Index>(values.size());
  if constexpr (std::is_same_v<T, bool>) {
    const auto bytes = std::make_shared<std::vector<std::uint8_t>>(values.begin(), values.end());
    return from_host({bytes->data(), count, bool_, shape, bytes, ragged}, options);
  } else if constexpr (std::is_same_v<Vector, std::vector<T>>) {
    const auto kept = std::make_shared<Vector>(std::forward<Vector>(values));
    return from_host({kept->data(), count, dtype_of<T>, shape, kept, ragged}, options);
  } else {
    return from_host({values.data(), count, dtype_of<T>, shape, nullptr, ragged}, options);
  }
}

/// Appends nested lists to `values`. Returns whether those of each depth have one length.
template <class T, class Entry>
bool flatten_lists(std::initializer_list<Entry> list, int depth, Shape& shape,
                   std::vector<T>& values) {
  const auto length = static_cast<Index>(list.size());
  if (depth == shape.size()) shape.push_back(length);
  bool regular = shape[depth] == length;
  for (const Entry& entry : list) {
    if constexpr (Element<Entry>) {
      values.push_back(entry);
    } else {
      regular = flatten_lists(entry, depth + 1, shape, values) && regular;
    }
  }
  return regular;
}

template <class T, class Entry>
DNDarray from_lists(std::initializer_list<Entry> lists, const ArrayOptions& options) {
  Shape shape;
  std::vector<T> values;
  const bool regular = flatten_lists(lists, 0, shape, values);
  return from_vector(std::move(values), shape, options, !regular);
}

}  // namespace detail

// From C++ values, whose type gives the dtype: a number, lists nested up to four deep, or a vector
// in row order. The two functions are the same here. Both take over the buffer of a vector that is
// moved in, and copy any other, since they could not keep it alive.
#define HEARTH_FROM_VALUES(function)                                                         \
  template <Element T>                                                                       \
  DNDarray function(T value, const ArrayOptions& options = {}) {                             \
    return detail::from_host({&value, 1, dtype_of<T>, {}}, options);                         \
  }                                                                                          \
  HEARTH_FROM_LISTS(function, T)                                                             \
  HEARTH_FROM_LISTS(function, std::initializer_list<T>)                                      \
  HEARTH_FROM_LISTS(function, std::initializer_list<std::initializer_list<T>>)               \
  HEARTH_FROM_LISTS(function,                                                                \
                    std::initializer_list<std::initializer_list<std::initializer_list<T>>>)  \
  template <detail::ElementVector Vector>                                                    \
  DNDarray function(Vector&& values, const ArrayOptions& options = {}) {                     \
    const Shape shape{static_cast<Index>(values.size())};                                    \
    return detail::from_vector(std::forward<Vector>(values), shape, options);                \
  }                                                                                          \
  template <detail::ElementVector Vector>                                                    \
  DNDarray function(Vector&& values, const Shape& shape, const ArrayOptions& options = {}) { \
    return detail::from_vector(std::forward<Vector>(values), shape, options);                \
  }                                                                                          \
  /* Without this one, a shape such as {2, 3} could also be read as options. */              \
  template <detail::ElementVector Vector>                                                    \
  DNDarray function(Vector&& values, std::initializer_list<Index> shape,                     \
                    const ArrayOptions& options = {}) {                                      \
    return detail::from_vector(std::forward<Vector>(values), Shape(shape), options);         \
  }

#define HEARTH_FROM_LISTS(function, Entry)                                                   \
  template <Element T>                                                                       \
  DNDarray function(std::initializer_list<Entry> values, const ArrayOptions& options = {}) { \
    return detail::from_lists<T>(values, options);                                           \
  }

HEARTH_FROM_VALUES(array)
HEARTH_FROM_VALUES(asarray)

#undef HEARTH_FROM_VALUES
#undef HEARTH_FROM_LISTS

}  // namespace hearth
