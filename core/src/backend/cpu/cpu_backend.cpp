#include "backend/cpu/cpu_backend.hpp"

#include <cstring>

#include "base/timeline.hpp"

namespace hearth::detail::host {
namespace {

class PastEvent final : public Event {
 public:
  bool done() override { return true; }
  void synchronize() override {}
};

class ImmediateStream final : public Stream {
 public:
  void copy(void* destination, const void* source, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(destination, source, bytes);
  }
  std::unique_ptr<Event> record() override { return std::make_unique<PastEvent>(); }
  void wait(Event& event) override { event.synchronize(); }
  void synchronize() override {}
};

/// oneDNN fills its vectors with channels, which leaves most lanes idle in a layer that has few.
/// It has no float64 at all.
bool is_direct(const ConvShape& shape) {
  return shape.dtype == float64 ||
         (shape.batch >= 8 && shape.in_channels < 16 && shape.out_channels <= 32);
}

template <class Call>
void run(const char* name, void (*kernel)(const Call&), const Call& call) {
  const timeline::Span span(name);
  kernel(call);
}

class CpuBackend final : public Backend {
 public:
  CachingAllocator& memory() override { return host::memory(); }
  CachingAllocator& staging_memory() override { return host::memory(); }
  Stream& stream() override { return stream_; }
  std::unique_ptr<Stream> make_stream() override { return std::make_unique<ImmediateStream>(); }
  LayerKernels& layers() override { return layer_kernels(); }
  LinalgKernels& linalg() override { return linalg_kernels(); }
  FourierKernels& fourier() override { return fourier_kernels(); }
  DistanceKernels& distances() override { return distance_kernels(); }

  void map(const MapCall& call) override { run("map", host::map, call); }
  void reduce(const ReduceCall& call) override { run("reduce", host::reduce, call); }
  void scan(const ScanCall& call) override { run("scan", host::scan, call); }
  void count(const CountCall& call) override { run("count", host::count, call); }
  void compact(const CompactCall& call) override { run("compact", host::compact, call); }
  void take(const TakeCall& call) override { run("take", host::take, call); }
  void put(const PutCall& call) override { run("put", host::put, call); }
  void sort(const SortCall& call) override { run("sort", host::sort, call); }
  void search(const SearchCall& call) override { run("search", host::search, call); }
  void tally(const TallyCall& call) override { run("tally", host::tally, call); }
  bool multiplies(DType /*dtype*/) override { return false; }
  void matmul(const MatmulCall& call) override { run("matmul", host::matmul, call); }
  void max_pool(const PoolCall& call) override { run("max_pool", host::max_pool, call); }
  void max_pool_backward(const PoolCall& call) override {
    run("max_pool_backward", host::max_pool_backward, call);
  }
  void cross_entropy(const CrossEntropyCall& call) override {
    run("cross_entropy", host::cross_entropy, call);
  }
  void update(const UpdateCall& call) override { run("update", host::update, call); }

  ImageLayout conv_layout(const ConvShape& shape) override {
    return is_direct(shape) ? ImageLayout::chwn : ImageLayout::nhwc;
  }
  void conv(const ConvCall& call) override {
    const timeline::Span span("conv");
    if (suits_winograd(call.shape)) return winograd_conv(call);
    is_direct(call.shape) ? direct_conv(call) : onednn_conv(call);
  }
  void conv_backward(const ConvBackwardCall& call) override {
    const timeline::Span span("conv_backward");
    if (suits_winograd(call.shape)) return winograd_conv_backward(call);
    is_direct(call.shape) ? direct_conv_backward(call) : onednn_conv_backward(call);
  }

 private:
  ImmediateStream stream_;
};

}  // namespace

Backend& backend() {
  static auto* instance = new CpuBackend();
  return *instance;
}

}  // namespace hearth::detail::host
