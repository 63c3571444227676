#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/loops.hpp"
#include "backend/cpu/reducers.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

constexpr Index block_rows = 128;

/// Adds `Rows` rows to every lane, and prefetches the elements that lie `ahead` of them.
template <int Rows, class Reducer, class Source>
void add_rows(Reducer& reducer, const Source* values, int row, Index stride, Index width,
              Index ahead) {
  constexpr Index per_line = cache_line / sizeof(Source);
  const auto add = [&](Index first, Index count) {
    HEARTH_INDEPENDENT
    for (Index lane = first; lane < first + count; ++lane) {
#pragma GCC unroll 4
      for (int k = 0; k < Rows; ++k) reducer.add(lane, values[k * stride + lane], row + k);
    }
  };
  Index lane = 0;
  for (; lane + granule <= width; lane += granule) {
    for (int k = 0; k < Rows; ++k) {
      for (Index i = 0; i < granule; i += per_line)
        __builtin_prefetch(values + k * stride + lane + i + ahead);
    }
    add(lane, granule);
  }
  add(lane, width - lane);
}

/// Folds the block's rows from `first` on, which have `width` elements and lie `stride` apart.
template <class Reducer, class Source>
void fold_rows(Reducer& reducer, const Source* data, int first, int rows, Index stride,
               Index width) {
  constexpr int together = Reducer::rows_together;
  // The processor's own prefetching stops at each page, and reaches two thirds of the bandwidth.
  constexpr Index page = 4096 / sizeof(Source);
  const Index ahead =
      together == 1 && stride == width ? page : std::max<Index>(together, page / width) * stride;
  with_best_isa([&]<int>() {
    const Index lanes = width;
    const Source* values = data;
    int row = first;
    if (row == 0) {
      HEARTH_INDEPENDENT
      for (Index lane = 0; lane < lanes; ++lane) reducer.start(lane, values[lane]);
      ++row;
      values += stride;
    }
    for (; row + together <= first + rows; row += together, values += together * stride) {
      add_rows<together>(reducer, values, row, stride, lanes, ahead);
    }
    for (; together > 1 && row < first + rows; ++row, values += stride) {
      add_rows<1>(reducer, values, row, stride, lanes, ahead);
    }
  });
}

template <class Reducer>
void fold_block(Reducer& reducer, const char* data, DType dtype, int rows, Index stride,
                Index width) {
  using T = typename Reducer::Value;
  if (dtype == dtype_of<T>) {
    return fold_rows(reducer, reinterpret_cast<const T*>(data), 0, rows, stride, width);
  }
  // Every sum of float32 across ranks comes this way.
  if constexpr (std::is_same_v<Reducer, Fold<double, ops::Add>>) {
    if (dtype == float32) {
      return fold_rows(reducer, reinterpret_cast<const float*>(data), 0, rows, stride, width);
    }
  }
  // Rows without gaps are converted as many at a time as fit.
  T converted[max_lanes];
  const int batch = stride == width ? static_cast<int>(max_lanes / width) : 1;
  for (int row = 0; row < rows; row += batch) {
    const int count = std::min(batch, rows - row);
    convert_elements(dtype, data + row * stride * itemsize(dtype), dtype_of<T>, converted,
                     count * width);
    fold_rows(reducer, converted, row, count, width, width);
  }
}

/// Reduces rows [begin, end) of `width` columns of one [length, inner] slab into `states`.
template <class Reducer>
void reduce_rows(const ReduceCall& call, const char* data, Index begin, Index end, Index width,
                 typename Reducer::State* states) {
  Reducer reducer;
  for (Index row = begin; row < end;) {
    // Narrow rows are laid side by side, `abreast` at a time, to fill the vectors.
    const Index abreast = std::clamp<Index>(granule / call.inner, 1, end - row);
    const Index rows = std::min(block_rows, (end - row) / abreast);
    fold_block(reducer, data + row * call.inner * itemsize(call.dtype), call.dtype,
               static_cast<int>(rows), abreast * call.inner, abreast * width);
    for (Index side = 0; side < abreast; ++side) {
      for (Index column = 0; column < width; ++column) {
        const auto state = reducer.finish(side * width + column, rows, row + side, abreast);
        states[column] = row + side == begin ? state : Reducer::merge(states[column], state);
      }
    }
    row += rows * abreast;
  }
}

