#include <cufft.h>

#include <array>
#include <map>
#include <utility>

#include "backend/cuda/kernel_sets.hpp"
#include "backend/cuda/late_library.hpp"
#include "backend/fourier_kernels.hpp"
#include "backend/recent_plans.hpp"

namespace hearth::detail::cuda {
namespace {

struct Cufft {
  LateLibrary library{"cufft", CUFFT_VER_MAJOR};
#define HEARTH_CUFFT_FUNCTION(name) decltype(&::name) name = HEARTH_LATE_FUNCTION(library, name)
  HEARTH_CUFFT_FUNCTION(cufftCreate);
  HEARTH_CUFFT_FUNCTION(cufftDestroy);
  HEARTH_CUFFT_FUNCTION(cufftSetAutoAllocation);
  HEARTH_CUFFT_FUNCTION(cufftMakePlanMany64);
  HEARTH_CUFFT_FUNCTION(cufftSetStream);
  HEARTH_CUFFT_FUNCTION(cufftSetWorkArea);
  HEARTH_CUFFT_FUNCTION(cufftExecC2C);
  HEARTH_CUFFT_FUNCTION(cufftExecR2C);
  HEARTH_CUFFT_FUNCTION(cufftExecC2R);
  HEARTH_CUFFT_FUNCTION(cufftExecZ2Z);
  HEARTH_CUFFT_FUNCTION(cufftExecD2Z);
  HEARTH_CUFFT_FUNCTION(cufftExecZ2D);
#undef HEARTH_CUFFT_FUNCTION
};

const Cufft& cufft() {
  static const Cufft functions;
  return functions;
}

void check(cufftResult status, const FourierCall& call) {
  if (status == CUFFT_SUCCESS) return;
  fail<DeviceError>("fft: cuFFT {} on {} lines of {} points (status {})",
                    status == CUFFT_ALLOC_FAILED ? "is out of memory" : "failed", call.inner,
                    call.length, static_cast<int>(status));
}

cufftType type_of(const FourierCall& call) {
  const bool single = call.dtype == complex64;
  if (call.kind == Transform::from_real) return single ? CUFFT_R2C : CUFFT_D2Z;
  if (call.kind == Transform::to_real) return single ? CUFFT_C2R : CUFFT_Z2D;
  return single ? CUFFT_C2C : CUFFT_Z2Z;
}

/// For calls whose `outer` is 1. It has no work area of its own.
class Plan {
 public:
  using Key = std::array<Index, 7>;

  static Key key_of(const FourierCall& call) {
    return {type_of(call),        call.length,   call.inner,           call.in.step,
            call.in.inner_stride, call.out.step, call.out.inner_stride};
  }

  explicit Plan(const FourierCall& call) { check(cufft().cufftCreate(&handle_), call); }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() { cufft().cufftDestroy(handle_); }

  cufftResult prepare(const FourierCall& call) {
    check(cufft().cufftSetAutoAllocation(handle_, 0), call);
    long long length = call.length;
    const auto is_packed = [&](const FourierLines& lines) {
      return lines.step == 1 && (call.inner == 1 || lines.inner_stride == length);
    };
    // Without the extents of the storage, cuFFT ignores the strides and takes both sides as packed.
    const bool packed = has_real_side(call.kind) || (is_packed(call.in) && is_packed(call.out));
    long long* extents = packed ? nullptr : &length;
    return cufft().cufftMakePlanMany64(
        handle_, 1, &length, extents, call.in.step, call.in.inner_stride, extents, call.out.step,
        call.out.inner_stride, type_of(call), call.inner, &work_bytes_);
  }

  void run(Launcher& gpu, const FourierCall& call) const {
    const Buffer work(gpu.context().memory(), std::max<std::size_t>(work_bytes_, 1));
    check(cufft().cufftSetStream(handle_, gpu.stream().handle()), call);
    check(cufft().cufftSetWorkArea(handle_, work.data()), call);
    check(execute(call), call);
  }

