#pragma once

namespace hearth::detail {

class LinalgKernels {
 public:
  virtual ~LinalgKernels() = default;
};

}  // namespace hearth::detail
