#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/loops.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/portable/binary_ops.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

/// The most lines that are scanned side by side, and the most elements that are converted at once.
constexpr Index tile = 2048;

/// Running sums of floats along a contiguous line, a vector of doubles at a time. Both functions
/// add to `carry`, and return how many of the elements they have taken.
template <class T, int Bytes>
struct VectorSums {
  static constexpr Index lanes = Simd<double, Bytes>::lanes;
  using Vector = typename Simd<double, Bytes>::Vector;
  using Narrow = Simd<T, lanes * sizeof(T)>;

  static Index total(const T* in, Index count, double& carry) {
    Vector sums[4] = {};
    Index i = 0;
    for (; i + 4 * lanes <= count; i += 4 * lanes) {
      for (int k = 0; k < 4; ++k) {
        sums[k] += __builtin_convertvector(Narrow::at(in + i + k * lanes), Vector);
      }
    }
    const Vector joined = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (int lane = 0; lane < lanes; ++lane) carry += joined[lane];
    return i;
  }

  static Index scan(const T* in, T* out, Index count, double& carry) {
    const Vector zero = {};
    Vector before = zero + carry;
    Index i = 0;
    for (; i + lanes <= count; i += lanes) {
      Vector sums = __builtin_convertvector(Narrow::at(in + i), Vector);
      if constexpr (lanes == 8) {
        sums += __builtin_shufflevector(zero, sums, 7, 8, 9, 10, 11, 12, 13, 14);
        sums += __builtin_shufflevector(zero, sums, 6, 7, 8, 9, 10, 11, 12, 13);
        sums += __builtin_shufflevector(zero, sums, 4, 5, 6, 7, 8, 9, 10, 11);
      } else if constexpr (lanes == 4) {
        sums += __builtin_shufflevector(zero, sums, 3, 4, 5, 6);
        sums += __builtin_shufflevector(zero, sums, 2, 3, 4, 5);
      } else {
        sums += __builtin_shufflevector(zero, sums, 1, 2);
      }
      Narrow::at(out + i) = __builtin_convertvector(before + sums, typename Narrow::Vector);
      // Only this one addition waits for the previous vector.
      before += sums[lanes - 1];
    }
    carry = before[0];
    return i;
  }
};

/// Scans `rows` rows of `width` elements, `stride` apart, on from `carries`. `out` may be null.
template <class Combine, class T, class Carry>
void scan_rows(const T* in, T* out, Index rows, Index width, Index stride, Carry* carries) {
  with_best_isa([=]<int Bytes>() {
    if (stride == 1) {
      Carry carry = *carries;
      Index i = 0;
      if constexpr (ops::is_float<T> && ops::is_same<Combine, ops::Add>) {
        using Sums = VectorSums<T, Bytes>;
        i = out != nullptr ? Sums::scan(in, out, rows, carry) : Sums::total(in, rows, carry);
      }
      for (; i < rows; ++i) {
        carry = Combine::apply(carry, ops::convert<Carry>(in[i]));
        if (out != nullptr) out[i] = ops::convert<T>(carry);
      }
      *carries = carry;
      return;
    }
    for (Index first = 0; first < rows * stride; first += stride) {
      HEARTH_INDEPENDENT
      for (Index i = 0; i < width; ++i) {
        carries[i] = Combine::apply(carries[i], ops::convert<Carry>(in[first + i]));
      }
      if (out == nullptr) continue;
      HEARTH_INDEPENDENT
      for (Index i = 0; i < width; ++i) out[first + i] = ops::convert<T>(carries[i]);
    }
  });
}

/// Tiles of one width give threads equal shares.
Index even_width(const ScanCall& call) { return ceil_div(call.inner, ceil_div(call.inner, tile)); }

/// Up to a tile of neighbouring lines.
template <class Combine, class Carry>
class Lines {
 public:
  Lines(const ScanCall& call, Index number)
      : call_(call),
        slab_(number / ceil_div(call.inner, tile)),
        column_(number % ceil_div(call.inner, tile) * even_width(call)),
        width_(std::min(even_width(call), call.inner - column_)) {}

  void clear(Carry* carries) const {
    std::fill_n(carries, width_, ops::convert<Carry>(call_.kind == ScanKind::prod ? 1 : 0));
  }
  void start(Carry* carries) const {
    if (call_.start == nullptr) return clear(carries);
    std::copy_n(static_cast<const Carry*>(call_.start) + first_line(), width_, carries);
  }
  void finish(const Carry* carries) const {
    if (call_.end == nullptr) return;
    std::copy_n(carries, width_, static_cast<Carry*>(call_.end) + first_line());
  }
  void merge(const Carry* earlier, Carry* later) const {
    for (Index i = 0; i < width_; ++i) later[i] = Combine::apply(earlier[i], later[i]);
  }

