#include "backend/kernel_testing.hpp"

namespace hearth::test {
namespace {

using detail::LossReduction;

HEARTH_DEVICE_SUITE(LocalCrossEntropyKernel);

constexpr Index ignored = -100;

struct Loss {
  Tensor value, gradient;
};

Loss run_cross_entropy(DType dtype, const Values& logits, const std::vector<Index>& labels,
                       LossReduction reduction, bool with_gradient = true) {
  const Index rows = std::ssize(labels);
  const Tensor x = tensor_of(logits, dtype);
  const Tensor y = Tensor::from_vector(labels);
  Loss loss{poisoned(reduction == LossReduction::none ? rows : 1, dtype),
            poisoned(x.size(), dtype)};
  current_backend().cross_entropy({dtype, rows, x.size() / rows, x.raw_data(), y.data<Index>(),
                                   ignored, reduction, loss.value.raw_data(),
                                   with_gradient ? loss.gradient.raw_data() : nullptr});
  return loss;
}

void check_cross_entropy(DType dtype, Index rows, Index classes) {
  SCOPED_TRACE(to_string(dtype) + to_string(Shape{rows, classes}));
  Values logits = random_values(rows * classes, 1);
  // Far past where exp overflows in float32.
  for (double& logit : logits) logit = 100 + std::round(logit * 512) / 64;
  std::vector<Index> labels(rows, ignored);
  Values losses(rows);
  Values gradient(logits.size());
  double total = 0;
  double count = 0;
  for (Index row = 0; row < rows; ++row) {
    if (row % 5 == 3) continue;
    labels[row] = row * 7 % classes;
    double sum = 0;
    for (Index i = row * classes; i < (row + 1) * classes; ++i) sum += std::exp(logits[i]);
    for (Index i = row * classes; i < (row + 1) * classes; ++i) {
      gradient[i] = std::exp(logits[i]) / sum;
    }
    losses[row] = -std::log(gradient[row * classes + labels[row]]);
    gradient[row * classes + labels[row]] -= 1;
    total += losses[row];
    count += 1;
  }

  const double tolerance = tolerance_for(dtype, 4);
  const Loss each = run_cross_entropy(dtype, logits, labels, LossReduction::none);
  EXPECT_TRUE(near(each.value, losses, tolerance));
  EXPECT_TRUE(near(each.gradient, gradient, tolerance));
  const Loss sum = run_cross_entropy(dtype, logits, labels, LossReduction::sum, false);
  EXPECT_TRUE(near(sum.value, Values{total}, tolerance));
  const Loss mean = run_cross_entropy(dtype, logits, labels, LossReduction::mean);
  EXPECT_TRUE(near(mean.value, Values{total / count}, tolerance));
  Values unscaled = mean.gradient.tolist<double>();
  for (double& value : unscaled) value *= count;
  EXPECT_TRUE(near(unscaled, gradient, tolerance));
}

TEST_P(LocalCrossEntropyKernel, FewAndManyRowsAndClasses) {
  for (const DType dtype : {float32, float64}) {
    for (const auto& [rows, classes] :
         {std::pair(1, 1), {64, 10}, {19, 101}, {300, 37}, {7, 5003}, {5001, 3}}) {
      check_cross_entropy(dtype, rows, classes);
    }
  }
}

TEST_P(LocalCrossEntropyKernel, TheMeanOfIgnoredRowsIsZero) {
  const Loss loss =
      run_cross_entropy(float32, {1, 2, 3, 4}, {ignored, ignored}, LossReduction::mean);
  EXPECT_TRUE(near(loss.value, Values{0}));
  EXPECT_TRUE(near(loss.gradient, Values(4, 0)));
}

TEST_P(LocalCrossEntropyKernel, ABadLabelIsReportedOnce) {
  for (const Index label : {Index{2}, Index{-1}, Index{1} << 40}) {
    const std::string message = "label " + std::to_string(label) + " is out of range for 2 classes";
    EXPECT_TRUE(throws<IndexError>(message, [label] {
      run_cross_entropy(float32, {1, 2, 3, 4}, {0, label}, LossReduction::mean).value.item();
    }));
    check_cross_entropy(float32, 4, 2);
  }
}

}  // namespace
}  // namespace hearth::test
