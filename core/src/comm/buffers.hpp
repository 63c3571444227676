#pragma once

#include <vector>

#include "comm/bytes.hpp"
#include "comm/task.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

/// Presents an operation's tensors as contiguous memory on their devices, and keeps them alive.
/// Strided ones are packed. If the data is to travel through the host, that of devices is staged,
/// on side streams ordered by events, so neither the host nor the device's other work waits for it.
class Buffers {
 public:
  Bytes read(const Tensor& x) { return add(x, true, false); }
  /// `x` may overlap what was passed to `read` before.
  Bytes write(const Tensor& x) { return add(x, false, true); }
  Bytes update(const Tensor& x) { return add(x, true, true); }

  /// Names the GPU of a tensor that need not travel, or a rank with an empty shard would send all
  /// ranks through the host.
  void note_device(const Tensor& x);

  bool on_device() const { return computed() != nullptr; }
  /// The back end of the one GPU that has all the tensors, if there is one.
  Backend* only_gpu() const { return mixed_ ? nullptr : gpu_; }
  /// When the GPU has caught up with the call; null if it has no data.
  std::shared_ptr<Event> computed() const;

  /// Starts the copies to the host. It does nothing a second time.
  void stage();
  /// Whether the host memory may be used.
  bool ready() const;
  /// Where a part of the data is now: in staging memory, if it has been staged.
  Bytes resolve(Bytes data) const;

  /// For data that was not staged: it is in use on its GPU until `done`.
  void set_in_use(const std::shared_ptr<Event>& done);
  /// Starts any copies back to devices. The task ends when devices are done with the data.
  Task release();

  /// Puts results in their tensors, and lets go of all. For the thread that waits, since it may
  /// compute or queue kernels.
  void deliver();

 private:
  struct Piece {
    Tensor target;  ///< Undefined when only read.
    Tensor packed;  ///< The tensor itself, or a contiguous stand-in on its device.
    Tensor staged;
    bool is_read = false;
    /// The last use of `packed` or `staged` on a stream. Null for host tensors.
    std::shared_ptr<Event> event;
  };

  Bytes add(const Tensor& x, bool reads, bool writes);
  static Task hold(std::vector<Piece> pieces);

  std::vector<Piece> pieces_;
  Backend* gpu_ = nullptr;
  bool mixed_ = false;
};

}  // namespace hearth::detail
