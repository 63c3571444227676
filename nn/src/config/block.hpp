#pragma once

#include <set>
#include <span>

#include "config/entry.hpp"

namespace hearth::detail {

/// A key of DeepSpeed's that Hearth does not act on.
struct ForeignKey {
  const char* name;
  /// For a key that can change the result: whether this value does, and what Hearth lacks for it.
  bool (*is_on)(const ConfigEntry&) = nullptr;
  const char* feature = nullptr;
};
using ForeignKeys = std::span<const ForeignKey>;

enum class UnknownKeys : std::uint8_t { Noted, Refused };

/// A JSON object that is being read. It tracks its keys, so that none is passed over in silence.
class ConfigBlock {
 public:
  explicit ConfigBlock(ConfigEntry entry);

  const ConfigEntry& entry() const { return entry_; }

  /// Lets the file spell `name` as `other`, but not both.
  void alias(const std::string& other, const std::string& name);
  /// Marks a key as read. Nothing if it is missing or null.
  std::optional<ConfigEntry> take(const std::string& name);
  /// The same, and nothing but a note for an "auto" without a value.
  std::optional<ConfigEntry> take_value(const std::string& name);
  /// A key that has no default.
  ConfigEntry require(const std::string& name);
  /// A missing block is an empty one.
  ConfigBlock block(const std::string& name);
  void read(const Fields& fields);

  /// Notes or refuses each key that was not read.
  void finish(ForeignKeys foreign, UnknownKeys unknown = UnknownKeys::Refused) const;

 private:
  const Json* find(const std::string& name) const;
  std::string suggestion(const std::string& key, ForeignKeys foreign) const;

  ConfigEntry entry_;
  std::set<std::string> known_;
  std::map<std::string, std::string> spellings_;  // By the usual name.
};

}  // namespace hearth::detail
