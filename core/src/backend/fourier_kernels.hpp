#pragma once

namespace hearth::detail {

class FourierKernels {
 public:
  virtual ~FourierKernels() = default;
};

}  // namespace hearth::detail
