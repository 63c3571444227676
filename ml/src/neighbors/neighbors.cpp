#include <hearth/core/array_functions.hpp>
#include <hearth/core/sorting.hpp>
#include <hearth/core/tensor_functions.hpp>

#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "neighbors/search.hpp"
#include "samples.hpp"
#include "tensor/take.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

void check_count(const char* op, Index n_neighbors) {
  if (n_neighbors < 1) {
    fail<ValueError>("{}: n_neighbors must be at least 1, got {}", op, n_neighbors);
  }
}

void check_axes(const char* op, const DNDarray& y, int most) {
  if (y.ndim() <= most && y.size() > 0) return;
  fail<ValueError>("{}: y has shape {}; expected {} for each sample", op, y.shape(),
                   most == 1 ? "one label" : "one target or a row of them");
}

/// Refuses a result with `width` entries for each of `rows` that cannot fit.
void check_room(const char* op, const DNDarray& rows, Index width, DType dtype) {
  const Shape shape{rows.shape(0), width};
  checked_size(op, shape);
  check_capacity(op, along_rows(shape, rows), dtype, rows);
}

/// A copy, so that later changes to `x` do not reach the estimator.
DNDarray training_rows(const char* op, const DNDarray& x) {
  check_samples(op, x);
  const DNDarray rows = dense_rows(x);
  check_finite(op, "x", rows);
  return rows.copy();
}

Index stored_samples(const char* op, const StateDict& state, Index features) {
  const DNDarray& samples = stored_array(op, state, "samples_", {-1, features});
  check_samples(op, samples);
  check_finite(op, "samples_", samples);
  return samples.shape(0);
}

/// The entries of `values` that belong to this rank's neighbors, as [queries, neighbors, ...].
Tensor of_neighbors(const DNDarray& values, const DNDarray& indices) {
  const DNDarray source = values.to(indices.device());
  const Tensor flat = indices.local().flatten();
  Shape shape = indices.lshape();
  if (values.ndim() == 2) shape.push_back(values.shape(1));
  if (!source.split()) return take_unchecked(source.local(), flat, 0).reshape(shape);
  if (!indices.split()) return gather(take(source, replicated(flat, source))).reshape(shape);
  Counts counts = indices.partition().counts();
  for (Index& count : counts) count *= indices.shape(1);
  const DNDarray wanted(flat, Partition({indices.size()}, 0, counts), indices.comm());
  return take(source, wanted).local().reshape(shape);
}

Tensor weights_of(const Tensor& distances, NeighborWeights weights) {
  if (weights == NeighborWeights::uniform) {
    return Tensor::ones(distances.shape(), {float64, distances.device()});
  }
  // Relative to the nearest, so that no weight overflows.
  const auto weigh = [](auto distance, auto nearest) {
    return where(distance == 0, 1.0, nearest.astype(float64) / distance);
  };
  return fuse(weigh, distances, distances.narrow(1, 0, 1));
}

}  // namespace

KNeighbors::KNeighbors(const char* name, const NeighborsOptions& options)
    : Estimator(name), options_(options) {
  check_count(name, options.n_neighbors);
  if (options.metric == Metric::rbf) {
    fail<ValueError>("{}: rbf is a similarity and no distance; use euclidean", name);
  }
}

Neighbors KNeighbors::kneighbors(const DNDarray& x, std::optional<Index> n_neighbors) const {
  check_samples_for(name(), *this, x);
  const DNDarray& samples = attribute("samples_");
  const Index count = n_neighbors.value_or(options_.n_neighbors);
  check_count(name(), count);
  if (count > samples.shape(0)) {
    fail<ValueError>("{}: {} neighbors are more than the {} training samples; lower n_neighbors",
                     name(), count, samples.shape(0));
  }
  if (samples.split()) check_same_ranks(name(), samples.comm(), x.comm());
  const PlainArithmetic scope;
  const DType dtype = common_working_dtype(samples, x);
  const DNDarray queries = dense_rows(x, dtype);
  check_finite(name(), "x", queries);
  check_room(name(), queries, count, int64);
  Neighbors found = nearest_neighbors(dense_rows(samples.to(x.device()), dtype), queries, count,
                                      norm_of(options_.metric));
  if (x.shape(0) > 0) check_no_overflow(name(), max(found.distances).item<double>(), dtype);
  return found;
}

KNeighborsClassifier::KNeighborsClassifier(const NeighborsOptions& options)
    : KNeighbors("KNeighborsClassifier", options) {}

KNeighborsClassifier& KNeighborsClassifier::fit(const DNDarray& x, const DNDarray& y) {
  const PlainArithmetic scope;
  const DNDarray rows = training_rows(name(), x);
  const DNDarray labels = one_for_each_row(name(), "y", y, rows);
  check_axes(name(), labels, 1);
  const auto [classes, places] = unique_inverse(labels);
  StateDict learnt;
  learnt.set("samples_", rows);
  learnt.set("classes_", classes.resplit());
  learnt.set("class_indices_", places);
  set_fitted(x.shape(1), std::move(learnt));
  return *this;
}

