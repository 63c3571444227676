#pragma once

#include <string>

#include "backend/backend.hpp"

namespace hearth::detail {

/// The GPUs of this process. The first call loads the CUDA library.
class Gpus {
 public:
  static Gpus& get();

  int count() const { return count_; }
  /// Why `count` is 0.
  const std::string& absence() const { return absence_; }
  Backend& backend(int index);

 private:
  Gpus();
  struct Slot;

  GpuPlugin* plugin_ = nullptr;
  int count_ = 0;
  std::string absence_;
  std::unique_ptr<Slot[]> slots_;
};

}  // namespace hearth::detail
