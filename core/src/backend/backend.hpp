#pragma once

#include <hearth/core/device.hpp>
#include <memory>

#include "backend/caching_allocator.hpp"
#include "backend/kernel_calls.hpp"
#include "backend/program.hpp"

namespace hearth::detail {

class DistanceKernels;
class FourierKernels;
class GpuLayerKernels;
class GpuNetwork;
class LayerKernels;
class LinalgKernels;
class Recorder;

/// A point in a stream's work. Usable from any thread.
class Event {
 public:
  virtual ~Event() = default;
  virtual bool done() = 0;
  virtual void synchronize() = 0;
};

/// A queue of device work. The CPU's does everything at the call. Usable from any thread.
class Stream {
 public:
  virtual ~Stream() = default;

  /// Copies between any two of host and device memory. Staging memory is read and written when the
  /// stream gets there; other host memory is done with on return.
  virtual void copy(void* destination, const void* source, std::size_t bytes) = 0;
  virtual std::unique_ptr<Event> record() = 0;
  /// Makes later work on this stream wait, without blocking the host.
  virtual void wait(Event& event) = 0;
  virtual void synchronize() = 0;
};

/// All that differs between devices. Kernels are queued on `stream()`, and memory is reused in that
/// stream's order: whoever uses it on another stream holds on to it until that work is done.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual CachingAllocator& memory() = 0;
  /// Host memory that the device copies to and from asynchronously.
  virtual CachingAllocator& staging_memory() = 0;
  virtual Stream& stream() = 0;
  virtual std::unique_ptr<Stream> make_stream() = 0;
  /// Null if the device cannot be linked to those of other processes.
  virtual GpuNetwork* network() { return nullptr; }
  /// Null if the device's work cannot be recorded.
  virtual Recorder* recorder() { return nullptr; }
  virtual LayerKernels& layers() = 0;
  virtual GpuLayerKernels* gpu_layers() { return nullptr; }
  virtual LinalgKernels& linalg() = 0;
  virtual FourierKernels& fourier() = 0;
  virtual DistanceKernels& distances() = 0;

  virtual void map(const MapCall& call) = 0;
  virtual void reduce(const ReduceCall& call) = 0;
  virtual void scan(const ScanCall& call) = 0;
  virtual void count(const CountCall& call) = 0;
  virtual void compact(const CompactCall& call) = 0;
  virtual void take(const TakeCall& call) = 0;
  virtual void put(const PutCall& call) = 0;
  virtual void sort(const SortCall& call) = 0;
  virtual void search(const SearchCall& call) = 0;
  virtual void tally(const TallyCall& call) = 0;
  /// Whether `matmul`, `conv` and `max_pool` take this 16-bit dtype.
  virtual bool multiplies(DType dtype) = 0;
  virtual void matmul(const MatmulCall& call) = 0;
  virtual ImageLayout conv_layout(const ConvShape& shape) = 0;
  virtual void conv(const ConvCall& call) = 0;
  virtual void conv_backward(const ConvBackwardCall& call) = 0;
  virtual void max_pool(const PoolCall& call) = 0;
  virtual void max_pool_backward(const PoolCall& call) = 0;
  virtual void cross_entropy(const CrossEntropyCall& call) = 0;
  virtual void update(const UpdateCall& call) = 0;
};

/// The back end of a numbered device. It is made at first use and never destroyed, since tensors
/// may outlive `main`.
Backend& backend_for(Device device);

/// What the CUDA library offers, through `extern "C" GpuPlugin* hearth_gpu_plugin()`.
class GpuPlugin {
 public:
  virtual ~GpuPlugin() = default;
  /// At least 1; otherwise throws a DeviceError that says why there is none.
  virtual int device_count() = 0;
  virtual std::unique_ptr<Backend> make_backend(int index) = 0;
};

}  // namespace hearth::detail
