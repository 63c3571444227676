#pragma once

#include <cstddef>
#include <map>
#include <optional>

namespace hearth::detail {

/// Which bytes of one block are free. Gaps that touch are merged.
class SlabSpace {
 public:
  struct Gap {
    std::size_t offset, length;
  };

  explicit SlabSpace(std::size_t bytes) : bytes_(bytes), gaps_{{0, bytes}} {}

  std::size_t bytes() const { return bytes_; }
  bool is_unused() const { return !gaps_.empty() && gaps_.begin()->second == bytes_; }

  std::optional<Gap> tightest_gap(std::size_t length) const {
    std::optional<Gap> best;
    for (const auto& [offset, room] : gaps_) {
      if (room >= length && (!best || room < best->length)) best = {offset, room};
    }
    return best;
  }

  /// Takes the start of `gap`.
  void occupy(Gap gap, std::size_t length) {
    gaps_.erase(gap.offset);
    if (gap.length > length) gaps_[gap.offset + length] = gap.length - length;
  }

  void vacate(std::size_t offset, std::size_t length) {
    if (auto after = gaps_.extract(offset + length)) length += after.mapped();
    const auto next = gaps_.lower_bound(offset);
    const auto before = next == gaps_.begin() ? gaps_.end() : std::prev(next);
    if (before != gaps_.end() && before->first + before->second == offset) {
      before->second += length;
    } else {
      gaps_[offset] = length;
    }
  }

 private:
  std::size_t bytes_;
  std::map<std::size_t, std::size_t> gaps_;  ///< Their lengths, by offset.
};

}  // namespace hearth::detail
