#pragma once

#include "backend/portable/numbers.hpp"

// An update rule is a plain struct of options, passed to the kernel by value, with:
//   traits       what it reads and writes;
//   state_count  how many state tensors it has, if that is not always `traits.max_states`;
//   refine       if `traits.reads_totals`: the rule for one parameter, from earlier totals;
//   apply        the update of one element.

namespace hearth::ops {

constexpr int max_update_states = 3;
constexpr int update_sums = 2;

struct RuleTraits {
  const char* name;
  int min_states = 0;
  int max_states = 0;
  bool reads_gradient = true;
  bool writes = true;         ///< The weight and the state.
  bool makes_totals = false;  ///< It adds to `sums`, which are totalled for each parameter.
  bool reads_totals = false;
  bool rounds_state = false;  ///< It calls `stored`.
};

/// Numbers that differ by parameter, such as bias corrections. Each rule says what they are.
struct StepTerms {
  double first, second;
};

/// One element of a parameter, in float or double. Its state is kept as `Stored`.
template <class T, class Stored = T>
struct UpdateElement {
  using Value = T;

  T weight;
  T gradient;
  T state[max_update_states];
  double sums[update_sums];

  static T stored(T value) { return convert<T>(convert<Stored>(value)); }
  /// A test, not a product with 0, which would turn an infinite weight into NaN.
  T decayed(T direction, double decay) const {
    return decay != 0 ? direction + T(decay) * weight : direction;
  }
};

template <class Rule>
int state_count(const Rule& rule) {
  if constexpr (Rule::traits.min_states != Rule::traits.max_states) return rule.state_count();
  return Rule::traits.max_states;
}

/// `terms.first` is 1 if the momentum buffer is new.
struct SgdRule {
  static constexpr RuleTraits traits{.name = "SgdRule", .max_states = 1, .rounds_state = true};

  double lr, momentum, dampening;
  double gradient_decay, final_decay;
  bool nesterov;

  int state_count() const { return momentum != 0 ? 1 : 0; }

  template <class E, class T = typename E::Value>
  void apply(E& x, StepTerms terms) const {
    T direction = x.decayed(x.gradient, gradient_decay);
    if (momentum != 0) {
      const T gain = T(terms.first != 0 ? 1 : 1 - dampening);
      // As PyTorch does, step by the value that the buffer keeps.
      x.state[0] = E::stored(T(momentum) * x.state[0] + gain * direction);
      direction = nesterov ? direction + T(momentum) * x.state[0] : x.state[0];
    }
    x.weight -= T(lr) * x.decayed(direction, final_decay);
  }
};

/// What Adam and LAMB share. The terms are 1 / (1 - beta1^t) and 1 / sqrt(1 - beta2^t).
struct AdamMoments {
  double beta1, beta2, eps;
  double gradient_decay;

  template <class E, class T = typename E::Value>
  void advance(E& x) const {
    const T gradient = x.decayed(x.gradient, gradient_decay);
    x.state[0] = T(beta1) * x.state[0] + T(1 - beta1) * gradient;
    x.state[1] = T(beta2) * x.state[1] + T(1 - beta2) * gradient * gradient;
  }

  template <class T>
  T direction(T mean, T mean_square, StepTerms terms) const {
    return T(terms.first) * mean / (math::sqrt(mean_square) * T(terms.second) + T(eps));
  }
};

struct AdamRule {
  static constexpr RuleTraits traits{.name = "AdamRule", .min_states = 2, .max_states = 3};

  double lr;
  AdamMoments moments;
  double final_decay;
  bool amsgrad;

  int state_count() const { return amsgrad ? 3 : 2; }

  template <class E, class T = typename E::Value>
  void apply(E& x, StepTerms terms) const {
    moments.advance(x);
    // Without amsgrad the third state is always 0, so this changes nothing.
    x.state[2] = x.state[2] > x.state[1] ? x.state[2] : x.state[1];
    x.weight = x.weight * T(1 - lr * final_decay) -
               T(lr) * moments.direction(x.state[0], x.state[2], terms);
  }
};

/// `terms.first` is the learning rate after its decay.
struct AdagradRule {
  static constexpr RuleTraits traits{.name = "AdagradRule", .min_states = 1, .max_states = 1};

  double eps;
  double gradient_decay, final_decay;

