#include <hearth/core/array_functions.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <hearth/ml/naive_bayes.hpp>
#include <numbers>

#include "array/capacity.hpp"
#include "model_checks.hpp"
#include "row_blocks.hpp"
#include "tensor/matmul.hpp"
#include "tensor/take.hpp"

namespace hearth::ml {
namespace {

using namespace detail;

constexpr const char* op = "GaussianNB";

/// The classes' densities, on the device of some rows and in their dtype.
class Densities {
 public:
  Densities(const GaussianNB& model, const DNDarray& rows)
      : means_(beside_rows(model.theta_(), rows)) {
    const Tensor priors = gather(model.class_prior_()).to(rows.device())[{ellipsis, newaxis}];
    // A class that cannot occur needs no variances.
    const Tensor variances = where(priors > 0, gather(model.var_()).to(rows.device()), 1);
    curvatures_ = (-0.5 / variances).astype(rows.dtype());
    if (!all(isfinite(curvatures_)).item<bool>()) {
      fail<ValueError>("{}: a class's variance is 0 in {}; raise var_smoothing or add samples", op,
                       rows.dtype());
    }
    const Tensor logs = sum(log(variances * (2 * std::numbers::pi)), 1, {.keepdims = true});
    peaks_ = (log(priors) - logs / 2).astype(rows.dtype());
  }

  Index classes() const { return means_.shape(0); }

  /// The logarithm of prior times density, with a row for each class and a column for each sample.
  /// Expanding the square would make it one product, but cancels where a class is narrow.
  Tensor joint_logs(const Tensor& samples) const {
    const TensorOptions like{samples.dtype(), samples.device()};
    const Tensor exponents = Tensor::empty({classes(), samples.shape(0)}, like);
    const Tensor squares = Tensor::empty(samples.shape(), like);
    const auto squared_distance = [](Expr value, Expr mean) { return square(value - mean); };
    for (Index k = 0; k < classes(); ++k) {
      fuse_into(squares, squared_distance, samples, means_[k]);
      matmul_into(exponents.narrow(0, k, 1), curvatures_.narrow(0, k, 1), squares.transpose(0, 1));
    }
    return exponents + peaks_;
  }

 private:
  Tensor means_;
  Tensor curvatures_;
  Tensor peaks_;
};

enum class Answer : std::uint8_t { class_number, probabilities, log_probabilities };

/// `logs` are relative to each sample's greatest.
Tensor answer_from(const Tensor& logs, Answer answer) {
  if (answer == Answer::class_number) return argmax(logs, 0);
  const Tensor odds = exp(logs);
  const Tensor total = sum(odds, 0);
  return (answer == Answer::probabilities ? odds / total : logs - log(total)).transpose(0, 1);
}

DNDarray classify(const GaussianNB& model, const DNDarray& x, Answer answer) {
  check_samples_for(op, model, x);
  const PlainArithmetic scope;
  const DNDarray rows = as_rows(x);
  const Densities densities(model, rows);
  const bool is_matrix = answer != Answer::class_number;
  const DType dtype = is_matrix ? rows.dtype() : int64;
  const Shape shape = is_matrix ? Shape{x.shape(0), densities.classes()} : Shape{x.shape(0)};
  const Partition cut = along_rows(shape, rows);
  check_capacity(op, cut, dtype, rows);

  const Index count = rows.lshape()[0];
  const Tensor result = Tensor::empty(cut.local_shape(x.comm().rank()), {dtype, x.device()});
  const Tensor best = Tensor::empty({count}, {rows.dtype(), x.device()});
  const Index step = rows_in_block(x.device(), x.shape(1) + densities.classes() / 4);
  for_each_row_block(count, step, [&](Slice block) {
    const Tensor logs = densities.joint_logs(rows.local()[block]);
    best[block] = max(logs, 0);
    result[block] = answer_from(logs - best[block], answer);
  });
  check_finite_through(op, rows, cut_like_rows(best, rows));
  return {result, cut, x.comm()};
}

}  // namespace

DNDarray GaussianNB::predict(const DNDarray& x) const {
  const DNDarray numbers = classify(*this, x, Answer::class_number);
  return cut_like_rows(take_unchecked(gather(classes_()).to(x.device()), numbers.local(), 0),
                       numbers);
}

DNDarray GaussianNB::predict_proba(const DNDarray& x) const {
  return classify(*this, x, Answer::probabilities);
}

DNDarray GaussianNB::predict_log_proba(const DNDarray& x) const {
  return classify(*this, x, Answer::log_probabilities);
}

double GaussianNB::score(const DNDarray& x, const DNDarray& y,
                         const std::optional<DNDarray>& sample_weight) const {
  check_samples(name(), x);
  const DNDarray predicted = predict(x);
  const DNDarray is_right = predicted == number_for_each_row(name(), "y", y, predicted);
  if (!sample_weight) return sum(is_right).item<double>() / static_cast<double>(x.shape(0));
  const DNDarray weights = checked_weights(name(), *sample_weight, predicted);
  return (sum(where(is_right, weights, 0)) / sum(weights)).item<double>();
}

}  // namespace hearth::ml
