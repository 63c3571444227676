#include <cmath>
#include <complex>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/fft.hpp>
#include <hearth/core/random.hpp>
#include <numbers>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;

using Complex = std::complex<double>;

/// The factors of term `k` of a transform of `n` points.
ht::DNDarray wave(ht::Index n, ht::Index k, const ht::ArrayOptions& placement) {
  const auto steps = (ht::arange(n, placement) * k % n).astype(ht::float64);
  return exp(steps * Complex(0, -2 * std::numbers::pi / static_cast<double>(n)));
}

/// Compares one term with the sum that defines it, and the round trip with `x`.
bool is_transform(const ht::DNDarray& term, const ht::DNDarray& summands, const ht::DNDarray& back,
                  const ht::DNDarray& x) {
  const double typical = std::sqrt(static_cast<double>(x.size()));
  return std::abs(term.item<Complex>() - sum(summands).item<Complex>()) <= 1e-5 * typical &&
         max(abs(back - x)).item<double>() <= 1e-5;
}

Workload vector_case(const Options& options) {
  const ht::Index n = options.rows(ht::Index{1} << 24);
  const auto x = ht::random::randn({n}, options.split(0)) +
                 ht::random::randn({n}, options.split(0)) * Complex(0, 1);
  return {[=] { ht::fft::fft(x); },
          [=] {
            const ht::Index k = 1234567 % n;
            const auto y = ht::fft::fft(x);
            return is_transform(y[k], x * wave(n, k, options.split(0)), ht::fft::ifft(y), x);
          }};
}

Workload matrix_case(const Options& options) {
  constexpr ht::Index side = 4096;
  const ht::Index rows = options.rows(side);
  const auto x = ht::random::randn({rows, side}, options.split(0));
  return {[=] { ht::fft::rfftn(x); },
          [=] {
            const ht::Index j = 3001 % rows;
            constexpr ht::Index k = 1234;
            const auto y = ht::fft::rfftn(x);
            const auto summands = sum(x * wave(side, k, options.split(std::nullopt)), 1) *
                                  wave(rows, j, options.split(0));
            return is_transform(y[j][k], summands, ht::fft::irfftn(y), x);
          }};
}

}  // namespace

Cases fft_cases() { return {{"fft", vector_case}, {"fft2", matrix_case}}; }

}  // namespace bench
