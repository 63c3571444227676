#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <hearth/core/shape.hpp>

#include "backend/portable/philox.hpp"

namespace hearth::detail {

/// A random order of 0 to size - 1 that needs no table, so that a rank can ask where its own
/// samples go and whence its next ones come at a cost that follows its share alone.
///
/// It is a Feistel network on the next power of two, applied again until the result is in range.
class Permutation {
 public:
  /// Each `stream` of a seed gives an unrelated order.
  Permutation(Index size, std::uint64_t seed, std::uint64_t stream) : size_(size) {
    const int bits = std::max<int>(std::bit_width(size_ - (size_ > 0 ? 1 : 0)), min_bits);
    low_bits_ = bits / 2;
    low_mask_ = (Word{1} << low_bits_) - 1;
    high_mask_ = (Word{1} << (bits - low_bits_)) - 1;
    for (int round = 0; round < rounds; ++round) {
      keys_[round] = ops::philox(ops::philox(seed, stream), round);
    }
  }

  /// The item at `position`.
  Index operator()(Index position) const {
    return walk(position, [&](Word& high, Word& low) {
      for (int round = 0; round < rounds; round += 2) {
        high ^= mix(low + keys_[round]) & high_mask_;
        low ^= mix(high + keys_[round + 1]) & low_mask_;
      }
    });
  }

  Index position_of(Index item) const {
    return walk(item, [&](Word& high, Word& low) {
      for (int round = rounds - 2; round >= 0; round -= 2) {
        low ^= mix(high + keys_[round + 1]) & low_mask_;
        high ^= mix(low + keys_[round]) & high_mask_;
      }
    });
  }

 private:
  using Word = std::uint64_t;
  static constexpr int rounds = 8;
  /// Halves of a bit or two would favour some orders, however many rounds there are.
  static constexpr int min_bits = 10;

  /// SplitMix64's finaliser.
  static Word mix(Word x) {
    x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31U);
  }

  template <class Network>
  Index walk(Word value, const Network& network) const {
    Word high = value >> low_bits_;
    Word low = value & low_mask_;
    do {
      network(high, low);
      value = (high << low_bits_) | low;
    } while (value >= size_);
    return static_cast<Index>(value);
  }

  Word size_;
  int low_bits_;
  Word low_mask_;
  Word high_mask_;
  std::array<Word, rounds> keys_{};
};

}  // namespace hearth::detail
