#pragma once

#include "backend/backend.hpp"
#include "backend/cuda/context.hpp"
#include "backend/native_stream.hpp"

namespace hearth::detail::cuda {

class CudaStream : public Stream, public NativeStream {
 public:
  /// The driver's numbers. Kernels of a high stream take the next free multiprocessors.
  enum class Priority : std::int8_t { high = -1, normal = 0 };

  /// `after_waiting` runs whenever the host has waited for this stream, and may throw.
  explicit CudaStream(Context& context, std::function<void()> after_waiting = nullptr,
                      Priority priority = Priority::normal);
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override;

  CUstream handle() const { return handle_; }
  std::uintptr_t native_handle() const override {
    return reinterpret_cast<std::uintptr_t>(handle_);
  }

  void copy(void* destination, const void* source, std::size_t bytes) override;
  std::unique_ptr<Event> record() override;
  void wait(Event& event) override;
  void synchronize() override;

 private:
  Context& context_;
  std::function<void()> after_waiting_;
  CUstream handle_ = nullptr;
};

}  // namespace hearth::detail::cuda
