#pragma once

// Checks of command-line values.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>

namespace example {

/// Left to itself, CLI11 reads "010" as 8, and wraps "-1" around.
inline CLI::Validator whole_number(std::uint64_t least, std::uint64_t most) {
  const auto normalise = [least, most](std::string& text) {
    std::uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc() || stop != end || value < least || value > most) {
      return fmt::format(R"(expected a whole number from {} to {}, not "{}")", least, most, text);
    }
    text = std::to_string(value);
    return std::string();
  };
  return {normalise, ""};
}

/// An unset shell variable must not come to mean a rate of 0, or nothing saved.
inline std::string refuse_empty(const std::string& text) {
  return text.empty() ? "the value is empty" : "";
}

}  // namespace example
