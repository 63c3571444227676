#include "support/recorded.hpp"

#include <cmath>
#include <numeric>
#include <sstream>

namespace hearth::test {

Values recorded(const std::string& name) {
  std::istringstream lines(
#include "pytorch_values.inc"
  );
  Values values;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(name + " ")) continue;
    std::istringstream words(line.substr(name.size()));
    for (double value = 0; words >> value;) values.push_back(value);
  }
  return values;
}

testing::AssertionResult matches_recorded(const std::string& name, const Values& values,
                                          double tolerance) {
  Values kept;
  const std::size_t step = (values.size() + 23) / 24;
  for (std::size_t i = 0; i < values.size(); i += step) kept.push_back(values[i]);
  kept.push_back(std::accumulate(values.begin(), values.end(), 0.0));
  return near(kept, recorded(name), tolerance) << " in " << name;
}

Tensor wave(const Shape& shape, double phase, DType dtype) {
  Values values(Tensor::empty(shape).size());
  double i = 0;
  for (double& value : values) value = std::sin(i * i * 0.01 + i + phase), ++i;
  return Tensor::from_vector(values, shape, {.dtype = dtype});
}

}  // namespace hearth::test
