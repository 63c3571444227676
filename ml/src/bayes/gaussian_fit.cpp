// How GaussianNB learns. gaussian_predict.cpp has the rest.

#include <cmath>
#include <hearth/core/array_functions.hpp>
#include <hearth/core/histograms.hpp>
#include <hearth/core/sorting.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/ml/naive_bayes.hpp>

#include "array/capacity.hpp"
#include "feature_moments.hpp"
#include "model_checks.hpp"
#include "row_blocks.hpp"
#include "tensor/take.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

/// The distinct labels, ascending, on the ranks and the device of `rows`.
DNDarray distinct_labels(const char* op, const DNDarray& labels, const DNDarray& rows) {
  if (is_complex(labels.dtype())) fail<TypeError>("{}: labels cannot be {}", op, labels.dtype());
  if (labels.size() == 0) fail<ValueError>("{}: classes is empty", op);
  check_finite(op, "classes", labels);
  const DNDarray distinct = unique_values(labels.detach());
  if (is_floating(labels.dtype()) && any(distinct != floor(distinct)).item<bool>()) {
    fail<ValueError>("{}: labels must be whole numbers; are these the targets of a regression?",
                     op);
  }
  check_capacity(op, Partition({distinct.size(), rows.shape(1)}), float64, rows);
  return replicated(gather(distinct).to(rows.device()), rows);
}

/// The place in `classes` of each of this rank's labels. Collective if they are split.
Tensor class_numbers(const char* op, const DNDarray& labels, const DNDarray& classes) {
  const DNDarray places = searchsorted(classes, labels);
  Tensor numbers = minimum(places.local(), classes.size() - 1);
  const DNDarray is_unknown =
      cut_like_rows(take_unchecked(classes.local(), numbers, 0) != labels.local(), labels);
  if (any(is_unknown).item<bool>()) {
    fail<ValueError>("{}: y holds the label {}, which is not among the classes", op,
                     labels[argmax(is_unknown).item<Index>()].item());
  }
  return numbers;
}

/// The moments of this rank's samples, with a row for each class. Sorting brings a class's samples
/// together, so all are read once however many classes there are.
FeatureMoments class_moments(const Tensor& rows, const Tensor& numbers, const Tensor& weights,
                             Index classes) {
  const DNDarray own(numbers, Partition(numbers.shape()), Communicator::self());
  const auto counts = bincount(own, {.minlength = classes}).tolist<Index>();
  const Tensor order = argsort(numbers);
  const TensorOptions wide{float64, rows.device()};
  const FeatureMoments result{Tensor::zeros({classes, 1}, wide),
                              Tensor::zeros({classes, rows.shape(1)}, wide),
                              Tensor::zeros({classes, rows.shape(1)}, wide)};
  const Index step = 4 * rows_in_block(rows.device(), rows.shape(1));
  for (Index k = 0, first = 0; k < classes; first += counts[k++]) {
    if (counts[k] == 0) continue;
    const Tensor members = order.narrow(0, first, counts[k]);
    FeatureMoments total;
    for_each_row_block(counts[k], step, [&](Slice block) {
      const auto pick = [&](const Tensor& x) {
        return x.defined() ? take_unchecked(x, members[block], 0) : x;
      };
      const FeatureMoments part = feature_moments(pick(rows), pick(weights));
      total = block.start == 0 ? part : merge_moments(total, part);
    });
    result.weight[k] = total.weight;
    result.mean[k] = total.mean;
    result.squares[k] = total.squares;
  }
  return result;
}

/// Each feature's squared distances from its mean over all classes.
Tensor overall_squares(const FeatureMoments& classes) {
  const Tensor mean = sum(classes.mean * classes.weight, 0) / sum(classes.weight);
  return sum(classes.squares + square(classes.mean - mean) * classes.weight, 0);
}

}  // namespace

GaussianNB::GaussianNB(GaussianNBOptions options)
    : Estimator("GaussianNB"), options_(std::move(options)) {
  check_option_from_zero(name(), "var_smoothing", options_.var_smoothing);
  if (!options_.priors) return;
  double total = 0;
  for (const double prior : *options_.priors) {
    check_option_from_zero(name(), "a prior", prior);
    total += prior;
  }
  if (std::abs(total - 1) > 1e-5) {
    fail<ValueError>("{}: the priors must add up to 1, not {}", name(), total);
  }
}

