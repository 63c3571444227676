#include <cmath>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/distance_labels.hpp"
#include "backend/cpu/streaming.hpp"
#include "base/dispatch.hpp"
#include "base/timeline.hpp"

namespace hearth::detail::host {
namespace {

/// Copies the whole cache lines of the target past the cache, and its ends as usual.
template <class T>
void stream_lines(T* to, const T* from, Index count) {
  constexpr Index line = cache_line / sizeof(T);
  const Index into_line = reinterpret_cast<std::uintptr_t>(to) / sizeof(T) % line;
  const Index head = std::min(count, (line - into_line) % line);
  const Index tail = head + (count - head) / line * line;
  std::copy(from, from + head, to);
  stream(reinterpret_cast<char*>(to + head), from + head, (tail - head) * sizeof(T));
  std::copy(from + tail, from + count, to + tail);
}

template <int Bytes, class T>
void write_distances(const PairwiseCall& call, const Strips<T>& strips, Index begin, Index end) {
  const RowPairs& pairs = call.pairs;
  const bool streams = pairs.rows * call.row_step * sizeof(T) >= Index{32} << 20 &&
                       pairs.columns * sizeof(T) >= 8 * cache_line;
  const auto write = [&](Index row, Index first, Index count, T* values) {
    if (pairs.norm == Norm::euclidean) {
      const Index padded = round_up(count, Simd<T, Bytes>::lanes);
      for (Index j = 0; j < padded; ++j) values[j] = std::sqrt(values[j]);
    }
    T* out = static_cast<T*>(call.out) + row * call.row_step + first * call.column_step;
    if (call.column_step != 1) {
      for (Index j = 0; j < count; ++j) out[j * call.column_step] = values[j];
    } else if (streams) {
      stream_lines(out, values, count);
    } else {
      std::copy(values, values + count, out);
    }
  };
  for (Index band = begin; band < end; band += band_rows) {
    const Index band_end = std::min(band + band_rows, end);
    with_norm(pairs.norm, [&]<bool Manhattan>() {
      if (strips.is_narrow()) {
        visit_tiles<NarrowTile<T, Bytes, Manhattan>>(pairs, strips, band, band_end, write);
      } else {
        visit_tiles<WideTile<T, Bytes, Manhattan>>(pairs, strips, band, band_end, write);
      }
    });
  }
  finish_streaming();
}

/// A double has digits to spare for a sum of floats, so their center is taken off once, at the end.
template <class T>
constexpr bool sums_offsets = std::is_same_v<T, double>;

template <int Bytes, class T>
void add_row(const T* x, const T* center, double* sums, Index features) {
  using S = Simd<double, Bytes>;
  const auto add_vector = [&](Index f) {
    typename S::Vector wide = {};
    for (int lane = 0; lane < S::lanes; ++lane) wide[lane] = x[f + lane];
    if constexpr (sums_offsets<T>) wide -= S::at(center + f);
    S::at(sums + f) += wide;
  };
  constexpr Index line = cache_line / sizeof(T);
  const Index ahead = band_rows * features;
  Index f = 0;
  for (; f + line <= features; f += line) {
    __builtin_prefetch(x + f + ahead, 0, 2);
#pragma GCC unroll 8
    for (Index part = 0; part < line; part += S::lanes) add_vector(f + part);
  }
  for (; f + S::lanes <= features; f += S::lanes) add_vector(f);
  for (; f < features; ++f) sums[f] += sums_offsets<T> ? x[f] - center[f] : x[f];
}

template <int Bytes, class T>
void add_to_totals(const NearestCall& call, double* totals, Index begin, Index end) {
  const Index features = call.pairs.features;
  const Index width = totals_width(features);
  const T* x = static_cast<const T*>(call.pairs.x);
  const T* centers = static_cast<const T*>(call.pairs.y);
  const std::int32_t* labels = call.labels;
  const std::int32_t* previous = call.previous_labels;
  for (Index row = begin; row < end; ++row) {
    const Index label = labels[row];
    double* sums = totals + label * width;
    add_row<Bytes>(x + row * features, centers + label * features, sums, features);
    static constexpr double counted[2][2] = {{1, 0}, {1, 1}};
    using Pair = Simd<double, 2 * sizeof(double)>;
    Pair::at(sums + features) += Pair::at(counted[previous[row] != label ? 1 : 0]);
  }
}

template <class T>
void subtract_centers(const RowPairs& pairs, double* totals) {
  const T* center = static_cast<const T*>(pairs.y);
  for (Index cluster = 0; cluster < pairs.columns; ++cluster, center += pairs.features) {
    double* sums = totals + cluster * totals_width(pairs.features);
    for (Index f = 0; f < pairs.features; ++f) sums[f] -= sums[pairs.features] * center[f];
  }
}

/// Each step is compiled on its own, so that its loops have all the registers.
template <class T>
void assign_rows(const NearestCall& call, const Strips<T>& strips, double* totals, Index begin,
                 Index end) {
  const auto run = [&](const auto& step) { with_best_isa(step, strips.vector_bytes()); };
  for (Index band = begin; band < end; band += band_rows) {
    const Index last = std::min(band + band_rows, end);
    with_norm(call.pairs.norm, [&]<bool Manhattan>() {
      if (strips.is_narrow()) {
        run([&]<int Bytes>() { label_among_few<Bytes, Manhattan>(call, strips, band, last); });
      } else {
        run([&]<int Bytes>() { label_among_many<Bytes, Manhattan>(call, strips, band, last); });
      }
    });
    if (totals == nullptr) continue;
    run([&]<int Bytes>() { add_to_totals<Bytes, T>(call, totals, band, last); });
  }
  if (totals != nullptr && !sums_offsets<T>) subtract_centers<T>(call.pairs, totals);
}

template <class T>
void shortlist_row(const ShortlistCall& call, Index row) {
  const T* candidates = static_cast<const T*>(call.candidates) + row * call.columns;
  T* distances = static_cast<T*>(call.distances) + row * call.count;
  Index* indices = call.indices + row * call.count;
  const Index last = call.count - 1;
  const auto offer = [&](Index j) {
    if (candidates[j] >= distances[last]) return;
    Index place = last;
    for (; place > 0 && candidates[j] < distances[place - 1]; --place) {
      distances[place] = distances[place - 1];
      indices[place] = indices[place - 1];
    }
    distances[place] = candidates[j];
    indices[place] = call.first + j;
  };
  // Most runs hold nothing of interest, which vectors find out.
  constexpr Index run = 64;
  Index begin = 0;
  for (; begin + run <= call.columns; begin += run) {
    IntegerLike<T> nearer = 0;
    for (Index j = 0; j < run; ++j) nearer += candidates[begin + j] < distances[last] ? 1 : 0;
    for (Index j = 0; nearer > 0 && j < run; ++j) offer(begin + j);
  }
  for (; begin < call.columns; ++begin) offer(begin);
}

class HostDistances final : public DistanceKernels {
 public:
  void pairwise(const PairwiseCall& call) override {
    const timeline::Span span("pairwise");
    const RowPairs& pairs = call.pairs;
    dispatch_among<float, double>("distances", pairs.dtype, [&]<class T>() {
      const Strips<T> strips(pairs);
      parallel_for(pairs.rows, pairs.columns * pairs.features, [&](Index begin, Index end) {
        with_best_isa([&]<int Bytes>() { write_distances<Bytes>(call, strips, begin, end); },
                      strips.vector_bytes());
      });
    });
  }

