#include "config/block.hpp"

#include <algorithm>
#include <numeric>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

Index edit_distance(std::string_view a, std::string_view b) {
  std::vector<Index> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    Index diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const Index replaced = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

ConfigBlock::ConfigBlock(ConfigEntry entry) : entry_(std::move(entry)) {
  if (entry_.json().kind != Json::Kind::Object) entry_.expected("an object in braces");
}

const Json* ConfigBlock::find(const std::string& name) const {
  const auto& members = entry_.json().items;
  const auto found = std::ranges::find(members, name, &Json::key);
  return found == members.end() ? nullptr : &*found;
}

void ConfigBlock::alias(const std::string& other, const std::string& name) {
  const Json* member = find(other);
  if (member == nullptr) return;
  if (find(name) != nullptr) {
    entry_.child(*member).refuse(fmt::format("is another name of {}; give only one", name));
  }
  spellings_[name] = other;
}

std::optional<ConfigEntry> ConfigBlock::take(const std::string& name) {
  const std::string& spelling = spellings_.contains(name) ? spellings_.at(name) : name;
  known_.insert({name, spelling});
  const Json* member = find(spelling);
  if (member == nullptr || member->kind == Json::Kind::Null) return std::nullopt;
  const std::string path = key_path(entry_.path(), name);
  entry_.reading().lines[path] = member->line;
  return ConfigEntry(entry_.reading(), *member, path);
}

std::optional<ConfigEntry> ConfigBlock::take_value(const std::string& name) {
  auto entry = take(name);
  if (!entry || !entry->is_auto()) return entry;
  entry->note(R"(is "auto" and was given no value, so it keeps its default)");
  return std::nullopt;
}

ConfigEntry ConfigBlock::require(const std::string& name) {
  auto entry = take(name);
  if (!entry) entry_.refuse(fmt::format("lacks {}, which has no default", name));
  if (entry->is_auto()) entry->refuse_auto();
  return *std::move(entry);
}

ConfigBlock ConfigBlock::block(const std::string& name) {
  if (auto entry = take_value(name)) return ConfigBlock(*std::move(entry));
  return ConfigBlock(
      entry_.child({.kind = Json::Kind::Object, .key = name, .line = entry_.json().line}));
}

void ConfigBlock::read(const Fields& fields) {
  for (const Field& field : fields) {
    const auto entry = field.required ? require(field.name) : take_value(field.name);
    if (entry) entry->store(field);
  }
}

std::string ConfigBlock::suggestion(const std::string& key, ForeignKeys foreign) const {
  const std::string lowered = lower_case(key);
  std::string_view best;
  Index bound = std::clamp<Index>(std::ssize(key) / 3, 1, 8) + 1;
  const auto consider = [&](std::string_view name) {
    if (std::abs(std::ssize(name) - std::ssize(key)) >= bound) return;
    if (const Index distance = edit_distance(lowered, name); distance < bound) {
      bound = distance;
      best = name;
    }
  };
  for (const std::string& name : known_) consider(name);
  for (const ForeignKey& other : foreign) consider(other.name);
  return best.empty() ? "" : fmt::format("; did you mean {}?", best);
}

void ConfigBlock::finish(ForeignKeys foreign, UnknownKeys unknown) const {
  for (const Json& member : entry_.json().items) {
    if (known_.contains(member.key)) continue;
    const ConfigEntry entry = entry_.child(member);
    const auto key = std::ranges::find(foreign, member.key, &ForeignKey::name);
    if (key == foreign.end()) {
      const std::string hint = suggestion(member.key, foreign);
      if (unknown == UnknownKeys::Refused) entry.refuse("is an unknown key" + hint);
      entry.note("is an unknown key, and has no effect" + hint);
    } else if (key->is_on != nullptr && entry.has_value() && key->is_on(entry)) {
      entry.refuse(fmt::format("asks for {}, which Hearth lacks; remove it", key->feature));
    } else {
      entry.note("has no effect");
    }
  }
}

}  // namespace hearth::detail
