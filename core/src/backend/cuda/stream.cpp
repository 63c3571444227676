#include "backend/cuda/stream.hpp"

namespace hearth::detail::cuda {
namespace {

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(const Context& context) : context_(context) {
    check(driver().cuEventCreate(&handle_, CU_EVENT_DISABLE_TIMING), "create an event");
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override { check_release(driver().cuEventDestroy(handle_), "destroy an event"); }

  CUevent handle() const { return handle_; }

  bool done() override {
    const auto current = context_.select();
    const CUresult result = driver().cuEventQuery(handle_);
    if (result == CUDA_ERROR_NOT_READY) return false;
    check(result, "finish queued work");
    return true;
  }

  void synchronize() override {
    const auto current = context_.select();
    const timeline::Span span("wait for the GPU", timeline::Category::waiting);
    check(driver().cuEventSynchronize(handle_), "finish queued work");
  }

 private:
  const Context& context_;
  CUevent handle_ = nullptr;
};

}  // namespace

CudaStream::CudaStream(Context& context, std::function<void()> after_waiting, Priority priority)
    : context_(context), after_waiting_(std::move(after_waiting)) {
  const auto current = context_.select();
  check(driver().cuStreamCreateWithPriority(&handle_, CU_STREAM_NON_BLOCKING,
                                            static_cast<int>(priority)),
        "create a stream");
}

CudaStream::~CudaStream() { check_release(driver().cuStreamDestroy(handle_), "destroy a stream"); }

void CudaStream::copy(void* destination, const void* source, std::size_t bytes) {
  if (bytes == 0) return;
  const auto current = context_.select();
  check(driver().cuMemcpyAsync(device_address(destination), device_address(source), bytes, handle_),
        "copy memory");
  if (!context_.is_device_or_staging(source) || !context_.is_device_or_staging(destination)) {
    synchronize();
  }
}

std::unique_ptr<Event> CudaStream::record() {
  const auto current = context_.select();
  auto event = std::make_unique<CudaEvent>(context_);
  check(driver().cuEventRecord(event->handle(), handle_), "record an event");
  return event;
}

void CudaStream::wait(Event& event) {
  const auto* ours = dynamic_cast<const CudaEvent*>(&event);
  if (ours == nullptr) {
    event.synchronize();
    return;
  }
  const auto current = context_.select();
  check(driver().cuStreamWaitEvent(handle_, ours->handle(), 0), "wait for an event");
}

void CudaStream::synchronize() {
  const auto current = context_.select();
  const timeline::Span span("wait for the GPU", timeline::Category::waiting);
  check(driver().cuStreamSynchronize(handle_), "finish queued work");
  if (after_waiting_) after_waiting_();
}

}  // namespace hearth::detail::cuda
