#include "backend/cpu/simd.hpp"

#include <algorithm>

#include "base/settings.hpp"

namespace hearth::detail::host {

#ifdef __x86_64__
const bool is_amd = (__builtin_cpu_init(), __builtin_cpu_is("amd"));
#else
const bool is_amd = false;
#endif

int best_vector_bytes() {
  Index bytes = 16;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    bytes = avx512 ? 64 : 32;
  }
#endif
  return static_cast<int>(std::min(bytes, integer_setting("HEARTH_VECTOR_BYTES", 16).value_or(64)));
}

}  // namespace hearth::detail::host
