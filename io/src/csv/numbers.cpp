#include "csv/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <limits>

#include "base/check.hpp"
#include "csv/cells.hpp"

namespace hearth::detail::csv {
namespace {

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Returns whether it is a minus, which may be the typographic one.
bool take_sign(std::string_view& text) {
  return !take_prefix(text, "+") && (take_prefix(text, "-") || take_prefix(text, "\u2212"));
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// `text` must be all of it. Fortran writes a D, and always a sign.
std::optional<Index> parse_exponent(std::string_view text) {
  const bool is_fortran = text.starts_with("D+") || text.starts_with("D-");
  if (!is_fortran && text[0] != 'e' && text[0] != 'E') return std::nullopt;
  text.remove_prefix(1);
  const bool is_negative = take_sign(text);
  const std::string_view digits = take_digits(text);
  if (digits.empty() || !text.empty()) return std::nullopt;
  constexpr Index beyond_any_row = 1'000'000'000;
  Index value = 0;
  for (const char c : digits) value = std::min(value * 10 + (c - '0'), beyond_any_row);
  return is_negative ? -value : value;
}

void drop_outer_zeros(Number& number) {
  const std::size_t kept = number.digits.find_last_not_of('0') + 1;
  number.exponent += std::ssize(number.digits) - static_cast<Index>(kept);
  number.digits.resize(kept);
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  if (kept == 0) number.exponent = 0;
}

}  // namespace

template <class T>
T Number::rounded() const {
  T value = is_infinite ? std::numeric_limits<T>::infinity() : 0;
  if (!digits.empty()) {
    const std::string text = digits + 'e' + std::to_string(exponent);
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
      value = std::ssize(digits) + exponent > 0 ? std::numeric_limits<T>::infinity() : 0;
    }
  }
  return is_negative ? -value : value;
}

template float Number::rounded<float>() const;
template double Number::rounded<double>() const;

std::optional<__int128_t> Number::whole() const {
  if (is_infinite || exponent < 0) return std::nullopt;
  constexpr Index most_digits = 30;
  __int128_t value = 0;
  for (Index i = 0; i < std::min(std::ssize(digits) + exponent, most_digits); ++i) {
    value = value * 10 + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  }
  return is_negative ? -value : value;
}

Notation::Notation(const io::CsvOptions& options)
    : decimal_(options.decimal), thousands_(options.thousands) {
  if (thousands_ == ',') decimal_ = '.';
  if (thousands_ == '.') decimal_ = ',';
  for (const std::string& text : options.missing) {
    listed_.emplace_back(trimmed(text));
    lists_numbers_ = lists_numbers_ || std::ranges::any_of(text, is_digit);
  }
}

bool Notation::is_listed(std::string_view text) const {
  return std::ranges::find(listed_, text) != listed_.end();
}

bool Notation::is_missing(std::string_view text) const {
  static constexpr std::string_view usual[] = {"na",   "nan",  "n/a",  "null",
                                               "none", "#n/a", "<na>", "-nan"};
  const auto matches = [&](std::string_view word) { return equal_ignoring_case(text, word); };
  return text.empty() || std::ranges::any_of(usual, matches) || is_listed(text);
}

std::size_t Notation::group_mark_length(std::string_view text) const {
  if (!thousands_) return 0;
  if (text.starts_with(*thousands_)) return 1;
  // Spreadsheets group with spaces that do not break, and with the typographic apostrophe.
  if (thousands_ == ' ' && text.starts_with("\u00A0")) return 2;
  if (thousands_ == ' ' && text.starts_with("\u202F")) return 3;
  return thousands_ == '\'' && text.starts_with("\u2019") ? 3 : 0;
}

bool Notation::take_whole_part(std::string_view& text, std::string& digits) const {
  digits = take_digits(text);
  if (group_mark_length(text) == 0) return true;
  if (digits.empty() || digits.size() > 3 || digits[0] == '0') return false;
  std::string_view group;
  while (const std::size_t length = group_mark_length(text)) {
    text.remove_prefix(length);
    group = take_digits(text);
    if (group.size() != 2 && group.size() != 3) return false;  // India groups in twos.
    digits += group;
  }
  return group.size() == 3;
}

bool Notation::parse(std::string_view text, Number& out) const {
  out = {};
  if (equal_ignoring_case(text, "true")) text = "1";
  if (equal_ignoring_case(text, "false")) text = "0";
  out.is_negative = take_sign(text);
  if (equal_ignoring_case(text, "inf") || equal_ignoring_case(text, "infinity")) {
    out.is_infinite = true;
    out.is_written_as_integer = false;
    return true;
  }
  if (!take_whole_part(text, out.digits)) return false;
  if (decimal_ ? text.starts_with(*decimal_) : text.starts_with('.') || text.starts_with(',')) {
    out.mark = text[0];
    text.remove_prefix(1);
    const std::string_view fraction = take_digits(text);
    out.mark_may_group = text.empty() && fraction.size() == 3 && !out.digits.empty() &&
                         out.digits.size() <= 3 && out.digits[0] != '0';
    out.digits += fraction;
    out.exponent = -std::ssize(fraction);
  }
  if (out.digits.empty()) return false;
  out.is_written_as_integer = out.mark == '\0' && text.empty();
  if (!text.empty()) {
    const std::optional<Index> exponent = parse_exponent(text);
    if (!exponent) return false;
    out.exponent += *exponent;
  }
  drop_outer_zeros(out);
  return true;
}

std::string remedy_for(std::string_view text) {
  Number number;
  if (Notation({}).parse(text, number)) return "its mark does not fit decimal and thousands";
  for (const char mark : {',', '.', ' ', '\''}) {
    if (Notation({.thousands = mark}).parse(text, number)) {
      return fmt::format("if its digits are grouped, set thousands = {:?}", mark);
    }
  }
  return "leave the column out with columns, or list the cell in missing";
}

bool resembles_number(std::string_view text) {
  return std::ranges::any_of(text, is_digit) &&
         text.find_first_not_of("0123456789.,'+-%$() ") == std::string_view::npos;
}

}  // namespace hearth::detail::csv
