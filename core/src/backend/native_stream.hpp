#pragma once

#include <cstdint>

namespace hearth::detail {

/// A Stream that other libraries can order their work against.
class NativeStream {
 public:
  virtual ~NativeStream() = default;
  /// As DLPack numbers streams.
  virtual std::uintptr_t native_handle() const = 0;
};

}  // namespace hearth::detail
