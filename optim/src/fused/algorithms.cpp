// Each optimizer's options, checked and turned into update rules.

#include <cmath>

#include "base/check.hpp"
#include "fused/algorithm.hpp"
#include "option_checks.hpp"

namespace hearth {
namespace detail {
namespace {

using optim::ParamGroup;

/// Reads the options of a group, and checks each.
struct Reader {
  double operator()(const char* option, const Range& range = non_negative) const {
    const double value = group.at(option);
    check_option(name, option, value, range);
    return value;
  }
  bool flag(const char* option) const { return (*this)(option, fraction) != 0; }
  double lr() const { return (*this)("lr") * (*this)("lr_mult"); }

  struct Decay {
    double of_gradient, final;
  };
  /// The weight decay goes to one of two places, as the flag says.
  Decay decay(bool is_final) const {
    const double amount = (*this)("weight_decay") * (*this)("wd_mult");
    return {is_final ? 0 : amount, is_final ? amount : 0};
  }

  const char* name;
  const ParamGroup& group;
};

Recipe sgd(const char* name, const ParamGroup& group) {
  const Reader read{name, group};
  const auto decay = read.decay(read.flag("wd_after_momentum"));
  const ops::SgdRule rule{read.lr(),         read("momentum"), read("dampening"),
                          decay.of_gradient, decay.final,      read.flag("nesterov")};
  if (rule.nesterov && (rule.momentum == 0 || rule.dampening != 0)) {
    fail<ValueError>("{}: nesterov needs momentum above 0 and dampening 0", name);
  }
  if (rule.momentum == 0) return {{rule}, {}};
  return {{rule}, {"momentum_buffer"}, 0, [](Index /*step*/, bool fresh) {
            return ops::StepTerms{fresh ? 1.0 : 0.0, 0};
          }};
}

/// All but the passes of Adam and LAMB, whose parts it gives to `passes`.
template <class Passes>
Recipe with_moments(const Reader& read, const Passes& passes) {
  const auto decay = read.decay(read.flag("adam_w_mode"));
  const ops::AdamMoments moments{read("beta1", below_one), read("beta2", below_one), read("eps"),
                                 decay.of_gradient};
  const auto terms = [moments, corrects = read.flag("bias_correction")](Index step,
                                                                        bool /*fresh*/) {
    if (!corrects) return ops::StepTerms{1, 1};
    const auto t = static_cast<double>(step);
    return ops::StepTerms{1 / (1 - std::pow(moments.beta1, t)),
                          1 / std::sqrt(1 - std::pow(moments.beta2, t))};
  };
  return {passes(moments, decay.final), {"exp_avg", "exp_avg_sq"}, 0, terms};
}

Recipe adam(const char* name, const ParamGroup& group) {
  const Reader read{name, group};
  Recipe recipe = with_moments(read, [&](const ops::AdamMoments& moments, double final_decay) {
    return std::vector<UpdateRule>{
        ops::AdamRule{read.lr(), moments, final_decay, read.flag("amsgrad")}};
  });
  if (read.flag("amsgrad")) recipe.state_names.push_back("max_exp_avg_sq");
  return recipe;
}

Recipe lamb(const char* name, const ParamGroup& group) {
  const Reader read{name, group};
  const double lowest = read("min_coeff");
  const double highest = read("max_coeff", {lowest, unbounded, true, true});
  return with_moments(read, [&](const ops::AdamMoments& moments, double final_decay) {
    const ops::LambNormsRule first{moments, final_decay};
    return std::vector<UpdateRule>{first, ops::LambRule{read.lr(), first, lowest, highest}};
  });
}

Recipe adagrad(const char* name, const ParamGroup& group) {
  const Reader read{name, group};
  const auto decay = read.decay(read.flag("adagrad_w_mode"));
  const auto terms = [lr = read.lr(), lr_decay = read("lr_decay")](Index step, bool /*fresh*/) {
    return ops::StepTerms{lr / (1 + static_cast<double>(step - 1) * lr_decay), 0};
  };
  return {{ops::AdagradRule{read("eps"), decay.of_gradient, decay.final}},
          {"sum"},
          read("initial_accumulator_value"),
          terms};
}

Recipe lion(const char* name, const ParamGroup& group) {
  const Reader read{name, group};
  return {{ops::LionRule{read.lr(), read("beta1", below_one), read("beta2", below_one),
                         read.decay(true).final}},
          {"exp_avg"}};
}

/// Adds the options that all optimizers have to those of one.
template <class Options>
AlgorithmPointer assemble(const char* name, decltype(Algorithm::recipe) recipe,
                          const Options& options, optim::GroupOptions defaults) {
  if (options.state_dtype && !is_floating(*options.state_dtype)) {
    fail<ValueError>("{}: state_dtype must be a floating dtype, not {}", name,
                     *options.state_dtype);
  }
  defaults.insert(
      {{"lr", options.lr}, {"weight_decay", options.weight_decay}, {"lr_mult", 1}, {"wd_mult", 1}});
  if constexpr (requires { options.betas; }) {
    defaults.insert({{"beta1", options.betas[0]}, {"beta2", options.betas[1]}});
  }
  if constexpr (requires { options.eps; }) defaults.emplace("eps", options.eps);
  if constexpr (requires { options.adam_w_mode; }) {
    defaults.insert(
        {{"adam_w_mode", options.adam_w_mode}, {"bias_correction", options.bias_correction}});
  }
  // Also where every group overrides a bad default.
  recipe(name, {{}, defaults});
  return std::make_shared<Algorithm>(Algorithm{name, std::move(defaults), recipe,
                                               options.master_weights, options.state_dtype,
                                               options.device});
}

}  // namespace

AlgorithmPointer make_algorithm(const optim::SGDOptions& options) {
  return assemble("SGD", sgd, options,
                  {{"momentum", options.momentum},
                   {"dampening", options.dampening},
                   {"nesterov", options.nesterov},
                   {"wd_after_momentum", options.wd_after_momentum}});
}

AlgorithmPointer make_algorithm(const optim::AdamOptions& options) {
  return assemble("Adam", adam, options, {{"amsgrad", options.amsgrad}});
}

AlgorithmPointer make_algorithm(const optim::AdamWOptions& options) {
  return assemble("AdamW", adam, options, {{"amsgrad", options.amsgrad}});
}

AlgorithmPointer make_algorithm(const optim::AdagradOptions& options) {
  return assemble("Adagrad", adagrad, options,
                  {{"lr_decay", options.lr_decay},
                   {"initial_accumulator_value", options.initial_accumulator_value},
                   {"adagrad_w_mode", options.adagrad_w_mode}});
}

AlgorithmPointer make_algorithm(const optim::LionOptions& options) {
  return assemble("Lion", lion, options, {});
}

AlgorithmPointer make_algorithm(const optim::LAMBOptions& options) {
  return assemble("LAMB", lamb, options,
                  {{"min_coeff", options.min_coeff}, {"max_coeff", options.max_coeff}});
}

}  // namespace detail

namespace optim {

#define HEARTH_CONSTRUCTORS(Name)                                                 \
  Name::Name(std::vector<Tensor> parameters, const Name##Options& options)        \
      : FusedOptimizer(std::move(parameters), detail::make_algorithm(options)) {} \
  Name::Name(std::vector<ParamGroup> groups, const Name##Options& options)        \
      : FusedOptimizer(std::move(groups), detail::make_algorithm(options)) {}

HEARTH_CONSTRUCTORS(SGD)
HEARTH_CONSTRUCTORS(Adam)
HEARTH_CONSTRUCTORS(AdamW)
HEARTH_CONSTRUCTORS(Adagrad)
HEARTH_CONSTRUCTORS(Lion)
HEARTH_CONSTRUCTORS(LAMB)

#undef HEARTH_CONSTRUCTORS

}  // namespace optim
}  // namespace hearth
