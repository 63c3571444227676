// No matrix library multiplies wide integers, but all multiply float64, which is exact up to 2^53.
// So integers are cut into digits whose sums of products stay below that. Small ones have one
// digit.

#include <algorithm>
#include <bit>
#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "tensor/matmul.hpp"

namespace hearth::detail {
namespace {

/// How many digits of `width` bits the largest magnitude has.
int digit_count(const Tensor& x, int width) {
  int bits = 0;
  std::frexp(std::max(max(x).item<double>(), -min(x).item<double>()), &bits);
  return (std::min(bits, 8 * itemsize(x.dtype())) + width - 1) / width;
}

/// As float64. The highest digit carries the sign.
Tensor digit_of(const Tensor& x, int place, int count, int width) {
  const std::int64_t mask = place + 1 == count ? -1 : (std::int64_t{1} << width) - 1;
  return fuse([&](Expr v) { return ((v.astype(int64) >> place * width) & mask).astype(float64); },
              x);
}

}  // namespace

void integer_matmul_into(const Tensor& out, const Tensor& a, const Tensor& b) {
  // Runs of the inner axis keep the digits small in memory, yet long enough to multiply fast.
  constexpr Index run_elements = Index{1} << 21;
  constexpr Index shortest_run = 512;
  const Index inner = a.shape(-1);
  const Index run =
      std::min(inner, std::max(shortest_run, run_elements / ((a.size() + b.size()) / inner)));
  const int width =
      (53 - static_cast<int>(std::bit_width(static_cast<std::uint64_t>(run - 1)))) / 2;
  const int a_digits = digit_count(a, width);
  const int b_digits = digit_count(b, width);
  const DType dtype = out.dtype();

  const Tensor part = Tensor::empty(out.shape(), {float64, out.device()});
  out.zero_();
  for (Index first = 0; first < inner; first += run) {
    const Index length = std::min(run, inner - first);
    for (int i = 0; i < a_digits; ++i) {
      const Tensor left = digit_of(a.narrow(-1, first, length), i, a_digits, width);
      for (int j = 0; j < b_digits && (i + j) * width < 8 * itemsize(dtype); ++j) {
        matmul_into(part, left, digit_of(b.narrow(-2, first, length), j, b_digits, width));
        const auto add = [&](Expr total, Expr term) {
          return total + (term.astype(int64) << (i + j) * width).astype(dtype);
        };
        fuse_into(out, add, out, part);
      }
    }
  }
}

}  // namespace hearth::detail
