#pragma once

namespace hearth::detail {

class DistanceKernels {
 public:
  virtual ~DistanceKernels() = default;
};

}  // namespace hearth::detail
