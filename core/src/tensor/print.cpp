#include "tensor/print.hpp"

#include <algorithm>
#include <hearth/core/tensor_functions.hpp>
#include <ostream>

#include "base/dispatch.hpp"
#include "base/shapes.hpp"

namespace hearth {
namespace detail {
namespace {

constexpr Index abbreviation_threshold = 1000;
constexpr std::size_t line_width = 80;

std::string format_element(DType dtype, const void* element) {
  const Scalar value = detail::load_scalar(dtype, element);
  const int digits = is_16_bit_float(dtype) ? 4 : (real_dtype(dtype) == float32 ? 6 : 9);
  if (is_complex(dtype)) {
    const auto z = value.to<ops::Complex<double>>();
    return fmt::format("{:.{}g}{:+.{}g}j", z.re, digits, z.im, digits);
  }
  if (!is_floating(dtype)) return to_string(value);
  const std::string text = fmt::format("{:.{}g}", value.to<double>(), digits);
  return text.find_first_of(".en") == std::string::npos ? text + "." : text;
}

struct Printer {
  void print(int axis) {
    if (axis == shape.size()) {
      text.append(width - cells[next].size(), ' ');
      text += cells[next++];
      return;
    }
    const bool abbreviated = is_abbreviated(shape, axis);
    const Index count = abbreviated ? 2 * printed_edge + 1 : shape[axis];
    text += '[';
    for (Index i = 0; i < count; ++i) {
      if (i > 0) separate(axis);
      if (abbreviated && i == printed_edge) {
        text += "...";
      } else {
        print(axis + 1);
      }
    }
    text += ']';
  }

  void separate(int axis) {
    const std::size_t line_start = text.rfind('\n');
    const std::size_t column =
        line_start == std::string::npos ? indent + text.size() : text.size() - line_start;
    const int breaks = std::max(shape.size() - 1 - axis, column + width + 3 > line_width ? 1 : 0);
    text += ',';
    text.append(breaks, '\n').append(breaks > 0 ? indent + axis + 1 : 1, ' ');
  }

  const Shape& shape;
  int indent;
  std::vector<std::string> cells = {};
  std::size_t width = 0;
  std::size_t next = 0;
  std::string text = {};
};

}  // namespace

bool is_abbreviated(const Shape& shape, int axis) {
  return product(shape) > abbreviation_threshold && shape[axis] > 2 * printed_edge;
}

Tensor printed_part(const Tensor& x, const Shape& shape, std::optional<int> skip_axis) {
  Tensor part = x.detach();
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (axis == skip_axis || !is_abbreviated(shape, axis)) continue;
    part = concat({part.narrow(axis, 0, printed_edge),
                   part.narrow(axis, shape[axis] - printed_edge, printed_edge)},
                  axis);
  }
  return part;
}

std::string format_values(const Tensor& part, const Shape& shape, int indent) {
  if (product(shape) == 0) return "[]";
  const Tensor host = part.detach().to(cpu).contiguous();
  Printer printer{shape, indent};
  for (Index i = 0; i < host.size(); ++i) {
    printer.cells.push_back(format_element(
        host.dtype(), static_cast<const char*>(host.raw_data()) + i * itemsize(host.dtype())));
    printer.width = std::max(printer.width, printer.cells.back().size());
  }
  printer.print(0);
  return printer.text;
}

}  // namespace detail

std::string to_string(const Tensor& x) {
  if (!x.defined()) return "Tensor(undefined)";
  const std::string opening = "Tensor(";
  return fmt::format("{}{}, shape={}, dtype={}, device={})", opening,
                     detail::format_values(detail::printed_part(x, x.shape()), x.shape(),
                                           static_cast<int>(opening.size())),
                     x.shape(), x.dtype(), x.device());
}

std::ostream& operator<<(std::ostream& out, const Tensor& x) { return out << to_string(x); }

}  // namespace hearth
