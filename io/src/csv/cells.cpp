#include "csv/cells.hpp"

#include <algorithm>
#include <cstring>

#include "base/check.hpp"

namespace hearth::detail::csv {
namespace {

/// Also with apostrophes before it, so that adding one can be undone.
bool looks_like_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of("' \t\r\n");
  return first != std::string_view::npos &&
         std::string_view("=+-@").find(text[first]) != std::string_view::npos;
}

}  // namespace

bool can_separate(char c) {
  return std::string_view("\t ,;|:~^&!/\\*\x01\x1F").find(c) != std::string_view::npos;
}

bool is_comment(const char* line) {
  if (*line != '#') return false;
  while (*line == '#') ++line;
  return *line == ' ' || is_line_end(*line);
}

bool is_hashes(const char* line) {
  const char* at = line;
  while (*at == '#') ++at;
  return at - line > 1 && is_line_end(*at);
}

const char* closing_quote(const char* at, const char* end) {
  while (const auto* quote = static_cast<const char*>(std::memchr(at, '"', end - at))) {
    if (quote[1] != '"') return quote;
    at = quote + 2;
  }
  return nullptr;
}

std::optional<Cell> Splitter::take(const char*& at, const char* end) const {
  const char* first = at = skip_padding(at);
  const char* quote = nullptr;
  if (*first == '"') {
    quote = closing_quote(first + 1, end);
    if (quote == nullptr) return std::nullopt;
    at = quote + 1;
  }
  while (!ends_cell(*at)) ++at;
  const std::string_view whole = trimmed({first, at});
  if (quote == nullptr) return Cell{whole};
  if (whole.data() + whole.size() == quote + 1) return Cell{trimmed({first + 1, quote}), true};
  return Cell{whole, false, std::any_of(first, quote, is_line_end)};
}

bool Splitter::opens_cell(const char* quote, const char* line_or_earlier) const {
  while (separator_ != ' ' && quote > line_or_earlier && is_padding(quote[-1])) --quote;
  return quote == line_or_earlier || ends_cell(quote[-1]);
}

std::string_view trimmed(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string cell_for_name(std::string_view name) {
  std::string text = looks_like_formula(name) ? "'" : "";
  for (const char c : name) text.append(c == '"' ? 2 : 1, c);
  // Quoting all but plain words keeps any separator, ours or a spreadsheet's, from cutting a name.
  const bool is_word = std::ranges::all_of(text, [](unsigned char c) {
    return c == '_' || c >= 0x80 || (c >= '0' && c <= '9') ||
           ((c | 32U) >= 'a' && (c | 32U) <= 'z');
  });
  return is_word && !text.empty() ? text : '"' + text + '"';
}

std::string name_in_cell(const Cell& cell) {
  std::string name;
  const bool is_guarded = cell.text.starts_with('\'') && looks_like_formula(cell.text);
  for (std::size_t i = is_guarded ? 1 : 0; i < cell.text.size(); ++i) {
    name += cell.text[i];
    if (cell.is_quoted && cell.text[i] == '"') ++i;
  }
  return name;
}

std::string shown(std::string_view text) {
  constexpr std::size_t longest = 40;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

}  // namespace hearth::detail::csv