GaussianNB& GaussianNB::fit(const DNDarray& x, const DNDarray& y,
                            const std::optional<DNDarray>& sample_weight) {
  check_samples(name(), x);
  const DNDarray rows = as_rows(x);
  const DNDarray labels = number_for_each_row(name(), "y", y, rows);
  return learn(rows, labels, distinct_labels(name(), labels, rows), sample_weight, false);
}

GaussianNB& GaussianNB::partial_fit(const DNDarray& x, const DNDarray& y,
                                    const std::optional<DNDarray>& classes,
                                    const std::optional<DNDarray>& sample_weight) {
  check_samples(name(), x);
  const DNDarray rows = as_rows(x);
  const DNDarray labels = number_for_each_row(name(), "y", y, rows);
  if (!is_fitted()) {
    if (!classes) fail<ValueError>("{}: the first partial_fit needs the classes", name());
    return learn(rows, labels, distinct_labels(name(), *classes, rows), sample_weight, false);
  }
  check_samples_for(name(), *this, x);
  const DNDarray known = replicated(gather(classes_()).to(x.device()), x);
  if (classes && !array_equal(distinct_labels(name(), *classes, rows), known)) {
    fail<ValueError>("{}: the classes differ from those that it was fitted with", name());
  }
  return learn(rows, labels, known, sample_weight, true);
}

GaussianNB& GaussianNB::learn(const DNDarray& rows, const DNDarray& labels, const DNDarray& classes,
                              const std::optional<DNDarray>& sample_weight, bool adds) {
  const PlainArithmetic scope;
  const auto& priors = options_.priors;
  if (priors && std::ssize(*priors) != classes.size()) {
    fail<ValueError>("{}: there are {} priors for {} classes", name(), priors->size(),
                     classes.size());
  }
  const Tensor weights =
      sample_weight ? checked_weights(name(), *sample_weight, rows).local() : Tensor();
  const Tensor numbers = class_numbers(name(), labels, classes);
  FeatureMoments seen =
      pool_moments(class_moments(rows.local(), numbers, weights, classes.size()), rows);
  // As in scikit-learn, the smoothing goes by this batch alone, without its weights.
  const Tensor squares = sample_weight ? pool_moments(feature_moments(rows.local()), rows).squares
                                       : overall_squares(seen);
  check_finite_through(name(), rows, replicated(squares + seen.squares, rows));
  const double epsilon =
      options_.var_smoothing * max(squares).item<double>() / static_cast<double>(rows.shape(0));
  seen.squares = seen.squares + seen.weight * epsilon;

  const auto stored = [&](const DNDarray& x) { return gather(x).to(rows.device()); };
  const Tensor if_unseen =
      adds ? stored(var_()) : Tensor::full({}, epsilon, {float64, rows.device()});
  if (adds) {
    const Tensor counts = stored(class_count_())[{ellipsis, newaxis}];
    seen = merge_moments({counts, stored(theta_()), stored(var_()) * counts}, seen);
  }
  const Tensor counts = seen.weight.flatten();
  StateDict learnt;
  learnt.set("classes_", classes);
  learnt.set("class_count_", replicated(counts, rows));
  learnt.set("class_prior_",
             replicated(priors ? Tensor::from_vector(*priors, {}, {.device = rows.device()})
                               : counts / sum(counts),
                        rows));
  learnt.set("theta_", replicated(seen.mean, rows));
  learnt.set("var_",
             replicated(where(seen.weight > 0, seen.squares / seen.weight, if_unseen), rows));
  learnt.set("epsilon_", Scalar(epsilon));
  set_fitted(rows.shape(1), std::move(learnt));
  return *this;
}

void GaussianNB::check_state(const StateDict& state, Index features) const {
  const Index classes = stored_array(name(), state, "classes_", {-1}).size();
  for (const char* key : {"class_count_", "class_prior_"}) {
    stored_array(name(), state, key, {classes});
  }
  for (const char* key : {"theta_", "var_"}) stored_array(name(), state, key, {classes, features});
  state.scalar("epsilon_");
}

}  // namespace hearth::ml
