#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/simd.hpp"
#include "backend/cpu/streaming.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/cpu/window_taps.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::host {
namespace {

/// The pixels, as h * W + w, that one pixel of the other side is joined to.
struct Sources {
  Index first, rows, columns, row_step, column_step;

  void for_each(const auto& body) const {
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) body(first + r * row_step + c * column_step);
    }
  }
};

/// Calls `body<Lanes>(outer, pixel, sources)` for each pixel on the side that `direction` leads to.
template <class Body>
void for_each_pixel(const PoolCall& call, Direction direction, const Body& body) {
  const AxisTaps rows = axis_taps(call.window, 0, direction);
  const AxisTaps columns = axis_taps(call.window, 1, direction);
  const auto height = static_cast<Index>(rows.runs.size());
  const auto width = static_cast<Index>(columns.runs.size());
  const Index source_width =
      direction == Direction::to_output ? call.window.input[1] : call.window.output[1];
  const auto sweep = [&]<int Lanes>(Index begin, Index end) {
    // Copies, which the stores cannot alias.
    const Body own = body;
    const std::span<const AxisTaps::Run> runs = columns.runs;
    const Index row_step = rows.source_step * source_width, column_step = columns.source_step;
    for (Index line = begin; line < end; ++line) {
      const Index outer = line / height;
      const AxisTaps::Run row = rows.runs[line % height];
      const Index first_source = row.first_source * source_width;
      Index pixel = line % height * width;
      for (const AxisTaps::Run& column : runs) {
        own.template operator()<Lanes>(
            outer, pixel++,
            {first_source + column.first_source, row.count, column.count, row_step, column_step});
      }
    }
  };
  parallel_for(call.outer * height, 2 * width * call.inner, [&](Index begin, Index end) {
    with_best_isa([&]<int Bytes>() {
      if (call.inner >= Bytes) return sweep.template operator()<Bytes>(begin, end);
      if (call.inner >= 16) return sweep.template operator()<16>(begin, end);
      if (call.inner >= 8) return sweep.template operator()<8>(begin, end);
      sweep.template operator()<1>(begin, end);
    });
  });
}

/// Calls `body(first)` on runs of `Lanes` that cover `count`. The last may overlap the one before.
template <int Lanes>
void for_each_run(Index count, const auto& body) {
  for (Index first = 0; first < count; first += Lanes) body(std::min(first, count - Lanes));
}

template <class T>
void pool(const PoolCall& call) {
  const Index inner = call.inner;
  const Index image_size = call.window.input[0] * call.window.input[1] * inner;
  const Index pooled_size = call.window.output[0] * call.window.output[1] * inner;
  const auto* image = static_cast<const T*>(call.image);
  auto* pooled = static_cast<T*>(call.pooled);
  std::int32_t* positions = call.positions;
  const auto kernel = [=]<int Lanes>(Index outer, Index pixel, const Sources& sources) {
    for_each_run<Lanes>(inner, [&](Index lane) {
      T best[Lanes];
      std::int32_t where[Lanes];
      std::fill_n(best, Lanes, -ops::math::infinity<T>());
      std::fill_n(where, Lanes, static_cast<std::int32_t>(sources.first));
      sources.for_each([&](Index source) {
        const T* values = image + outer * image_size + source * inner + lane;
        fetch_ahead<Lanes>(values);
#pragma omp simd
        for (int i = 0; i < Lanes; ++i) {
          const bool better = (values[i] > best[i]) | (values[i] != values[i]);
          best[i] = better ? values[i] : best[i];
          where[i] = better ? static_cast<std::int32_t>(source) : where[i];
        }
      });
      const Index target = outer * pooled_size + pixel * inner + lane;
      fetch_ahead<Lanes>(pooled + target);
#pragma omp simd
      for (int i = 0; i < Lanes; ++i) pooled[target + i] = best[i];
      if (positions == nullptr) return;
      fetch_ahead<Lanes>(positions + target);
#pragma omp simd
      for (int i = 0; i < Lanes; ++i) positions[target + i] = where[i];
    });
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
  const auto kernel = [=]<int Lanes>(Index outer, Index pixel, const Sources& sources) {
    T* target = image + outer * image_size + pixel * inner;
    const auto share = [=, own = static_cast<std::int32_t>(pixel)](Index place) {
      const T value = pooled[place];
      return positions[place] == own ? value : T(0);
    };
    // So it is wherever windows do not overlap.
    if (sources.rows == 1 && sources.columns == 1) {
      const Index first = outer * pooled_size + sources.first * inner;
      return for_each_run<Lanes>(inner, [&](Index lane) {
        fetch_ahead<Lanes>(target + lane);
        fetch_ahead<Lanes>(positions + first + lane);
#pragma omp simd
        for (int i = 0; i < Lanes; ++i) target[lane + i] = share(first + lane + i);
      });
    }
    for_each_run<Lanes>(inner, [&](Index lane) {
      fetch_ahead<Lanes>(target + lane);
      T sums[Lanes] = {};
      sources.for_each([&](Index source) {
        const Index first = outer * pooled_size + source * inner + lane;
#pragma omp simd
        for (int i = 0; i < Lanes; ++i) sums[i] += share(first + i);
      });
#pragma omp simd
      for (int i = 0; i < Lanes; ++i) target[lane + i] = sums[i];
    });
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
