// FFTW transforms one contiguous line at a time. Its plans are estimated, never timed, so that runs
// repeat; and since those are poor on strided lines, such lines are copied to tiles that stay
// cached.

#include "backend/cpu/cpu_backend.hpp"
#include "backend/fourier_kernels.hpp"
#include "base/check.hpp"

#ifdef HEARTH_HAS_FFTW
#include <fftw3.h>

#include <cstring>
#include <mutex>
#include <tuple>

#include "backend/cpu/fourier_tile.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/recent_plans.hpp"
#include "base/shapes.hpp"
#include "base/timeline.hpp"
#endif

namespace hearth::detail::host {
namespace {

#ifdef HEARTH_HAS_FFTW

/// FFTW's functions for one precision.
template <class Real>
struct Fftw;

#define HEARTH_FFTW_PRECISION(Real, prefix)                                 \
  template <>                                                               \
  struct Fftw<Real> {                                                       \
    using Complex = prefix##_complex;                                       \
    using Handle = prefix##_plan;                                           \
    static constexpr auto init_threads = prefix##_init_threads;             \
    static constexpr auto lock_planner = prefix##_make_planner_thread_safe; \
    static constexpr auto set_thread_pool = prefix##_threads_set_callback;  \
    static constexpr auto threads = prefix##_planner_nthreads;              \
    static constexpr auto set_threads = prefix##_plan_with_nthreads;        \
    static constexpr auto plan_complex = prefix##_plan_guru64_dft;          \
    static constexpr auto plan_from_real = prefix##_plan_guru64_dft_r2c;    \
    static constexpr auto plan_to_real = prefix##_plan_guru64_dft_c2r;      \
    static constexpr auto run_complex = prefix##_execute_dft;               \
    static constexpr auto run_from_real = prefix##_execute_dft_r2c;         \
    static constexpr auto run_to_real = prefix##_execute_dft_c2r;           \
    static constexpr auto alignment_of = prefix##_alignment_of;             \
    static constexpr auto destroy = prefix##_destroy_plan;                  \
  };
HEARTH_FFTW_PRECISION(float, fftwf)
HEARTH_FFTW_PRECISION(double, fftw)
#undef HEARTH_FFTW_PRECISION

/// FFTW's own threads would compete with OpenMP's, which spin between their tasks.
void run_jobs(void* (*work)(char*), char* jobs, std::size_t job_bytes, int count, void* /*data*/) {
  parallel(count, [&](int job) { work(jobs + job * job_bytes); });
}

/// Transforms one aligned line into another.
template <class Real>
class LinePlan {
  using Api = Fftw<Real>;
  using Complex = typename Api::Complex;

 public:
  static std::shared_ptr<const LinePlan> get(Transform kind, Index length, int threads) {
    using Key = std::tuple<Transform, Index, int>;
    static std::mutex mutex;
    // Never destroyed, since the program may have cleaned FFTW up by then.
    static auto* const plans = [] {
      Api::init_threads();
      Api::lock_planner();
      Api::set_thread_pool(run_jobs, nullptr);
      return new RecentPlans<Key, const LinePlan>;
    }();
    const Key key{kind, length, threads};
    const std::lock_guard lock(mutex);
    auto plan = plans->find(key);
    if (!plan) plans->add(key, plan = std::make_shared<const LinePlan>(kind, length, threads));
    return plan;
  }

  LinePlan(Transform kind, Index length, int threads) : kind_(kind) {
    // An estimate looks only at the alignment of the arrays, and at whether they are the same.
    alignas(cache_line) Real reals[2];
    alignas(cache_line) Complex in[1];
    alignas(cache_line) Complex out[1];
    const fftw_iodim64 line{length, 1, 1};
    const int programs_threads = Api::threads();
    Api::set_threads(threads);
    if (kind == Transform::from_real) {
      handle_ = Api::plan_from_real(1, &line, 0, nullptr, reals, out, FFTW_ESTIMATE);
    } else if (kind == Transform::to_real) {
      handle_ = Api::plan_to_real(1, &line, 0, nullptr, in, reals, FFTW_ESTIMATE);
    } else {
      const int sign = kind == Transform::forward ? FFTW_FORWARD : FFTW_BACKWARD;
      handle_ = Api::plan_complex(1, &line, 0, nullptr, in, out, sign, FFTW_ESTIMATE);
    }
    Api::set_threads(programs_threads);
    if (handle_ == nullptr) fail<DeviceError>("fft: FFTW has no plan for {} points", length);
  }
  LinePlan(const LinePlan&) = delete;
  LinePlan& operator=(const LinePlan&) = delete;
  ~LinePlan() { Api::destroy(handle_); }

  static bool is_aligned(void* line) { return Api::alignment_of(static_cast<Real*>(line)) == 0; }

