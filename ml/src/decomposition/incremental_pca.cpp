#include <cmath>
#include <hearth/ml/pca.hpp>

#include "decomposition/spectrum.hpp"
#include "linalg/operands.hpp"

namespace hearth::ml {

using namespace detail;

IncrementalPCA::IncrementalPCA(const IncrementalPCAOptions& options)
    : PrincipalComponents("IncrementalPCA", options.whiten), options_(options) {
  if (options.n_components.value_or(1) < 1 || options.batch_size.value_or(1) < 1) {
    fail<ValueError>("IncrementalPCA: n_components and batch_size must be at least 1");
  }
}

IncrementalPCA& IncrementalPCA::fit(const DNDarray& x) {
  check_samples(name(), x);
  check_finite(name(), "the samples", x);
  const Index rows = x.shape(0);
  const Index step = std::min(options_.batch_size.value_or(5 * x.shape(1)), rows);
  IncrementalPCA fresh(options_);
  for (Index first = 0, end = 0; first < rows; first = end) {
    // A last batch with fewer rows than components joins the one before it.
    end = first + step + options_.n_components.value_or(0) > rows ? rows : first + step;
    fresh.partial_fit(x[Slice{first, end}]);
  }
  return *this = std::move(fresh);
}

IncrementalPCA& IncrementalPCA::partial_fit(const DNDarray& x) {
  check_samples(name(), x);
  if (is_fitted()) check_samples_for(name(), *this, x);
  const Index count = is_fitted()
                          ? n_components_()
                          : options_.n_components.value_or(std::min(x.shape(0), x.shape(1)));
  if (!is_fitted()) check_component_count(name(), count, x.shape());
  const PlainArithmetic scope;
  const DNDarray batch = factorable(name(), x, {}, "the samples");
  const DType dtype = batch.dtype();
  const DNDarray rounded_mean = mean(batch, 0).resplit();
  DNDarray stacked = batch - rounded_mean;
  // What rounding left of the mean would add up over the batches.
  Tensor centre = rounded_mean.local().astype(float64) + gather(mean(stacked, 0));
  const auto added = static_cast<double>(x.shape(0));
  Tensor squares = gather(var(stacked, 0)).astype(float64) * added;
  Index seen = x.shape(0);

  if (is_fitted()) {
    seen += n_samples_seen_();
    const auto before = static_cast<double>(n_samples_seen_());
    const auto here = [&](const DNDarray& attribute) { return gather(attribute).to(x.device()); };
    const Tensor shift = here(mean_()) - centre;
    const double weight = before * added / (before + added);
    squares += here(var_()) * before + square(shift) * weight;
    centre += shift * (before / (before + added));
    const Tensor summary = here(components_()) * here(singular_values_())[{ellipsis, newaxis}];
    stacked = concat({replicated(summary.astype(dtype), x), stacked,
                      replicated((shift * std::sqrt(weight)).astype(dtype)[{newaxis}], x)});
  }

  const auto total = sum(squares).item<double>();
  check_variance_fits(name(), total / static_cast<double>(seen), batch);
  const Spectrum spectrum = full_spectrum(name(), stacked);
  const Tensor rest = square(spectrum.values[Slice{count}]) / std::max<Index>(seen - 1, 1);
  StateDict learnt = leading_components(spectrum, count, seen, total);
  learnt.set("mean_", replicated(centre, x));
  learnt.set("var_", replicated(squares / seen, x));
  learnt.set("noise_variance_", Scalar(rest.size() > 0 ? mean(rest).item<double>() : 0.0));
  learnt.set("n_samples_seen_", Scalar(seen));
  set_fitted(x.shape(1), std::move(learnt));
  return *this;
}

void IncrementalPCA::check_state(const StateDict& state, Index features) const {
  PrincipalComponents::check_state(state, features);
  stored_array(name(), state, "var_", {features});
  state.scalar("n_samples_seen_");
}

}  // namespace hearth::ml
