#include "support/recorded_layers.hpp"

#include <cmath>
#include <hearth/core/tensor_functions.hpp>

namespace hearth::test {
namespace {

/// The result and the gradients, for waves that are exact in `rounding`.
Inputs run_on_waves(const Function& function, const std::vector<Shape>& shapes, DType dtype,
                    DType rounding, bool reverses_layout = false) {
  Inputs inputs;
  for (const Shape& shape : shapes) {
    Tensor x = wave(shape, static_cast<double>(inputs.size()), rounding).astype(dtype);
    if (reverses_layout) x = x.transpose(0, -1).clone().transpose(0, -1);
    inputs.push_back(x.requires_grad_());
  }
  const Tensor result = function(inputs);
  result.backward(wave(result.shape(), 9, rounding).astype(dtype));
  Inputs all{result.detach()};
  for (const Tensor& x : inputs) all.push_back(x.grad());
  return all;
}

}  // namespace

Tensor labels(const Shape& shape, Index classes) {
  return (Tensor::arange(Tensor::empty(shape).size()) * 7 % classes).reshape(shape);
}

void expect_recorded(const std::string& name, const Tensor& x) {
  const double tolerance = x.dtype() == float64 ? 1e-9 : 1e-5;
  Values expected = recorded(name);
  ASSERT_FALSE(expected.empty()) << name;
  const Tensor flat = x.detach().flatten().astype(float64);
  // Rounding errors add up like the root of their number.
  EXPECT_NEAR(sum(flat).item<double>(), expected.back(),
              tolerance * (std::sqrt(x.size()) + std::abs(expected.back())))
      << name;
  expected.pop_back();
  EXPECT_TRUE(near(flat[Slice{.step = (x.size() + 23) / 24}], expected, tolerance))
      << name << " in " << x.dtype();
}

void expect_recorded(const std::string& name, const Function& function,
                     const std::vector<Shape>& shapes) {
  for (const DType dtype : {float32, float64}) {
    Inputs inputs;
    for (const Shape& shape : shapes) {
      inputs.push_back(wave(shape, static_cast<double>(inputs.size()), dtype).requires_grad_());
    }
    const Tensor result = function(inputs);
    result.backward(wave(result.shape(), 9, dtype));
    expect_recorded(name, result);
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      expect_recorded(name + ".grad" + std::to_string(k), inputs[k].grad());
    }
  }
}

void expect_layer(const std::string& name, const Function& function, std::vector<Shape> shapes,
                  std::size_t batched) {
  SCOPED_TRACE(name);
  expect_recorded(name, function, shapes);
  for (const auto& [dtype, tolerance] :
       {std::pair(float32, 1e-5), {float16, 0x1p-9}, {bfloat16, 0x1p-6}}) {
    const Inputs exact = run_on_waves(function, shapes, float64, dtype);
    const Inputs actual = run_on_waves(function, shapes, dtype, dtype, dtype == float32);
    for (std::size_t k = 0; k < exact.size(); ++k) {
      EXPECT_EQ(actual[k].dtype(), dtype);
      EXPECT_TRUE(near(actual[k], exact[k], tolerance)) << dtype << ", tensor " << k;
    }
  }
  if (batched == 0) return;
  for (std::size_t k = 0; k < batched; ++k) shapes[k][0] = 0;
  for (const Tensor& x : run_on_waves(function, shapes, float32, float32)) {
    EXPECT_TRUE(near(x, Values(x.size(), 0)));
  }
}

}  // namespace hearth::test