  void run(void* in, void* out) const {
    if (kind_ == Transform::from_real) {
      Api::run_from_real(handle_, static_cast<Real*>(in), static_cast<Complex*>(out));
    } else if (kind_ == Transform::to_real) {
      Api::run_to_real(handle_, static_cast<Complex*>(in), static_cast<Real*>(out));
    } else {
      Api::run_complex(handle_, static_cast<Complex*>(in), static_cast<Complex*>(out));
    }
  }

 private:
  Transform kind_;
  typename Api::Handle handle_;
};

/// Line j goes from slot j + 1 of `tile` to slot j, or straight from and to the arrays if it can.
template <class Real>
void transform_tile(const FourierCall& call, const LinePlan<Real>& plan, char* tile, Index pitch,
                    bool streams) {
  constexpr int complex_bytes = 2 * sizeof(Real);
  const auto line_bytes = [&](int bytes) {
    const bool is_half = has_real_side(call.kind) && bytes == complex_bytes;
    return (is_half ? half_spectrum(call.length) : call.length) * bytes;
  };
  const bool gathers = call.in.step != 1;
  const bool scatters = call.out.step != 1;
  if (gathers) Tile<complex_bytes>{tile + pitch, pitch, call.inner, call.length}.gather(call.in);
  for (Index j = 0; j < call.inner; ++j) {
    const FourierCall line = call.part(0, j, 1);
    const Index slot = gathers || scatters ? j : 0;
    void* in = line.in.data;
    void* out = line.out.data;
    if (gathers || in == out || !plan.is_aligned(in)) {
      in = tile + (slot + 1) * pitch;
      if (!gathers) std::memcpy(in, line.in.data, line_bytes(call.in_itemsize()));
    }
    if (scatters || !plan.is_aligned(out)) out = tile + slot * pitch;
    plan.run(in, out);
    if (!scatters && out != line.out.data) {
      std::memcpy(line.out.data, out, line_bytes(call.out_itemsize()));
    }
  }
  if (scatters)
    Tile<complex_bytes>{tile, pitch, call.inner, call.length}.scatter(call.out, streams);
}

template <class Real>
void transform_in_tiles(const FourierCall& call) {
  using Plan = LinePlan<Real>;
  const Index lines = call.outer * call.inner;
  const int threads = threads_for(lines * call.length);
  const int parts = lines >= threads ? threads : 1;
  const auto plan = Plan::get(call.kind, call.length, threads / parts);

  constexpr Index least_streamed_bytes = Index{16} << 20;
  const Index width = std::min({tile_row_bytes / itemsize(call.dtype), call.inner, lines / parts});
  // The extra line keeps the slots of a power of two out of each other's cache sets.
  const Index terms = has_real_side(call.kind) ? half_spectrum(call.length) : call.length;
  const Index pitch = round_up(terms * itemsize(call.dtype), cache_line) + cache_line;
  Index slots = call.in.step != 1 || call.out.step != 1 ? width + 1 : 2;
  if (lines == 1 && call.in.step == 1 && call.out.step == 1 && call.in.data != call.out.data &&
      Plan::is_aligned(call.in.data) && Plan::is_aligned(call.out.data)) {
    slots = 0;
  }
  const Buffer tiles(backend_for(cpu).memory(), parts * slots * pitch);

  const bool streams = lines * call.length * itemsize(call.dtype) >= least_streamed_bytes;
  const Index tiles_in_row = ceil_div(call.inner, width);
  const Index count = call.outer * tiles_in_row;
  parallel(parts, [&](int part) {
    for (Index tile = count * part / parts; tile < count * (part + 1) / parts; ++tile) {
      const Index first = tile % tiles_in_row * width;
      transform_tile(call.part(tile / tiles_in_row, first, std::min(width, call.inner - first)),
                     *plan, tiles.data<char>() + part * slots * pitch, pitch, streams);
    }
  });
}

class CpuFourier final : public FourierKernels {
 public:
  void require(const char* /*op*/) override {}

  // Estimated plans slow down severalfold once a line outgrows the cache.
  bool prefers_short_lines(Index length) const override { return length >= Index{1} << 19; }

  void transform(const FourierCall& call) override {
    const timeline::Span span("fft");
    const FourierCall tiled = call.inner == 1 ? call.mirrored() : call;
    call.dtype == complex64 ? transform_in_tiles<float>(tiled) : transform_in_tiles<double>(tiled);
  }
};

#else

class CpuFourier final : public FourierKernels {
 public:
  void require(const char* op) override {
    fail<DeviceError>(
        "{}: this build has no FFTW, which transforms on the CPU need; install it and configure "
        "with -DHEARTH_FFTW=ON, or use a GPU",
        op);
  }

  void transform(const FourierCall& /*call*/) override { require("fft"); }
};

#endif

}  // namespace

FourierKernels& fourier_kernels() {
  static CpuFourier instance;
  return instance;
}

}  // namespace hearth::detail::host
