#pragma once

#include <exception>
#include <string>

namespace hearth::detail {

/// "ValueError: sum: axis 3 is out of range".
std::string describe_error(const std::exception_ptr& error);

/// An exception as text that another rank can throw again. It keeps Hearth's classes and the common
/// standard ones; any other becomes an Error.
std::string encode_error(const std::exception_ptr& error);
std::exception_ptr decode_error(const std::string& encoded);

/// Adds " (on rank 2)", unless the text already ends with the rank that it came from.
std::string naming_rank(std::string text, int rank);

}  // namespace hearth::detail
