#pragma once

#include <hearth/core/shape.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace hearth::detail {

inline constexpr Index json_size_limit = Index{1} << 20;
inline constexpr int json_depth_limit = 32;

/// A JSON value that knows its line.
struct Json {
  enum class Kind : std::uint8_t { Null, Boolean, Number, String, List, Object };

  Kind kind = Kind::Null;
  std::string text = {};  ///< Of a string; a boolean or number as it is spelled.
  std::vector<Json> items = {};
  std::string key = {};  ///< Its name in the object that holds it.
  int line = 1;
};

/// Takes comments, trailing commas and a byte order mark too. Anything else that is no JSON, and a
/// repeated key, is a ValueError that starts with `source` and the line.
Json parse_json(std::string_view text, const std::string& source);

/// Refuses a text past the limit, so that a file need not be read first.
void check_json_size(Index bytes, const std::string& source);

/// A user's text for a message: short, on one line, and in printable ASCII.
std::string printable(std::string_view text);

/// The path of a key in the object at `parent`.
inline std::string key_path(const std::string& parent, const std::string& key) {
  return parent.empty() ? key : parent + "." + key;
}

}  // namespace hearth::detail
