#pragma once

#include <fmt/core.h>

#include <hearth/core/device.hpp>
#include <hearth/core/dtype.hpp>
#include <hearth/core/error.hpp>
#include <hearth/core/scalar.hpp>
#include <hearth/core/shape.hpp>

namespace hearth::detail {

/// Throws `E` with a formatted message. Shapes, dtypes, devices and scalars format as themselves.
template <class E, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* format, const Args&... args) {
  throw E(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Formats through `to_string`, with fmt's light header alone.
template <class T>
struct ToStringFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    auto out = context.out();
    for (const char c : hearth::to_string(value)) *out++ = c;
    return out;
  }
};

}  // namespace hearth::detail

template <>
struct fmt::formatter<hearth::Shape> : hearth::detail::ToStringFormatter<hearth::Shape> {};
template <>
struct fmt::formatter<hearth::DType> : hearth::detail::ToStringFormatter<hearth::DType> {};
template <>
struct fmt::formatter<hearth::Device> : hearth::detail::ToStringFormatter<hearth::Device> {};
template <>
struct fmt::formatter<hearth::Scalar> : hearth::detail::ToStringFormatter<hearth::Scalar> {};
