#include "base/settings.hpp"

#include <charconv>
#include <cstdlib>
#include <cstring>

#include "base/check.hpp"

namespace hearth::detail {

std::optional<Index> integer_setting(const char* name, Index minimum) {
  const char* text = std::getenv(name);
  if (text == nullptr || *text == '\0') return std::nullopt;
  const char* end = text + std::strlen(text);
  Index value = 0;
  const auto [stop, error] = std::from_chars(text, end, value);
  if (error != std::errc() || stop != end || value < minimum) {
    fail<ValueError>("{} must be an integer of at least {}, not \"{}\"", name, minimum, text);
  }
  return value;
}

NodePlacement& node_placement() {
  static NodePlacement placement;
  return placement;
}

}  // namespace hearth::detail
