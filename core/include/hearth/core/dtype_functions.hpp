#pragma once

// The data type functions of the array API standard. None communicates.

#include <hearth/core/detail/operands.hpp>
#include <string_view>

namespace hearth {

struct FloatInfo {
  int bits;
  double eps;  ///< The step from 1 to the next number.
  double max;
  double min;  ///< The most negative finite number.
  double smallest_normal;
  DType dtype;
};

struct IntegerInfo {
  int bits;
  std::uint64_t max;
  std::int64_t min;
  DType dtype;
};

/// Of a floating dtype, or of the parts of a complex one. Any other is a TypeError.
FloatInfo finfo(DType dtype);
/// Of an integer dtype. Any other is a TypeError.
IntegerInfo iinfo(DType dtype);

/// Whether `to` holds every value of `from`. As in NumPy, float64 is taken to hold all integers.
bool can_cast(DType from, DType to);

/// A dtype, or one of "bool", "signed integer", "unsigned integer", "integral", "real floating",
/// "complex floating" and "numeric".
using DTypeKind = std::variant<DType, std::string_view>;

bool isdtype(DType dtype, const DTypeKind& kind);
/// Whether it is of any of the kinds.
bool isdtype(DType dtype, std::initializer_list<DTypeKind> kinds);

struct AsTypeOptions {
  bool copy = true;  ///< Without it, the result is the operand itself if nothing is to change.
  std::optional<Device> device = std::nullopt;  ///< By default the operand's.
};

Tensor astype(const Tensor& x, DType dtype, const AsTypeOptions& options = {});
/// Keeps the cut.
DNDarray astype(const DNDarray& x, DType dtype, const AsTypeOptions& options = {});

namespace detail {

using Promotable = std::variant<DType, Scalar>;

/// A number changes the dtype only if its kind is higher.
DType promote_with_number(DType dtype, const Scalar& number);
DType promote_all(std::initializer_list<Promotable> operands);

template <class T>
Promotable promotable(const T& operand) {
  if constexpr (Operands<T>) {
    return operand.dtype();
  } else {
    return operand;
  }
}

template <class T>
concept Typed = Is<T, DType> || Operands<T>;

}  // namespace detail

/// The dtype that arrays, dtypes and numbers promote to. They cannot all be numbers.
template <class... Ts>
  requires((detail::Typed<Ts> || ...) && ((detail::Typed<Ts> || detail::Number<Ts>)&&...))
DType result_type(const Ts&... operands) {
  return detail::promote_all({detail::promotable(operands)...});
}

// The same for the dtype of an array.
template <detail::Operands Array>
FloatInfo finfo(const Array& x) {
  return finfo(x.dtype());
}
template <detail::Operands Array>
IntegerInfo iinfo(const Array& x) {
  return iinfo(x.dtype());
}
template <detail::Operands Array>
bool can_cast(const Array& from, DType to) {
  return can_cast(from.dtype(), to);
}

}  // namespace hearth