  template <class E, class T = typename E::Value>
  void apply(E& x, StepTerms terms) const {
    const T gradient = x.decayed(x.gradient, gradient_decay);
    x.state[0] += gradient * gradient;
    x.weight -=
        T(terms.first) * x.decayed(gradient / (math::sqrt(x.state[0]) + T(eps)), final_decay);
  }
};

struct LionRule {
  static constexpr RuleTraits traits{.name = "LionRule", .min_states = 1, .max_states = 1};

  double lr, beta1, beta2, weight_decay;

  template <class E, class T = typename E::Value>
  void apply(E& x, StepTerms /*terms*/) const {
    const T blend = T(beta1) * x.state[0] + T(1 - beta1) * x.gradient;
    const T negative_or_own = blend < 0 ? T(-1) : blend;
    x.weight = x.weight * T(1 - lr * weight_decay) - T(lr) * (blend > 0 ? T(1) : negative_or_own);
    x.state[0] = T(beta2) * x.state[0] + T(1 - beta2) * x.gradient;
  }
};

/// LAMB's first pass totals the squares of the weight and of its update, and writes nothing. The
/// second computes the update again, since moments stored in 16 bits would give another.
struct LambNormsRule {
  static constexpr RuleTraits traits{.name = "LambNormsRule",
                                     .min_states = 2,
                                     .max_states = 2,
                                     .writes = false,
                                     .makes_totals = true};

  AdamMoments moments;
  double final_decay;

  template <class E, class T = typename E::Value>
  T advance(E& x, StepTerms terms) const {
    moments.advance(x);
    return x.decayed(moments.direction(x.state[0], x.state[1], terms), final_decay);
  }

  template <class E>
  void apply(E& x, StepTerms terms) const {
    const double change = advance(x, terms);
    x.sums[0] += double(x.weight) * double(x.weight);
    x.sums[1] += change * change;
  }
};

struct LambRule {
  static constexpr RuleTraits traits{
      .name = "LambRule", .min_states = 2, .max_states = 2, .reads_totals = true};

  double lr;
  LambNormsRule first_pass;
  double min_coeff, max_coeff;

  LambRule refine(const double* totals) const {
    LambRule own = *this;
    if (totals[0] == 0 || totals[1] == 0) return own;
    const double trust = math::sqrt(totals[0] / totals[1]);
    const double capped = trust > max_coeff ? max_coeff : trust;
    own.lr *= capped < min_coeff ? min_coeff : capped;
    return own;
  }

  template <class E, class T = typename E::Value>
  void apply(E& x, StepTerms terms) const {
    const T change = first_pass.advance(x, terms);
    x.weight -= T(lr) * change;
  }
};

// The rules below work on gradients, which take the place of the weight.

struct SquaresRule {
  static constexpr RuleTraits traits{
      .name = "SquaresRule", .reads_gradient = false, .writes = false, .makes_totals = true};

  template <class E>
  void apply(E& x, StepTerms /*terms*/) const {
    x.sums[0] += double(x.weight) * double(x.weight);
  }
};

/// Multiplies, and totals to NaN if a result is not finite, and otherwise to 0.
struct UnscaleRule {
  static constexpr RuleTraits traits{
      .name = "UnscaleRule", .reads_gradient = false, .makes_totals = true};

  double factor;

  template <class E, class T = typename E::Value>
  void apply(E& x, StepTerms /*terms*/) const {
    x.weight *= T(factor);
    x.sums[0] += double(x.weight * T(0));
  }
};

/// Its total is the squared norm of all gradients.
struct ClipNormRule {
  static constexpr RuleTraits traits{
      .name = "ClipNormRule", .reads_gradient = false, .reads_totals = true};

  double max_norm;
  double factor;

  ClipNormRule refine(const double* totals) const {
    const double ratio = max_norm / (math::sqrt(totals[0]) + 1e-6);
    return {max_norm, ratio > 1 ? 1 : ratio};
  }

  template <class E, class T = typename E::Value>
  void apply(E& x, StepTerms /*terms*/) const {
    x.weight *= T(factor);
  }
};

struct ClipValueRule {
  static constexpr RuleTraits traits{.name = "ClipValueRule", .reads_gradient = false};

  double limit;

  template <class E, class T = typename E::Value>
  void apply(E& x, StepTerms /*terms*/) const {
    const T capped = x.weight > T(limit) ? T(limit) : x.weight;
    x.weight = capped < T(-limit) ? T(-limit) : capped;
  }
};

}  // namespace hearth::ops
