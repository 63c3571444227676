#pragma once

#include "config/fields.hpp"
#include "config/json.hpp"

namespace hearth::detail {

/// What the readers of one text share.
struct Reading {
  /// The source, and the line of the key or of the nearest block around it.
  std::string locate(std::string path) const;

  std::string source;
  const nn::AutoValues& values;
  std::vector<std::string> notes = {};
  std::map<std::string, int> lines = {};  ///< Of the keys read so far, by path.
};

/// The value of one key. Each conversion refuses what it cannot take, with the line and the path.
class ConfigEntry {
 public:
  /// "auto" becomes the caller's value, if there is one.
  ConfigEntry(Reading& reading, Json value, std::string path);

  const Json& json() const { return value_; }
  const std::string& path() const { return path_; }
  Reading& reading() const { return *reading_; }
  bool is_auto() const;
  /// Neither null nor "auto".
  bool has_value() const { return value_.kind != Json::Kind::Null && !is_auto(); }
  /// One of the `items` of an object.
  ConfigEntry child(const Json& member) const;

  // Flags and numbers may be in quotes, and whole numbers may be spelled as 5e8.
  bool flag() const;
  double number() const;
  Index integer() const;
  const std::string& text() const;
  /// The text in lower case.
  std::string word() const;
  void store(const Field& field) const;

  /// Both put the path before `what`.
  void note(const std::string& what) const;
  [[noreturn]] void refuse(const std::string& what) const;
  [[noreturn]] void expected(const std::string& what) const;
  /// For an "auto" that nothing fills.
  [[noreturn]] void refuse_auto() const;

 private:
  Reading* reading_;
  Json value_;
  std::string path_;
  bool from_caller_ = false;
};

std::string lower_case(std::string text);

}  // namespace hearth::detail