template <class State>
void write_results(const ReduceCall& call, State* states, Index first, Index count) {
  char* out = static_cast<char*>(call.out) + first * itemsize(call.out_dtype);
  if constexpr (requires { states->squares; }) {
    for (Index i = 0; i < count; ++i) {
      static_cast<double*>(call.out)[first + i] = states[i].shift + states[i].offset;
      static_cast<double*>(call.second)[first + i] = states[i].squares;
    }
  } else if constexpr (requires { states->position; }) {
    decltype(states->value) values[max_lanes];
    for (Index i = 0; i < count; ++i) {
      values[i] = states[i].value;
      static_cast<Index*>(call.second)[first + i] = states[i].position;
    }
    convert_elements(dtype_of<decltype(states->value)>, values, call.out_dtype, out, count);
  } else if (call.scale == 1) {
    convert_elements(dtype_of<State>, states, call.out_dtype, out, count);
  } else {
    using Scaled = std::conditional_t<ops::is_complex<State>, State, double>;
    Scaled scaled[max_lanes];
    for (Index i = 0; i < count; ++i) {
      if constexpr (ops::is_complex<State>) {
        scaled[i] = {states[i].re * call.scale, states[i].im * call.scale};
      } else {
        scaled[i] = static_cast<double>(states[i]) * call.scale;
      }
    }
    convert_elements(dtype_of<Scaled>, scaled, call.out_dtype, out, count);
  }
}

template <class Reducer>
void reduce_with(const ReduceCall& call) {
  using State = typename Reducer::State;
  const Index tiles = ceil_div(call.inner, max_lanes);
  const Index tasks = call.outer * tiles;
  const Index task_work = call.length * std::min(call.inner, max_lanes);
  const auto first_result = [&](Index task) {
    return task / tiles * call.inner + task % tiles * max_lanes;
  };
  const auto width = [&](Index task) {
    return std::min(max_lanes, call.inner - task % tiles * max_lanes);
  };
  const auto run = [&](Index task, Index begin, Index end, State* states) {
    const Index offset = task / tiles * call.length * call.inner + task % tiles * max_lanes;
    reduce_rows<Reducer>(call, static_cast<const char*>(call.input) + offset * itemsize(call.dtype),
                         begin, end, width(task), states);
  };

  // With few results, threads share the length of each.
  const int parts = static_cast<int>(std::min<Index>(threads_for(task_work), call.length));
  if (parts > 1 && tasks < 4 * Index{parts}) {
    const Buffer buffer = scratch<State>(parts * max_lanes);
    auto* states = buffer.data<State>();
    for (Index task = 0; task < tasks; ++task) {
      parallel(parts, [&](int part) {
        run(task, call.length * part / parts, call.length * (part + 1) / parts,
            states + part * max_lanes);
      });
      for (int part = 1; part < parts; ++part) {
        for (Index i = 0; i < width(task); ++i) {
          states[i] = Reducer::merge(states[i], states[part * max_lanes + i]);
        }
      }
      write_results(call, states, first_result(task), width(task));
    }
    return;
  }

  parallel_for(tasks, task_work, [&](Index begin, Index end) {
    State states[max_lanes];
    Index held = 0;
    for (Index task = begin; task < end; ++task) {
      run(task, 0, call.length, states + held);
      held += width(task);
      if (task + 1 < end && held + width(task + 1) <= max_lanes) continue;
      write_results(call, states, first_result(task) + width(task) - held, held);
      held = 0;
    }
  });
}

/// Narrow dtypes are widened row by row, so that few reducers are compiled.
DType working_dtype(const ReduceCall& call) {
  if (is_complex(call.dtype)) return complex128;
  if (is_floating(call.dtype)) {
    // A float32 product could overflow within a block, and a float64 result asks for precision.
    const bool wide = call.kind == ReduceKind::prod ||
                      (call.kind == ReduceKind::sum && call.out_dtype == float64);
    return wide ? float64 : compute_dtype(call.dtype);
  }
  if (call.kind == ReduceKind::moments || call.scale != 1) return float64;
  return call.dtype == uint64 ? uint64 : int64;
}

}  // namespace

void reduce(const ReduceCall& call) {
  using Complex = ops::Complex<double>;
  const DType dtype = working_dtype(call);
  if (call.kind == ReduceKind::moments) {
    return dispatch_among<float, double>("var", dtype,
                                         [&]<class T>() { reduce_with<Moments<T>>(call); });
  }
  dispatch_among<std::int64_t, std::uint64_t, float, double, Complex>(
      "reduce", dtype, [&]<class T>() {
        if (call.kind == ReduceKind::sum) return reduce_with<Fold<T, ops::Add>>(call);
        if (call.kind == ReduceKind::prod) return reduce_with<Fold<T, ops::Multiply>>(call);
        if constexpr (!ops::is_complex<T>) {
          if (call.kind == ReduceKind::min) return reduce_with<Fold<T, ops::Minimum>>(call);
          if (call.kind == ReduceKind::max) return reduce_with<Fold<T, ops::Maximum>>(call);
          if (call.kind == ReduceKind::argmin) return reduce_with<ArgExtreme<T, false>>(call);
          reduce_with<ArgExtreme<T, true>>(call);
        }
      });
}

}  // namespace hearth::detail::host
