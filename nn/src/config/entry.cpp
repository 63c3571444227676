#include "config/entry.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

using Kind = Json::Kind;

Json json_of(bool value) { return {Kind::Boolean, fmt::format("{}", value)}; }
Json json_of(Index value) { return {Kind::Number, fmt::format("{}", value)}; }
Json json_of(double value) { return {Kind::Number, fmt::format("{}", value)}; }
Json json_of(const std::string& value) { return {Kind::String, value}; }
Json json_of(const std::vector<double>& values) {
  Json list{Kind::List};
  for (const double value : values) list.items.push_back(json_of(value));
  return list;
}

template <class T>
std::optional<T> parsed(const std::string& text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::string shown(const Json& value) {
  switch (value.kind) {
    case Kind::Object: return "an object";
    case Kind::List: return fmt::format("a list of {}", value.items.size());
    case Kind::String: return '"' + printable(value.text) + '"';
    default: return printable(value.text);
  }
}

std::vector<double> numbers_in_list(const ConfigEntry& list) {
  std::vector<double> numbers;
  for (const Json& item : list.json().items) {
    const std::string path = fmt::format("{}[{}]", list.path(), numbers.size());
    numbers.push_back(ConfigEntry(list.reading(), item, path).number());
  }
  return numbers;
}

void convert(const ConfigEntry& entry, bool& target) { target = entry.flag(); }
void convert(const ConfigEntry& entry, Index& target) { target = entry.integer(); }
void convert(const ConfigEntry& entry, double& target) { target = entry.number(); }
void convert(const ConfigEntry& entry, std::string& target) { target = entry.text(); }

void convert(const ConfigEntry& entry, int& target) {
  if (!std::in_range<int>(entry.integer())) entry.expected("a small whole number");
  target = static_cast<int>(entry.integer());
}

void convert(const ConfigEntry& entry, Betas& target) {
  if (entry.json().kind != Kind::List || entry.json().items.size() != target.size()) {
    entry.expected("a list of two numbers");
  }
  std::ranges::copy(numbers_in_list(entry), target.begin());
}

void convert(const ConfigEntry& entry, optim::PerGroup& target) {
  target = entry.json().kind == Kind::List ? optim::PerGroup(numbers_in_list(entry))
                                           : optim::PerGroup(entry.number());
}

void convert(const ConfigEntry& entry, DType& target) {
  static const std::map<std::string, DType> names{
      {"fp16", float16},  {"float16", float16},   {"half", float16},
      {"bf16", bfloat16}, {"bfloat16", bfloat16}, {"bfp16", bfloat16},
      {"fp32", float32},  {"float32", float32},   {"float", float32}};
  const std::string name = entry.word();
  const auto found = names.find(name.starts_with("torch.") ? name.substr(6) : name);
  if (found == names.end()) entry.expected("fp16, bf16 or fp32");
  target = found->second;
}

template <class T>
void convert(const ConfigEntry& entry, std::optional<T>& target) {
  convert(entry, target.emplace());
}

}  // namespace

std::string Reading::locate(std::string path) const {
  while (!lines.contains(path)) {
    const std::size_t dot = path.rfind('.');
    if (dot == std::string::npos) return source;
    path.resize(dot);
  }
  return fmt::format("{}, line {}", source, lines.at(path));
}

ConfigEntry::ConfigEntry(Reading& reading, Json value, std::string path)
    : reading_(&reading), value_(std::move(value)), path_(std::move(path)) {
  if (!is_auto() || !reading.values.contains(path_)) return;
  const int line = value_.line;
  value_ = std::visit([](const auto& given) { return json_of(given); }, reading.values.at(path_));
  value_.line = line;
  for (Json& item : value_.items) item.line = line;
  from_caller_ = true;
}

bool ConfigEntry::is_auto() const { return value_.kind == Kind::String && value_.text == "auto"; }

ConfigEntry ConfigEntry::child(const Json& member) const {
  return {*reading_, member, key_path(path_, printable(member.key))};
}

bool ConfigEntry::flag() const {
  const std::string spelling = lower_case(value_.text);
  for (const char* yes : {"true", "1", "yes", "on"}) {
    if (spelling == yes) return true;
  }
  for (const char* no : {"false", "0", "no", "off"}) {
    if (spelling == no) return false;
  }
  expected("true or false");
}

double ConfigEntry::number() const {
  if (is_auto()) refuse_auto();
  const auto value = parsed<double>(value_.text);
  if (!value || std::isnan(*value)) expected("a number");
  return *value;
}

Index ConfigEntry::integer() const {
  if (const auto exact = parsed<Index>(value_.text)) return *exact;
  const auto value = parsed<double>(value_.text);
  if (!value || *value != std::floor(*value)) expected("a whole number");
  if (std::abs(*value) >= 0x1p63) expected("a whole number that fits 64 bits");
  return static_cast<Index>(*value);
}

const std::string& ConfigEntry::text() const {
  if (value_.kind != Kind::String) expected("a string");
  return value_.text;
}

std::string ConfigEntry::word() const { return lower_case(text()); }

void ConfigEntry::store(const Field& field) const {
  std::visit([&](auto* target) { convert(*this, *target); }, field.target);
}

void ConfigEntry::note(const std::string& what) const {
  reading_->notes.push_back(path_ + " " + what);
}

void ConfigEntry::refuse(const std::string& what) const {
  fail<ValueError>("{}, line {}: {} {}", reading_->source, value_.line,
                   path_.empty() ? "the configuration" : path_, what);
}

void ConfigEntry::expected(const std::string& what) const {
  refuse(fmt::format("must be {}, not {}{}", what, shown(value_),
                     from_caller_ ? R"(, which the caller gave for "auto")" : ""));
}

void ConfigEntry::refuse_auto() const {
  refuse(fmt::format(R"(is "auto" and has no default; write a value, or give "{}" in AutoValues)",
                     path_));
}

std::string lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
  return text;
}

}  // namespace hearth::detail