  Index parts_for(const RowPairs& pairs) override {
    // A part has a row for each cluster at least, so that the totals are no larger than the data.
    return std::min<Index>(threads_for(pairs.rows * pairs.columns * pairs.features),
                           ceil_div(pairs.rows, std::max(pairs.columns, band_rows)));
  }

  void nearest(const NearestCall& call) override {
    const timeline::Span span("nearest");
    const RowPairs& pairs = call.pairs;
    const bool adds = call.totals != nullptr;
    const Index parts = adds ? call.parts : parts_for(pairs);
    const Index part_size = pairs.columns * totals_width(pairs.features);
    dispatch_among<float, double>("distances", pairs.dtype, [&]<class T>() {
      const Strips<T> strips(pairs);
      parallel(static_cast<int>(parts), [&](int part) {
        double* totals = adds ? call.totals + part * part_size : nullptr;
        assign_rows(call, strips, totals, pairs.rows * part / parts,
                    pairs.rows * (part + 1) / parts);
      });
    });
  }

  void shortlist(const ShortlistCall& call) override {
    const timeline::Span span("shortlist");
    dispatch_among<float, double>("distances", call.dtype, [&]<class T>() {
      parallel_for(call.rows, call.columns, [&](Index begin, Index end) {
        with_best_isa([&]<int Bytes>() {
          for (Index row = begin; row < end; ++row) shortlist_row<T>(call, row);
        });
      });
    });
  }
};

}  // namespace

DistanceKernels& distance_kernels() {
  static HostDistances instance;
  return instance;
}

}  // namespace hearth::detail::host
