#include <cmath>
#include <hearth/nn/init.hpp>
#include <numbers>

#include "base/check.hpp"
#include "base/shapes.hpp"
#include "functional/checks.hpp"
#include "functional/formulas.hpp"
#include "random/streams.hpp"
#include "tensor/map.hpp"

namespace hearth::nn::init {
namespace {

using detail::fail;

/// How many inputs reach one output, or outputs one input. At least 1, for a weight with no
/// elements.
double fan(const char* op, const Tensor& weight, FanMode mode) {
  if (weight.ndim() < 2) {
    fail<ValueError>("{}: expected a weight of shape (out, in, ...), got {}", op, weight.shape());
  }
  const detail::AxisMask other = mode == FanMode::fan_in ? 1 : 2;
  return static_cast<double>(std::max<Index>(detail::reduced_count(weight.shape(), ~other), 1));
}

double xavier_deviation(const char* op, const Tensor& x, double gain) {
  return gain * std::sqrt(2 / (fan(op, x, FanMode::fan_in) + fan(op, x, FanMode::fan_out)));
}

double kaiming_deviation(const char* op, const Tensor& x, const KaimingOptions& options) {
  return calculate_gain(options.nonlinearity, options.a) / std::sqrt(fan(op, x, options.mode));
}

const Tensor& uniform_with_deviation(const Tensor& x, double deviation) {
  return uniform_(x, -std::numbers::sqrt3 * deviation, std::numbers::sqrt3 * deviation);
}

double normal_mass_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

/// The inverse, to about 1e-7, by Newton's method. The tail's logarithm is concave, so from a start
/// beyond the answer no step overshoots.
Expr normal_quantile(Expr mass) {
  const Expr log_tail = log(maximum(minimum(mass, 1 - mass), 1e-300));
  Expr z = sqrt(maximum(-2 * (log_tail + std::numbers::ln2), 0));
  for (int step = 0; step < 4; ++step) {
    const Expr scaled = detail::scaled_normal_tail(z, float32);
    z = z + (log(scaled) - z * z / 2 - log_tail) * scaled / detail::normal_peak;
  }
  return where(mass < 0.5, -z, z);
}

}  // namespace

double calculate_gain(Nonlinearity nonlinearity, double negative_slope) {
  switch (nonlinearity) {
    case Nonlinearity::tanh: return 5.0 / 3;
    case Nonlinearity::relu: return std::numbers::sqrt2;
    case Nonlinearity::leaky_relu: return std::sqrt(2 / (1 + negative_slope * negative_slope));
    case Nonlinearity::selu: return 0.75;
    default: return 1;
  }
}

const Tensor& constant_(const Tensor& x, double value) {
  x.detach().fill_(value);
  return x;
}

const Tensor& zeros_(const Tensor& x) { return constant_(x, 0); }
const Tensor& ones_(const Tensor& x) { return constant_(x, 1); }

const Tensor& trunc_normal_(const Tensor& x, const TruncNormalOptions& options) {
  detail::check_floating("trunc_normal_", x);
  const bool valid = std::isfinite(options.mean) && std::isfinite(options.std) && options.std > 0 &&
                     options.a <= options.b;
  if (!valid) {
    fail<ValueError>(
        "trunc_normal_: expected a finite mean, a finite std > 0 and a <= b, got {}, {}, {} and {}",
        options.mean, options.std, options.a, options.b);
  }
  // Masses near 1 cancel, so bounds above the mean are mirrored below it.
  const double scale = options.a > options.mean ? -options.std : options.std;
  const double first = normal_mass_below((options.a - options.mean) / scale);
  const double last = normal_mass_below((options.b - options.mean) / scale);
  const detail::Draw draw = detail::reserve_shared(x.size());
  detail::generate(x.detach(), draw.positions(x.shape()), [&](Expr at) {
    const Expr z = normal_quantile(detail::uniform(draw.key, at, float64) * (last - first) + first);
    return minimum(maximum(z * scale + options.mean, options.a), options.b);
  });
  return x;
}

const Tensor& xavier_uniform_(const Tensor& x, double gain) {
  return uniform_with_deviation(x, xavier_deviation("xavier_uniform_", x, gain));
}

const Tensor& xavier_normal_(const Tensor& x, double gain) {
  return normal_(x, 0, xavier_deviation("xavier_normal_", x, gain));
}

const Tensor& kaiming_uniform_(const Tensor& x, const KaimingOptions& options) {
  return uniform_with_deviation(x, kaiming_deviation("kaiming_uniform_", x, options));
}

const Tensor& kaiming_normal_(const Tensor& x, const KaimingOptions& options) {
  return normal_(x, 0, kaiming_deviation("kaiming_normal_", x, options));
}

}  // namespace hearth::nn::init
