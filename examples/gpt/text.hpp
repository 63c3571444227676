#pragma once

#include <fstream>
#include <hearth/core/tensor.hpp>

namespace example::gpt {

inline constexpr hearth::Index byte_values = 256;

/// A file whose bytes are the tokens. It stays on disk, so it may be of any size.
class Text {
 public:
  /// `window` is the number of bytes in a sample. Collective.
  Text(std::string path, hearth::Index window);

  hearth::Index size() const { return size_; }

  /// This rank's share of `count` windows at random places, as int64 on the current device. The
  /// places do not depend on the number of ranks. Collective.
  hearth::Tensor draw(hearth::Index count);

 private:
  void read(hearth::Index start, const hearth::Tensor& bytes);

  std::string path_;
  hearth::Index window_;
  hearth::Index size_ = 0;
  std::ifstream file_;
};

}  // namespace example::gpt
