#pragma once

#include <algorithm>
#include <hearth/core/error.hpp>
#include <hearth/core/shape.hpp>
#include <string>
#include <vector>

namespace hearth::test {

/// Collects this rank's warnings until the end of the scope.
class HeardWarnings {
 public:
  HeardWarnings()
      : previous_(set_warning_handler([this](const std::string& text) { all_.push_back(text); })) {}
  HeardWarnings(const HeardWarnings&) = delete;
  HeardWarnings& operator=(const HeardWarnings&) = delete;
  ~HeardWarnings() { set_warning_handler(previous_); }

  Index count(const std::string& words) const {
    return std::count_if(all_.begin(), all_.end(),
                         [&](const std::string& text) { return text.find(words) != text.npos; });
  }
  Index count_starting(const std::string& words) const {
    return std::count_if(all_.begin(), all_.end(),
                         [&](const std::string& text) { return text.starts_with(words); });
  }

 private:
  mutable std::vector<std::string> all_;  // The handler adds to it, even in a const object.
  WarningHandler previous_;
};

}  // namespace hearth::test
