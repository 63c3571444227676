#include "support/recorded.hpp"

#include <cmath>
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

Tensor wave(const Shape& shape, double phase, DType dtype) {
  Values values(Tensor::empty(shape).size());
  double i = 0;
  for (double& value : values) value = std::sin(i * i * 0.01 + i + phase), ++i;
  return Tensor::from_vector(values, shape, {.dtype = dtype});
}

}  // namespace hearth::test