DNDarray KNeighborsClassifier::votes(const DNDarray& x) const {
  const PlainArithmetic scope;
  const auto [distances, indices] = kneighbors(x);
  const Index class_count = classes_().size();
  check_room(name(), indices, class_count, float64);
  const Tensor chosen = of_neighbors(attribute("class_indices_"), indices);
  const Tensor weights = weights_of(distances.local(), options().weights);
  const Tensor classes = Tensor::arange(class_count, {.device = x.device()});
  const Tensor totals = Tensor::zeros({chosen.shape(0), class_count}, {float64, x.device()});
  const auto add_vote = [](auto total, auto label, auto choice, auto weight) {
    return where(label == choice, total + weight, total);
  };
  for (Index j = 0; j < chosen.shape(1); ++j) {
    fuse_into(totals, add_vote, totals, classes, chosen.narrow(1, j, 1), weights.narrow(1, j, 1));
  }
  return cut_like_rows(totals, indices);
}

DNDarray KNeighborsClassifier::predict(const DNDarray& x) const {
  const DNDarray winners = argmax(votes(x), 1);
  return cut_like_rows(take_unchecked(gather(classes_()).to(x.device()), winners.local(), 0),
                       winners);
}

DNDarray KNeighborsClassifier::predict_proba(const DNDarray& x) const {
  const DNDarray totals = votes(x);
  return (totals / sum(totals, 1, {.keepdims = true}))
      .astype(common_working_dtype(attribute("samples_"), x));
}

double KNeighborsClassifier::score(const DNDarray& x, const DNDarray& y) const {
  check_samples(name(), x);
  const DNDarray predicted = predict(x);
  const DNDarray labels = one_for_each_row(name(), "y", y, predicted);
  check_axes(name(), labels, 1);
  return sum(predicted == labels).item<double>() / static_cast<double>(x.shape(0));
}

void KNeighborsClassifier::check_state(const StateDict& state, Index features) const {
  const Index samples = stored_samples(name(), state, features);
  const Index classes = stored_array(name(), state, "classes_", {-1}).size();
  const DNDarray& places = stored_array(name(), state, "class_indices_", {samples});
  if (!all((places >= 0) & (places < classes)).item<bool>()) {
    fail<ValueError>("{}: the state's class_indices_ do not fit its {} classes", name(), classes);
  }
}

KNeighborsRegressor::KNeighborsRegressor(const NeighborsOptions& options)
    : KNeighbors("KNeighborsRegressor", options) {}

KNeighborsRegressor& KNeighborsRegressor::fit(const DNDarray& x, const DNDarray& y) {
  const PlainArithmetic scope;
  const DNDarray rows = training_rows(name(), x);
  const DNDarray targets = one_for_each_row(name(), "y", y, rows);
  check_axes(name(), targets, 2);
  StateDict learnt;
  learnt.set("samples_", rows);
  learnt.set("targets_", targets.astype(working_dtype(y.dtype())).copy());
  set_fitted(x.shape(1), std::move(learnt));
  return *this;
}

DNDarray KNeighborsRegressor::predict(const DNDarray& x) const {
  const PlainArithmetic scope;
  const auto [distances, indices] = kneighbors(x);
  const DNDarray& known = attribute("targets_");
  check_room(name(), indices, indices.shape(1) * (known.size() / known.shape(0)), float64);
  const Tensor targets = of_neighbors(known, indices);
  Tensor weights = weights_of(distances.local(), options().weights);
  if (known.ndim() == 2) weights = weights[{ellipsis, newaxis}];
  return cut_like_rows((sum(targets * weights, 1) / sum(weights, 1)).astype(known.dtype()),
                       indices);
}

double KNeighborsRegressor::score(const DNDarray& x, const DNDarray& y) const {
  check_samples(name(), x, 2);
  const DNDarray predicted = predict(x);
  const DNDarray targets = one_for_each_row(name(), "y", y, predicted).astype(float64);
  if (targets.shape() != predicted.shape()) {
    fail<ValueError>("{}: y has shape {}, but the predictions have {}", name(), y.shape(),
                     predicted.shape());
  }
  // A constant target scores 1 if it is met, and otherwise 0.
  const auto explained = [](auto error, auto spread) {
    return where(error == 0, 1.0, where(spread == 0, 0.0, 1 - error / spread));
  };
  return mean(fuse(explained, mean(square(targets - predicted), 0), var(targets, 0)))
      .item<double>();
}

void KNeighborsRegressor::check_state(const StateDict& state, Index features) const {
  const Index samples = stored_samples(name(), state, features);
  const auto* targets =
      state.contains("targets_") ? std::get_if<DNDarray>(&state.at("targets_")) : nullptr;
  const bool has_rows = targets != nullptr && targets->ndim() == 2;
  stored_array(name(), state, "targets_", has_rows ? Shape{samples, -1} : Shape{samples});
}

}  // namespace hearth::ml
