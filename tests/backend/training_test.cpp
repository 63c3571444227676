// The kernels of the loss and of the optimizer.

#include "backend/kernel_testing.hpp"

namespace hearth::test {
namespace {

using detail::LossReduction;

HEARTH_DEVICE_SUITE(LocalCrossEntropyKernel);
HEARTH_DEVICE_SUITE(LocalUpdateKernel);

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

/// Three steps on more parameters than one launch takes, of odd sizes and alignments.
void check_sgd(DType dtype, const ops::SgdRule& rule, double tolerance) {
  std::vector<Index> starts{0};
  for (Index i = 0; i < 60; ++i) starts.push_back(starts.back() + (i % 7 == 0 ? 2500 + i : i));
  // The last element belongs to no parameter.
  const Index size = starts.back() + 1;
  const Tensor weights = tensor_of(random_values(size, 1), dtype);
  const Tensor gradients = tensor_of(random_values(size, 2), dtype);
  const Tensor velocities = Tensor::zeros({size}, {.dtype = dtype});
  Values weight = weights.tolist<double>();
  const Values gradient = gradients.tolist<double>();
  Values velocity(size);

  for (Index step = 1; step <= 3; ++step) {
    std::vector<detail::UpdateSlot> slots;
    for (std::size_t i = 0; i + 1 < starts.size(); ++i) {
      const Index at = starts[i];
      void* state = rule.momentum != 0 ? velocities[at].raw_data() : nullptr;
      slots.push_back(
          {weights[at].raw_data(), gradients[at].raw_data(), {state}, starts[i + 1] - at, step});
    }
    current_backend().update({rule, dtype, slots});
    for (Index i = 0; i + 1 < size; ++i) {
      const double g = gradient[i] + rule.weight_decay * weight[i];
      velocity[i] = step == 1 ? g : rule.momentum * velocity[i] + (1 - rule.dampening) * g;
      weight[i] -= rule.lr * (rule.nesterov ? g + rule.momentum * velocity[i] : velocity[i]);
    }
  }
  EXPECT_TRUE(near(weights, weight, tolerance)) << dtype;
  EXPECT_TRUE(near(velocities, rule.momentum != 0 ? velocity : Values(size), tolerance)) << dtype;
}

TEST_P(LocalUpdateKernel, Sgd) {
  check_sgd(float32, {0.1, 0, 0, 0, false}, 1e-6);
  check_sgd(float32, {0.1, 0.9, 0.2, 0.01, false}, 1e-6);
  check_sgd(float64, {0.1, 0.9, 0, 0.01, true}, 1e-14);
  check_sgd(float16, {0.1, 0.9, 0, 0, false}, 2e-3);
  check_sgd(bfloat16, {0.1, 0.9, 0, 0, true}, 2e-2);
}

}  // namespace
}  // namespace hearth::test
