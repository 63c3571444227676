#pragma once

#include <vector>

#include "comm/bytes.hpp"
#include "comm/task.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

/// Presents an operation's tensors as contiguous host memory, and keeps them alive. Strided ones
/// are packed. Those on a device pass through staging memory, on side streams ordered by events, so
/// neither the host nor the device's other work waits for the copies.
class HostBuffers {
 public:
  Bytes read(const Tensor& x) { return add(x, true, false); }
  /// `x` may overlap what was passed to `read` before.
  Bytes write(const Tensor& x) { return add(x, false, true); }
  Bytes update(const Tensor& x) { return add(x, true, true); }

  bool on_device() const;
  /// Whether the host memory may be used: devices have caught up with the call.
  bool ready() const;

  /// Starts the copies back to devices. The task holds their memory until they are done.
  Task upload();

  /// Puts results in their tensors, and lets go of all. For the thread that waits, since it may
  /// compute or queue kernels.
  void deliver();

 private:
  struct Piece {
    Tensor target;  ///< Undefined when only read.
    Tensor packed;  ///< The tensor itself, or a contiguous stand-in on its device.
    Tensor host;    ///< `packed` itself, or staging memory.
    /// When the device is done with `host`; after `upload`, when `packed` holds the result.
    std::shared_ptr<Event> event;
  };

  Bytes add(const Tensor& x, bool reads, bool writes);
  static Task hold(std::vector<Piece> pieces);

  std::vector<Piece> pieces_;
};

}  // namespace hearth::detail
