#include "backend/cuda/recorder.hpp"

#include "base/check.hpp"

namespace hearth::detail::cuda {
namespace {

/// Refuses what would spoil the recording, before the driver sees it.
class RecordedStream final : public CudaStream {
 public:
  explicit RecordedStream(Context& context) : CudaStream(context), context_(context) {}

  void copy(void* destination, const void* source, std::size_t bytes) override {
    if (bytes > 0 && !(context_.is_device(source) && context_.is_device(destination))) refuse();
    CudaStream::copy(destination, source, bytes);
  }
  std::unique_ptr<Event> record() override { refuse(); }
  void wait(Event& /*event*/) override { refuse(); }
  void synchronize() override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    fail<ValueError>(
        "capture: the step waits for the GPU, as item(), printing, masks and index lists do; "
        "return the tensor, and use it outside");
  }

  Context& context_;
};

class CudaGraph final : public KernelGraph {
 public:
  CudaGraph(Context& context, CudaStream& stream, CUgraph graph)
      : context_(context), stream_(stream) {
    check(driver().cuGraphInstantiateWithFlags(&handle_, graph, 0), "prepare a captured step");
  }
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  ~CudaGraph() override { check_release(driver().cuGraphExecDestroy(handle_), "destroy a graph"); }

  void launch() override {
    const auto current = context_.select();
    const KernelClock::Span span(context_.clock(), "captured step", stream_.handle());
    check(driver().cuGraphLaunch(handle_, stream_.handle()), "launch a captured step");
  }

 private:
  Context& context_;
  CudaStream& stream_;
  CUgraphExec handle_ = nullptr;
};

struct DestroyGraph {
  void operator()(CUgraph graph) const {
    check_release(driver().cuGraphDestroy(graph), "destroy a graph");
  }
};
using OwnedGraph = std::unique_ptr<std::remove_pointer_t<CUgraph>, DestroyGraph>;

}  // namespace

CudaRecorder::CudaRecorder(Context& context, CudaStream& main) : context_(context), main_(main) {}

void CudaRecorder::begin() {
  if (!recorded_) recorded_ = std::make_unique<RecordedStream>(context_);
  const auto current = context_.select();
  context_.put_off_frees(true);
  // Relaxed, since memory is allocated and kernels are loaded meanwhile.
  const CUresult result =
      driver().cuStreamBeginCapture(recorded_->handle(), CU_STREAM_CAPTURE_MODE_RELAXED);
  if (result != CUDA_SUCCESS) context_.put_off_frees(false);
  check(result, "start capturing");
  has_begun_ = true;
  set_paused(false);
}

CUresult CudaRecorder::finish(CUgraph& graph) {
  set_paused(true);
  has_begun_ = false;
  const CUresult result = driver().cuStreamEndCapture(recorded_->handle(), &graph);
  context_.put_off_frees(false);
  return result;
}

std::unique_ptr<KernelGraph> CudaRecorder::end() {
  const auto current = context_.select();
  CUgraph graph = nullptr;
  check(finish(graph), "finish capturing");
  const OwnedGraph owner(graph);
  std::size_t nodes = 0;
  check(driver().cuGraphGetNodes(graph, nullptr, &nodes), "finish capturing");
  return nodes > 0 ? std::make_unique<CudaGraph>(context_, main_, graph) : nullptr;
}

void CudaRecorder::abandon() noexcept {
  if (!has_begun_) return;
  CUgraph graph = nullptr;
  finish(graph);  // It fails if the error that led here has spoilt the capture.
  const OwnedGraph owner(graph);
}

void CudaRecorder::set_paused(bool paused) {
  thread_ = paused ? std::thread::id() : std::this_thread::get_id();
}

}  // namespace hearth::detail::cuda
