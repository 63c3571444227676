#include "functional/formulas.hpp"

#include "base/dispatch.hpp"

namespace hearth::detail {
namespace {

// With t = 5 / (5 + z), the scaled tail over t as a polynomial in 2t - 1, from the highest power
// down. They are mpmath's chebyfit on [-1, 1], at 50 digits.
constexpr double tail_float32[] = {-8.70096385e-05, -0.000178249333, 0.000580223516, 0.00417258614,
                                   0.0138301973,    0.0329996449,    0.0627058294,   0.0990616537,
                                   0.133076517,     0.153838599};
constexpr double tail_float64[] = {
    -1.6332385248841695e-10, -1.007460425275967e-10,  1.889365503934574e-09,
    1.0031299879715703e-09,  -1.3565110626580165e-08, -7.163680103086447e-09,
    8.680525189659262e-08,   6.621396143053724e-08,   -5.538675742087684e-07,
    -7.955825281186485e-07,  3.336219823172692e-06,   9.952354237958437e-06,
    -1.187513465729773e-05,  -0.000108979766180186,   -0.00015957388189616128,
    0.000598675347644644,    0.004159013360188323,    0.013823727741762866,
    0.033004073234068565,    0.06270663133424276,     0.09906112319399536,
    0.13307650057801154,     0.15383860995001258};

Expr polynomial(Expr x, std::span<const double> coefficients) {
  Expr total = x * coefficients[0] + coefficients[1];
  for (const double next : coefficients.subspan(2)) total = total * x + next;
  return total;
}

}  // namespace

Expr widened(Expr x) { return x.astype(compute_dtype(x.dtype())); }

Expr log1p_exp(Expr x) { return maximum(x, 0) + log1p(exp(-abs(x))); }

Expr scaled_normal_tail(Expr z, DType precision) {
  const Expr t = 5 / (5 + z);
  const Expr u = 2 * t - 1;
  return t * (precision == float64 ? polynomial(u, tail_float64) : polynomial(u, tail_float32));
}

}  // namespace hearth::detail
