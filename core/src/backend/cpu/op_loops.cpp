#include "backend/cpu/loops.hpp"
#include "backend/portable/binary_ops.hpp"
#include "backend/portable/unary_ops.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

template <class T>
constexpr bool is_tuned = !ops::is_complex<T> && sizeof(T) >= 4;

template <class Functor, class T>
void run(void* out, const void* a, const void* b, const void* /*c*/, Index granules) {
  const auto* first = static_cast<const Stored<T>*>(a);
  const auto* second = static_cast<const Stored<T>*>(b);
  const auto value = [=](Index i) {
    if constexpr (requires { Functor::apply(T()); }) {
      return Functor::apply(static_cast<T>(first[i]));
    } else {
      return Functor::apply(static_cast<T>(first[i]), static_cast<T>(second[i]));
    }
  };
  auto* result = static_cast<Stored<decltype(value(0))>*>(out);
  const auto element = [=](Index i) { result[i] = value(i); };
  if constexpr (requires { Functor::apply(T()); }) {
    for_each_element<is_tuned<T>>(granules, element, first, result);
  } else {
    for_each_element<is_tuned<T>>(granules, element, first, second, result);
  }
}

template <class Functor>
Loop loop_of(DType dtype) {
  return dispatch(dtype, []<class T>() -> Loop {
    if constexpr (!ops::is_16_bit<T> && (Functor::signature.takes & kind_of(dtype_of<T>)) != 0) {
      return run<Functor, T>;
    }
    return nullptr;
  });
}

template <class T>
void select(void* out, const void* a, const void* b, const void* c, Index granules) {
  for_each_element<is_tuned<T>>(granules, [=](Index i) {
    const T chosen = static_cast<const T*>(b)[i];
    const T otherwise = static_cast<const T*>(c)[i];
    static_cast<T*>(out)[i] = static_cast<const unsigned char*>(a)[i] != 0 ? chosen : otherwise;
  });
}

}  // namespace

Loop op_loop(Op op, DType operands) {
  switch (op) {
#define HEARTH_CASE(name, Functor) \
  case Op::name: return loop_of<ops::Functor>(operands);
    HEARTH_ALL_OPS(HEARTH_CASE)
#undef HEARTH_CASE
    default: return nullptr;
  }
}

Loop where_loop(DType dtype) {
  return dispatch(dtype, []<class T>() -> Loop { return select<Stored<T>>; });
}

}  // namespace hearth::detail::host
