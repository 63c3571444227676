#include <optional>

#include "backend/cuda/cudnn.hpp"
#include "backend/cuda/kernel_sets.hpp"
#include "backend/cuda/layers.hpp"
#include "backend/cuda/libraries.hpp"
#include "backend/cuda/nccl.hpp"
#include "backend/cuda/updater.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::cuda {
namespace {

class CudaBackend final : public Backend, public GpuLayerKernels {
 public:
  explicit CudaBackend(int index) : context_(index), launcher_(context_) {}

  CachingAllocator& memory() override { return context_.memory(); }
  CachingAllocator& staging_memory() override { return context_.staging_memory(); }
  Stream& stream() override { return launcher_.stream(); }
  std::unique_ptr<Stream> make_stream() override { return std::make_unique<CudaStream>(context_); }
  GpuNetwork* network() override {
    std::call_once(network_tried_, [&] { network_ = make_nccl_network(context_); });
    return network_.get();
  }
  Recorder* recorder() override { return &launcher_.recorder(); }
  LayerKernels& layers() override { return *this; }
  GpuLayerKernels* gpu_layers() override { return this; }
  LinalgKernels& linalg() override { return *linalg_; }
  FourierKernels& fourier() override { return *fourier_; }
  DistanceKernels& distances() override { return *distances_; }

  void map(const MapCall& call) override { run("map", cuda::map, call); }
  void reduce(const ReduceCall& call) override { run("reduce", cuda::reduce, call); }
  void scan(const ScanCall& call) override { run("scan", cuda::scan, call); }
  void count(const CountCall& call) override { run("count", cuda::count, call); }
  void compact(const CompactCall& call) override { run("compact", cuda::compact, call); }
  void take(const TakeCall& call) override { run("take", cuda::take, call); }
  void put(const PutCall& call) override { run("put", cuda::put, call); }
  void sort(const SortCall& call) override { run("sort", cuda::sort, call); }
  void search(const SearchCall& call) override { run("search", cuda::search, call); }
  void tally(const TallyCall& call) override { run("tally", cuda::tally, call); }
  void max_pool(const PoolCall& call) override { run("max_pool", cuda::max_pool, call); }
  void max_pool_backward(const PoolCall& call) override {
    run("max_pool_backward", cuda::max_pool_backward, call);
  }
  void cross_entropy(const CrossEntropyCall& call) override {
    run("cross_entropy", cuda::cross_entropy, call);
  }
  void update(const UpdateCall& call) override { run("update", updater_, &Updater::update, call); }

  bool multiplies(DType dtype) override {
    return dtype == float16 || context_.architecture() >= 80;
  }
  void matmul(const MatmulCall& call) override {
    is_small_matmul(call) ? run("matmul", small_matmul, call)
                          : run("matmul", cublas_, &Cublas::matmul, call);
  }

  // Channels-last pays on tensor cores, which full float32 does not use.
  ImageLayout conv_layout(const ConvShape& shape) override {
    return is_16_bit_float(shape.dtype) ? ImageLayout::nhwc : ImageLayout::nchw;
  }

  void conv(const ConvCall& call) override {
    run_pass({ConvPass::forward, call.shape, const_cast<void*>(call.x),
              const_cast<void*>(call.weight), call.y, const_cast<void*>(call.bias)});
  }

  void conv_backward(const ConvBackwardCall& call) override {
    void* dy = const_cast<void*>(call.dy);
    if (call.dx != nullptr) {
      run_pass({ConvPass::backward_data, call.shape, call.dx, const_cast<void*>(call.weight), dy,
                nullptr});
    }
    const ConvPassCall weights{ConvPass::backward_weights,
                               call.shape,
                               const_cast<void*>(call.x),
                               call.dweight,
                               dy,
                               call.dbias};
    if (call.dweight != nullptr) {
      run_pass(weights);
    } else if (call.dbias != nullptr) {
      run("conv_backward", conv_bias_gradient, weights);
    }
  }

  Index mask_bytes(Index rows, Index channels) override { return cuda::mask_bytes(rows, channels); }
  void channel_norm(const ChannelNormCall& call) override {
    run("channel_norm", cuda::channel_norm, call);
  }
  void channel_norm_backward(const ChannelNormBackwardCall& call) override {
    run("channel_norm_backward", cuda::channel_norm_backward, call);
  }
  void row_norm(const RowNormCall& call) override { run("row_norm", cuda::row_norm, call); }
  void row_norm_backward(const RowNormBackwardCall& call) override {
    run("row_norm_backward", cuda::row_norm_backward, call);
  }
  void wide_loss(const WideLossCall& call) override { run("wide_loss", cuda::wide_loss, call); }
  void wide_loss_backward(const WideLossCall& call) override {
    run("wide_loss_backward", cuda::wide_loss_backward, call);
  }
  void embedding(const EmbeddingCall& call) override { run("embedding", cuda::embedding, call); }
  void embedding_backward(const EmbeddingCall& call) override {
    run("embedding_backward", cuda::embedding_backward, call);
  }

  bool attends(const AttentionCall& call, bool with_backward) override {
    return context_.architecture() >= 80 &&
           run("plan attention", cudnn_, &Cudnn::attends, call, with_backward);
  }
  void attention(const AttentionCall& call) override {
    run("attention", cudnn_, &Cudnn::attention, call);
  }
  void attention_backward(const AttentionCall& call) override {
    run("attention_backward", cudnn_, &Cudnn::attention_backward, call);
  }

 private:
  void run_pass(const ConvPassCall& call) {
    const char* name = call.pass == ConvPass::forward ? "conv" : "conv_backward";
    is_direct_conv(call) ? run(name, direct_conv, call) : run(name, cudnn_, &Cudnn::conv, call);
  }

  template <class Call>
  void run(const char* name, void (*operation)(Launcher&, const Call&), const Call& call) {
    const auto turn = SharedLauncher{launcher_, mutex_}.take_turn(name);
    operation(launcher_, call);
  }

  template <class Library, class Result, class... Parameters, class... Arguments>
  Result run(const char* name, std::optional<Library>& library,
             Result (Library::*operation)(Parameters...), const Arguments&... arguments) {
    const auto turn = SharedLauncher{launcher_, mutex_}.take_turn(name);
    if (!library) library.emplace(launcher_);
    return (*library.*operation)(arguments...);
  }

  Context context_;
  std::mutex mutex_;
  Launcher launcher_;
  std::optional<Updater> updater_;
  std::optional<Cublas> cublas_;
  std::optional<Cudnn> cudnn_;
  std::shared_ptr<LinalgKernels> linalg_ = make_linalg_kernels({launcher_, mutex_});
  std::shared_ptr<FourierKernels> fourier_ = make_fourier_kernels({launcher_, mutex_});
  std::shared_ptr<DistanceKernels> distances_ = make_distance_kernels({launcher_, mutex_});
  std::once_flag network_tried_;
  std::unique_ptr<GpuNetwork> network_;
};

class CudaPlugin final : public GpuPlugin {
 public:
  int device_count() override { return cuda::device_count(); }
  std::unique_ptr<Backend> make_backend(int index) override {
    return std::make_unique<CudaBackend>(index);
  }
};

}  // namespace
}  // namespace hearth::detail::cuda

extern "C" [[gnu::visibility("default")]] hearth::detail::GpuPlugin* hearth_gpu_plugin() {
  static auto* const plugin = new hearth::detail::cuda::CudaPlugin;
  return plugin;
}
