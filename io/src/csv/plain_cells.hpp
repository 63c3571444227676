#pragma once

// Stores cells that hold a plain number and nothing else, singly or in runs, as any dtype.

#include <type_traits>

#include "backend/cpu/simd.hpp"
#include "csv/plain_numbers.hpp"
#include "csv/short_numbers.hpp"

namespace hearth::detail::csv {

inline constexpr int no_mark = 256;  // Equal to no char.

/// What a float is parsed as.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T, class Integer>
bool holds(Integer value) {
  return value >= static_cast<__int128_t>(std::numeric_limits<T>::min()) &&
         value <= static_cast<__int128_t>(std::numeric_limits<T>::max());
}

/// Returns whether `T` has the range for it.
template <class Value, class T>
[[gnu::always_inline]] inline bool store_if_held(Value value, T& out) {
  out = static_cast<T>(value);
  if constexpr (std::is_integral_v<T>) {
    return holds<T>(value);
  } else {
    return sizeof(T) != 2 || !std::isinf(static_cast<float>(out));
  }
}

/// Returns the end of the number, or null.
template <class T>
[[gnu::always_inline]] inline const char* take_plain(const char* at, int mark, T& out) {
  if constexpr (std::is_integral_v<T>) {
    std::int64_t value = 0;
    at = take_plain_integer(at, value);
    return store_if_held(value, out) ? at : nullptr;
  } else {
    Wide<T> value = 0;
    at = take_plain_float(at, mark, value);
    return store_if_held(value, out) ? at : nullptr;
  }
}

/// Takes up to `count` plain numbers that each end in `separator`, and returns how many. It stands
/// apart so that its few variables stay in registers.
template <class T>
[[gnu::noinline]] Index take_plain_run(const char*& start, Index count, char separator, int mark,
                                       T* out) {
  const char* at = start;
  T* next = out;
  for (T* const end = out + count; next != end; ++next) {
    const char* stop = take_plain(at, mark, *next);
    if (stop == nullptr || *stop != separator) break;
    at = stop + 1;
  }
  start = at;
  return next - out;
}

#ifdef __x86_64__
/// The same for as long as the numbers are short. Needs AVX2.
template <class T>
[[gnu::target(HEARTH_AVX2), gnu::flatten]] Index take_short_run(const char*& start, Index count,
                                                                char separator, int mark, T* out) {
  const char allowed_mark =
      std::is_integral_v<T> || mark == no_mark ? separator : static_cast<char>(mark);
  const char* at = start;
  T* next = out;
  for (T* const end = out + count; next != end; ++next) {
    ShortNumber number{};
    const char* stop = take_short_number(at, separator, allowed_mark, number);
    if (stop == nullptr) break;
    if constexpr (std::is_integral_v<T>) {
      const auto whole = static_cast<std::int64_t>(number.digits);
      if (!store_if_held(with_sign(whole, number.is_negative), *next)) break;
    } else {
      Wide<T> value = 0;
      if (!scale_exactly(number.digits, -number.decimals, value) ||
          !store_if_held(with_sign(value, number.is_negative), *next)) {
        break;
      }
    }
    at = stop + 1;
  }
  start = at;
  return next - out;
}
#endif

/// What `take_plain_run` gives, by the fastest way that this processor has.
template <class T>
Index take_run(const char*& at, Index count, char separator, int mark, T* out) {
  Index taken = 0;
#ifdef __x86_64__
  static const bool has_avx2 = host::best_vector_bytes() >= 32;
  if (has_avx2) taken = take_short_run(at, count, separator, mark, out);
#endif
  if (taken == count) return taken;
  return taken + take_plain_run(at, count - taken, separator, mark, out + taken);
}

}  // namespace hearth::detail::csv
