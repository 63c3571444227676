#include "regression/normal_equations.hpp"

#include <hearth/core/tensor_functions.hpp>

#include "array/capacity.hpp"
#include "base/shapes.hpp"
#include "linalg/dense.hpp"
#include "model_checks.hpp"
#include "row_blocks.hpp"

namespace hearth::detail {
namespace {

struct Shift {
  Tensor features;
  Tensor target;
};

/// Near the means of the features and the targets, going by evenly spaced rows. Distances from
/// these can be multiplied in float32, however far from the origin the data lie.
Shift rough_means(const DNDarray& rows, const Tensor& targets) {
  constexpr Index sample_size = 1024;
  const Slice sample{.step = ceil_div(rows.shape(0), sample_size)};
  const Tensor picked = rows.local()[sample];
  const Tensor totals = concat({sum(picked, 0, {.dtype = float64}),
                                sum(targets[sample], 0, {.keepdims = true, .dtype = float64}),
                                Tensor::full({1}, picked.shape(0), {float64, rows.device()})});
  if (rows.split()) rows.comm().allreduce(totals);
  const Tensor means = totals / totals[-1];
  return {means[Slice{.stop = -2}].astype(rows.dtype()),
          means[Slice{-2, -1}].astype(targets.dtype())};
}

/// The upper triangle of z'z for this rank's z = [rows - shift, targets - shift, 1]. Each block's
/// products are in the dtype of the rows, and blocks add up in float64.
Tensor shifted_products(const Tensor& rows, const Tensor& targets, const Shift& shift) {
  const Index features = rows.shape(1);
  const Index width = features + 2;
  const TensorOptions working{rows.dtype(), rows.device()};
  const Index step = std::max<Index>(rows_in_block(rows.device(), width), 512);
  const Tensor buffer = Tensor::ones({std::min(step, rows.shape(0)), width}, working);
  Tensor total = Tensor::zeros({width, width}, {float64, rows.device()});
  const Tensor shifted_targets = targets - shift.target;
  const auto difference = [](Expr value, Expr origin) { return value - origin; };
  for_each_row_block(rows.shape(0), step, [&](Slice block) {
    const Tensor z = buffer.narrow(0, 0, *block.stop - *block.start);
    fuse_into(z.narrow(1, 0, features), difference, rows[block], shift.features);
    z[{ellipsis, features}] = shifted_targets[block];
    total += dense::gram(z);
  });
  return total;
}

}  // namespace

NormalEquations normal_equations(const char* op, const DNDarray& rows, const Tensor& targets,
                                 bool centres) {
  const Index features = rows.shape(1);
  const Index width = features + 2;
  // The sums, one block's products and the result are alive together.
  check_capacity(op, Partition({3, width, width}), float64, rows);
  const Shift shift = rough_means(rows, targets);
  const Tensor total = shifted_products(rows.local(), targets, shift);
  if (rows.split()) rows.comm().allreduce(total);
  check_finite_through(op, rows, replicated(total, rows));

  const Tensor on_host = total.to(cpu);
  const double* products = on_host.data<double>();
  const auto samples = static_cast<double>(rows.shape(0));
  const auto sum_of = [&](Index i) { return products[i * width + width - 1]; };
  auto means = shift.features.tolist<double>();
  means.push_back(shift.target.item<double>());
  for (Index i = 0; i <= features; ++i) means[i] += sum_of(i) / samples;
  const auto product = [&](Index i, Index j) {
    const double centred = products[i * width + j] - sum_of(i) * (sum_of(j) / samples);
    return centres ? centred : centred + samples * means[i] * means[j];
  };
  NormalEquations result{std::vector<double>(features * features), std::vector<double>(features),
                         product(features, features),
                         centres ? means : std::vector<double>(features + 1)};
  for (Index i = 0; i < features; ++i) {
    for (Index j = i; j < features; ++j) {
      result.gram[i * features + j] = result.gram[j * features + i] = product(i, j);
    }
    result.correlations[i] = product(i, features);
  }
  return result;
}

}  // namespace hearth::detail
