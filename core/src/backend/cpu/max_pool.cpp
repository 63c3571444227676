#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/cpu/window_taps.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

/// The pixels, as h * W + w, that one pixel of the other side is joined to.
struct Sources {
  Index first, rows, columns, row_step, column_step;
};

/// Calls `body<Lanes>(outer, pixel, sources, lane)` for each pixel on the side that `direction`
/// leads to, and each run of lanes of the inner axis. The last run may overlap the one before.
template <class Body>
void for_each_pixel(const PoolCall& call, Direction direction, const Body& body) {
  const AxisTaps rows = axis_taps(call.window, 0, direction);
  const AxisTaps columns = axis_taps(call.window, 1, direction);
  const auto height = static_cast<Index>(rows.runs.size());
  const auto width = static_cast<Index>(columns.runs.size());
  const Index source_width =
      direction == Direction::to_output ? call.window.input[1] : call.window.output[1];
  const auto sweep = [&]<int Lanes>(Index begin, Index end) {
    const Index inner = call.inner;
    for (Index line = begin; line < end; ++line) {
      const Index outer = line / height;
      const Index h = line % height;
      const AxisTaps::Run row = rows.runs[h];
      for (Index w = 0; w < width; ++w) {
        const AxisTaps::Run column = columns.runs[w];
        const Sources sources{row.first_source * source_width + column.first_source, row.count,
                              column.count, rows.source_step * source_width, columns.source_step};
        for (Index lane = 0; lane < inner; lane += Lanes) {
          body.template operator()<Lanes>(outer, h * width + w, sources,
                                          std::min(lane, inner - Lanes));
        }
      }
    }
  };
  parallel_for(call.outer * height, 2 * width * call.inner, [&](Index begin, Index end) {
    with_best_isa([&]<int>() {
      if (call.inner >= 32) return sweep.template operator()<32>(begin, end);
      if (call.inner >= 8) return sweep.template operator()<8>(begin, end);
      sweep.template operator()<1>(begin, end);
    });
  });
}

template <class T>
void pool(const PoolCall& call) {
  const Index inner = call.inner;
  const Index image_size = call.window.input[0] * call.window.input[1] * inner;
  const Index pooled_size = call.window.output[0] * call.window.output[1] * inner;
  const auto* image = static_cast<const T*>(call.image);
  auto* pooled = static_cast<T*>(call.pooled);
  std::int32_t* positions = call.positions;
  const auto kernel = [=]<int Lanes>(Index outer, Index pixel, const Sources& sources, Index lane) {
    T best[Lanes];
    std::int32_t where[Lanes];
    std::fill_n(best, Lanes, -ops::math::infinity<T>());
    std::fill_n(where, Lanes, static_cast<std::int32_t>(sources.first));
    for (Index r = 0; r < sources.rows; ++r) {
      for (Index c = 0; c < sources.columns; ++c) {
        const Index source = sources.first + r * sources.row_step + c * sources.column_step;
        const T* values = image + outer * image_size + source * inner + lane;
#pragma omp simd
        for (int i = 0; i < Lanes; ++i) {
          const bool better = (values[i] > best[i]) | (values[i] != values[i]);
          best[i] = better ? values[i] : best[i];
          where[i] = better ? static_cast<std::int32_t>(source) : where[i];
        }
      }
    }
    const Index target = outer * pooled_size + pixel * inner + lane;
#pragma omp simd
    for (int i = 0; i < Lanes; ++i) pooled[target + i] = best[i];
    if (positions == nullptr) return;
#pragma omp simd
    for (int i = 0; i < Lanes; ++i) positions[target + i] = where[i];
  };
  for_each_pixel(call, Direction::to_output, kernel);
}

/// Each pixel collects from the windows that chose it, so the image is written once.
template <class T>
void unpool(const PoolCall& call) {
  const Index inner = call.inner;
  const Index image_size = call.window.input[0] * call.window.input[1] * inner;
  const Index pooled_size = call.window.output[0] * call.window.output[1] * inner;
  auto* image = static_cast<T*>(call.image);
  const auto* pooled = static_cast<const T*>(call.pooled);
  const std::int32_t* positions = call.positions;
  const auto kernel = [=]<int Lanes>(Index outer, Index pixel, const Sources& sources, Index lane) {
    T* target = image + outer * image_size + pixel * inner + lane;
    if (sources.rows == 0 || sources.columns == 0) std::fill_n(target, Lanes, T(0));
    for (Index r = 0; r < sources.rows; ++r) {
      for (Index c = 0; c < sources.columns; ++c) {
        const Index source = sources.first + r * sources.row_step + c * sources.column_step;
        const Index first = outer * pooled_size + source * inner + lane;
        const auto share = [=](int i) {
          const T value = pooled[first + i];
          return positions[first + i] == static_cast<std::int32_t>(pixel) ? value : T(0);
        };
        if (r + c == 0) {  // NOLINT(bugprone-branch-clone): it cannot see into OpenMP's loops.
#pragma omp simd
          for (int i = 0; i < Lanes; ++i) target[i] = share(i);
        } else {
#pragma omp simd
          for (int i = 0; i < Lanes; ++i) target[i] += share(i);
        }
      }
    }
  };
  for_each_pixel(call, Direction::to_input, kernel);
}

}  // namespace

void max_pool(const PoolCall& call) {
  dispatch_among<float, double>("max_pool2d", call.dtype, [&]<class T>() { pool<T>(call); });
}

void max_pool_backward(const PoolCall& call) {
  dispatch_among<float, double>("max_pool2d", call.dtype, [&]<class T>() { unpool<T>(call); });
}

}  // namespace hearth::detail::host
