#pragma once

namespace hearth::ops {

/// The first two words of Philox4x32-10 (Salmon et al., 2011), with the counter's upper half 0.
inline unsigned long long philox(unsigned long long key, unsigned long long counter) {
  using Wide = unsigned long long;
  auto key0 = static_cast<unsigned>(key);
  auto key1 = static_cast<unsigned>(key >> 32);
  auto x0 = static_cast<unsigned>(counter);
  auto x1 = static_cast<unsigned>(counter >> 32);
  unsigned x2 = 0;
  unsigned x3 = 0;
#ifndef __CUDACC_RTC__
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; ++round) {
    const Wide first = Wide{0xD2511F53U} * x0;
    const Wide second = Wide{0xCD9E8D57U} * x2;
    x0 = static_cast<unsigned>(second >> 32) ^ x1 ^ key0;
    x1 = static_cast<unsigned>(second);
    x2 = static_cast<unsigned>(first >> 32) ^ x3 ^ key1;
    x3 = static_cast<unsigned>(first);
    key0 += 0x9E3779B9U;
    key1 += 0xBB67AE85U;
  }
  return (Wide{x1} << 32) | x0;
}

}  // namespace hearth::ops
