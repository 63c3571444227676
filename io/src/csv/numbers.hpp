#pragma once

// Any number that a cell may hold. plain_numbers.hpp is the short cut for the usual ones.

#include <hearth/io/csv.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace hearth::detail::csv {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Exactly `digits` times ten to the `exponent`.
struct Number {
  /// Correctly rounded, to infinity if it is too large. For float and double.
  template <class T>
  T rounded() const;
  /// Nothing if it has a fraction. Beyond 30 digits, some value of that length.
  std::optional<__int128_t> whole() const;

  std::string digits;  ///< With no zero at either end, so empty for 0.
  Index exponent = 0;
  bool is_negative = false;
  bool is_infinite = false;
  bool is_written_as_integer = true;
  char mark = '\0';  ///< The decimal point or comma, if it has one.
  /// Whether the mark could as well group thousands, as in 1,234.
  bool mark_may_group = false;
};

/// How a file writes its numbers.
class Notation {
 public:
  explicit Notation(const io::CsvOptions& options);

  /// Unset if either mark is taken.
  std::optional<char> decimal() const { return decimal_; }
  bool is_missing(std::string_view text) const;
  /// Whether the user has named `text` as a missing value.
  bool is_listed(std::string_view text) const;
  bool lists_numbers() const { return lists_numbers_; }
  /// Also takes true and false, and infinities. False if `text` is no number.
  bool parse(std::string_view text, Number& out) const;

 private:
  std::size_t group_mark_length(std::string_view text) const;
  bool take_whole_part(std::string_view& text, std::string& digits) const;

  std::optional<char> decimal_;
  std::optional<char> thousands_;
  std::vector<std::string> listed_;
  bool lists_numbers_ = false;
};

/// For the message about a cell that is no number: the options that would help.
std::string remedy_for(std::string_view text);

/// Whether `text` has digits, and otherwise only what decorates numbers, as 1,234.5 or 12% have.
bool resembles_number(std::string_view text);

}  // namespace hearth::detail::csv