  /// Takes `carries` through rows [begin, end), and with `writes` stores the values on the way.
  void advance(Index begin, Index end, Carry* carries, bool writes) const {
    writes = writes && call_.out != nullptr;
    if constexpr (ops::is_same<Carry, double>) {
      if (is_all(float32)) return advance_directly<float>(begin, end, carries, writes);
    }
    if (is_all(dtype_of<Carry>)) return advance_directly<Carry>(begin, end, carries, writes);
    // Other dtypes are converted on the way in and out, so that few loops are compiled.
    Carry block[tile];
    const Index step = std::max<Index>(tile / call_.inner, 1);
    for (Index row = begin; row < end; row += step) {
      const Index rows = std::min(step, end - row);
      convert_elements(call_.dtype, input(row), dtype_of<Carry>, block, rows * width_);
      scan_rows<Combine, Carry>(block, writes ? block : nullptr, rows, width_, width_, carries);
      if (writes)
        convert_elements(dtype_of<Carry>, block, call_.out_dtype, out(row), rows * width_);
    }
  }

 private:
  template <class T>
  void advance_directly(Index begin, Index end, Carry* carries, bool writes) const {
    scan_rows<Combine, T>(static_cast<const T*>(input(begin)),
                          writes ? static_cast<T*>(out(begin)) : nullptr, end - begin, width_,
                          call_.inner, carries);
  }

  bool is_all(DType dtype) const { return call_.dtype == dtype && call_.out_dtype == dtype; }
  Index first_line() const { return slab_ * call_.inner + column_; }
  const void* input(Index row) const {
    const Index offset = (slab_ * call_.length + row) * call_.inner + column_;
    return static_cast<const char*>(call_.input) + offset * itemsize(call_.dtype);
  }
  void* out(Index row) const {
    const Index offset = (slab_ * call_.out_length + row) * call_.inner + column_;
    return static_cast<char*>(call_.out) + offset * itemsize(call_.out_dtype);
  }

  const ScanCall& call_;
  Index slab_, column_, width_;
};

/// Threads share the length: each finds the total of its part, and then scans it on from the rest.
template <class Combine, class Carry>
void scan_in_parts(const ScanCall& call, const Lines<Combine, Carry>& lines, int parts) {
  const Buffer buffer = scratch<Carry>((parts + 1) * tile);
  const auto before = [&](int part) { return buffer.data<Carry>() + part * tile; };
  const auto edge = [&](int part) { return call.length * part / parts; };
  lines.start(before(0));
  parallel(parts, [&](int part) {
    lines.clear(before(part + 1));
    lines.advance(edge(part), edge(part + 1), before(part + 1), false);
  });
  for (int part = 0; part < parts; ++part) lines.merge(before(part), before(part + 1));
  lines.finish(before(parts));
  if (call.out == nullptr) return;
  parallel(parts, [&](int part) { lines.advance(edge(part), edge(part + 1), before(part), true); });
}

template <class Combine, class Carry>
void scan_with(const ScanCall& call) {
  const Index tasks = call.outer * ceil_div(call.inner, tile);
  const Index task_work = call.length * std::min(call.inner, tile);
  const int parts = static_cast<int>(std::min<Index>(threads_for(task_work), call.length));
  if (tasks < parts && !scans_in_order(call.kind, call.dtype)) {
    for (Index task = 0; task < tasks; ++task) {
      scan_in_parts(call, Lines<Combine, Carry>(call, task), parts);
    }
    return;
  }
  parallel_for(tasks, task_work, [&](Index begin, Index end) {
    Carry carries[tile];
    for (Index task = begin; task < end; ++task) {
      const Lines<Combine, Carry> lines(call, task);
      lines.start(carries);
      lines.advance(0, call.length, carries, true);
      lines.finish(carries);
    }
  });
}

}  // namespace

void scan(const ScanCall& call) {
  dispatch_among<std::int64_t, double, ops::Complex<double>>(
      "scan", carry_dtype(call.dtype), [&]<class Carry>() {
        if (call.kind == ScanKind::sum) return scan_with<ops::Add, Carry>(call);
        scan_with<ops::Multiply, Carry>(call);
      });
}

}  // namespace hearth::detail::host