 private:
  cufftResult execute(const FourierCall& call) const {
    const auto with = [&]<class In, class Out, class... Rest>(
                          cufftResult (*function)(cufftHandle, In*, Out*, Rest...), auto... rest) {
      return function(handle_, static_cast<In*>(call.in.data), static_cast<Out*>(call.out.data),
                      rest...);
    };
    const int direction = call.kind == Transform::forward ? CUFFT_FORWARD : CUFFT_INVERSE;
    switch (type_of(call)) {
      case CUFFT_R2C: return with(cufft().cufftExecR2C);
      case CUFFT_D2Z: return with(cufft().cufftExecD2Z);
      case CUFFT_C2R: return with(cufft().cufftExecC2R);
      case CUFFT_Z2D: return with(cufft().cufftExecZ2D);
      case CUFFT_C2C: return with(cufft().cufftExecC2C, direction);
      default: return with(cufft().cufftExecZ2Z, direction);
    }
  }

  cufftHandle handle_ = 0;
  std::size_t work_bytes_ = 0;
};

class GpuFourier final : public FourierKernels {
 public:
  explicit GpuFourier(SharedLauncher launcher) : launcher_(launcher) {}

  void require(const char* /*op*/) override { cufft(); }

  void transform(const FourierCall& whole) override {
    // Bounds the work area, and keeps clear of cuFFT's limits on calls of 2^32 elements.
    constexpr Index elements_per_batch = Index{1} << 27;
    const auto turn = launcher_.take_turn("fft");
    // A plan has one axis of lines, so the shorter one is a loop.
    const FourierCall call = whole.outer > whole.inner ? whole.mirrored() : whole;
    const Index batch = std::max<Index>(elements_per_batch / call.length, 1);
    for (Index row = 0; row < call.outer; ++row) {
      for (Index first = 0; first < call.inner; first += batch) {
        run_aligned(call.part(row, first, std::min(batch, call.inner - first)));
      }
    }
  }

 private:
  /// cuFFT wants real data aligned as complex data is, which a view or a later batch may not be.
  void run_aligned(FourierCall call) {
    Launcher& gpu = launcher_.gpu;
    const std::shared_ptr<Plan> plan = plan_for(call);
    const bool reads_reals = call.kind == Transform::from_real;
    void*& reals = reads_reals ? call.in.data : call.out.data;
    const int alignment = itemsize(call.dtype);
    if (!has_real_side(call.kind) || common_alignment(alignment, reals) == alignment) {
      return plan->run(gpu, call);
    }
    const std::size_t bytes = call.inner * call.length * (alignment / 2);
    const Buffer aligned(gpu.context().memory(), bytes);
    void* const unaligned = std::exchange(reals, aligned.data());
    if (reads_reals) gpu.stream().copy(aligned.data(), unaligned, bytes);
    plan->run(gpu, call);
    if (!reads_reals) gpu.stream().copy(unaligned, aligned.data(), bytes);
  }

  std::shared_ptr<Plan> plan_for(const FourierCall& call) {
    const Plan::Key key = Plan::key_of(call);
    if (const auto kept = recorded_.find(key); kept != recorded_.end()) return kept->second;
    std::shared_ptr<Plan> plan = recent_.find(key);
    const bool is_new = plan == nullptr;
    if (is_new) plan = make_plan(call);
    if (launcher_.gpu.recorder().is_recording()) {
      recorded_.emplace(key, plan);
    } else if (is_new) {
      // Queued kernels may still read the tables of the plan that goes.
      if (recent_.is_full()) launcher_.gpu.stream().synchronize();
      recent_.add(key, plan);
    }
    return plan;
  }

  std::shared_ptr<Plan> make_plan(const FourierCall& call) const {
    auto plan = std::make_shared<Plan>(call);
    cufftResult status = plan->prepare(call);
    if (status == CUFFT_ALLOC_FAILED) {
      launcher_.gpu.context().memory().empty_cache();
      plan = std::make_shared<Plan>(call);
      status = plan->prepare(call);
    }
    check(status, call);
    return plan;
  }

  SharedLauncher launcher_;
  RecentPlans<Plan::Key, Plan> recent_;
  /// Captured steps go on using the tables of these.
  std::map<Plan::Key, std::shared_ptr<Plan>> recorded_;
};

}  // namespace

std::shared_ptr<FourierKernels> make_fourier_kernels(SharedLauncher launcher) {
  return std::make_shared<GpuFourier>(launcher);
}

}  // namespace hearth::detail::cuda
