#pragma once

// Also compiled by NVRTC, so it includes nothing.

namespace hearth {
namespace detail {

template <class To, class From>
inline To same_bits(From from) {
  To to;
#ifdef __CUDACC_RTC__
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(&to, &from, sizeof to);
#endif
  return to;
}

}  // namespace detail

/// An IEEE binary16 value. A storage type: arithmetic happens in float.
struct Half {
  unsigned short bits;

  Half() = default;

  /// Rounds to nearest, ties to even.
  explicit Half(float value) {
#ifdef __CUDACC_RTC__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const auto all = detail::same_bits<unsigned>(value);
    const unsigned magnitude = all & 0x7fffffffU;
    // Adding 0.5 makes the hardware round at the position of a subnormal's last bit.
    const unsigned subnormal =
        detail::same_bits<unsigned>(detail::same_bits<float>(magnitude) + 0.5F) - 0x3f000000U;
    const unsigned normal = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    const unsigned finite = magnitude < 0x38800000U ? subnormal : normal;
    const unsigned special = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    bits = static_cast<unsigned short>((magnitude >= 0x47800000U ? special : finite) |
                                       ((all >> 16) & 0x8000U));
#endif
  }

  operator float() const {
#ifdef __CUDACC_RTC__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
#else
    const unsigned magnitude = bits & 0x7fffU;
    const auto subnormal =
        detail::same_bits<unsigned>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
    const unsigned normal = (magnitude << 13) + (magnitude >= 0x7c00U ? 0x70000000U : 0x38000000U);
    return detail::same_bits<float>((magnitude < 0x400U ? subnormal : normal) |
                                    ((bits & 0x8000U) << 16));
#endif
  }
};

/// The upper half of a float. A storage type: arithmetic happens in float.
struct BFloat16 {
  unsigned short bits;

  BFloat16() = default;

  /// Rounds to nearest, ties to even.
  explicit BFloat16(float value) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const auto all = detail::same_bits<unsigned>(value);
    const unsigned rounded = (all + 0x7fffU + ((all >> 16) & 1U)) >> 16;
    bits = static_cast<unsigned short>((all & 0x7fffffffU) > 0x7f800000U ? 0x7fc0U : rounded);
#endif
  }

  operator float() const { return detail::same_bits<float>(static_cast<unsigned>(bits) << 16); }
};

}  // namespace hearth
