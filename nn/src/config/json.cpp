#include "config/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/check.hpp"

namespace hearth::detail {
namespace {

using Kind = Json::Kind;

/// Blanks what DeepSpeed takes and the parser does not: "#" comments and trailing commas.
void blank_extensions(std::string& text) {
  const auto end_of = [&](std::size_t found) { return std::min(found, text.size()); };
  std::size_t last = std::string::npos;
  bool follows_value = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '#' || text.compare(i, 2, "//") == 0) {
      const std::size_t end = end_of(text.find_first_of("\r\n", i));
      std::fill(text.begin() + i, text.begin() + end, ' ');
      i = end;
    } else if (text.compare(i, 2, "/*") == 0) {
      i = end_of(text.find("*/", i + 2)) + 1;
    } else if (c != ' ' && c != '\t' && c != '\r' && c != '\n') {
      if ((c == '}' || c == ']') && follows_value && text[last] == ',') text[last] = ' ';
      follows_value = last != std::string::npos && text[last] != '{' && text[last] != '[';
      last = i;
      if (c != '"') continue;
      for (++i; i < text.size() && text[i] != '"'; ++i) i += text[i] == '\\' ? 1 : 0;
    }
  }
}

/// Builds the tree from the parser's events, since its own tree keeps no lines.
class TreeBuilder : public nlohmann::json::json_sax_t {
 public:
  TreeBuilder(const std::string& text, const std::string& source)
      : text_(text), source_(source), input_(text) {}

  Json build() {
    nlohmann::json::sax_parse(input_, this, nlohmann::json::input_format_t::json, /*strict=*/true,
                              /*ignore_comments=*/true);
    return std::move(root_);
  }

  bool null() override { return add(Kind::Null, "null"); }
  bool boolean(bool value) override { return add(Kind::Boolean, value ? "true" : "false"); }
  bool number_integer(number_integer_t n) override { return add(Kind::Number, std::to_string(n)); }
  bool number_unsigned(number_unsigned_t n) override {
    return add(Kind::Number, std::to_string(n));
  }
  bool number_float(number_float_t /*value*/, const string_t& spelling) override {
    // The parser has put the locale's decimal point in.
    std::string text = spelling;
    std::ranges::replace(text, ',', '.');
    return add(Kind::Number, std::move(text));
  }
  bool string(string_t& value) override { return add(Kind::String, value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Kind::Object); }
  bool start_array(std::size_t /*size*/) override { return open(Kind::List); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& key) override {
    Level& level = levels_.back();
    level.value.items.push_back({.key = key, .line = line()});
    if (!level.keys.insert(key).second) {
      refuse(fmt::format("{} is given twice, first on line {}", path(),
                         std::ranges::find(level.value.items, key, &Json::key)->line));
    }
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    std::string cause = error.what();
    const std::size_t dash = cause.find(" - ");
    cause.erase(0, (dash == std::string::npos ? cause.find("] ") + 2 : dash + 3));
    cause.resize(std::min({cause.size(), cause.find("; last read"), cause.find(" parsing '")}));
    const std::string where = path();
    refuse(fmt::format("invalid JSON{}: {}{}", where.empty() ? "" : " at or after " + where, cause,
                       excerpt()));
  }

 private:
  struct Level {
    Json value;
    std::set<std::string> keys = {};
  };

  bool add(Kind kind, std::string text) {
    return place({.kind = kind, .text = std::move(text), .line = line()});
  }

  bool open(Kind kind) {
    if (std::ssize(levels_) == json_depth_limit) {
      refuse(fmt::format("nested more than {} levels deep", json_depth_limit));
    }
    levels_.push_back({{.kind = kind, .line = line()}});
    return true;
  }

  bool close() {
    Json value = std::move(levels_.back().value);
    levels_.pop_back();
    return place(std::move(value));
  }

  bool place(Json value) {
    if (levels_.empty()) {
      root_ = std::move(value);
    } else if (Json& parent = levels_.back().value; parent.kind == Kind::List) {
      parent.items.push_back(std::move(value));
    } else {
      Json& member = parent.items.back();
      value.key = std::move(member.key);
      value.line = member.line;
      member = std::move(value);
    }
    return true;
  }

  /// Of the last key read.
  std::string path() const {
    std::string result;
    for (const Level& level : levels_) {
      if (!level.keys.empty()) result = key_path(result, printable(level.value.items.back().key));
    }
    return result;
  }

  /// Of the last character read, which after a number may be the line's end.
  int line() {
    const Index read = input_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; counted_ + 1 < read; ++counted_) {
      if (text_[counted_] == '\n' || (text_[counted_] == '\r' && text_[counted_ + 1] != '\n')) {
        ++line_;
        line_start_ = counted_ + 1;
      }
    }
    return line_;
  }

  std::string excerpt() {
    line();
    const std::size_t start = text_.find_first_not_of(" \t", std::max(line_start_, counted_ - 40));
    const std::size_t end = std::min(text_.find_first_of("\r\n", start), text_.size());
    return start < end ? ", near: " + printable(text_.substr(start, end - start)) : "";
  }

  [[noreturn]] void refuse(const std::string& cause) {
    fail<ValueError>("{}, line {}: {}", source_, line(), cause);
  }

  const std::string& text_;
  const std::string& source_;
  std::istringstream input_;
  std::vector<Level> levels_;
  Json root_;
  Index counted_ = 0, line_start_ = 0;
  int line_ = 1;
};

}  // namespace

void check_json_size(Index bytes, const std::string& source) {
  if (bytes > json_size_limit) {
    fail<ValueError>("{}: {} bytes are past the limit of {} for a configuration", source, bytes,
                     json_size_limit);
  }
}

Json parse_json(std::string_view text, const std::string& source) {
  check_json_size(std::ssize(text), source);
  // The parser would take a zero byte for the end.
  if (text.find('\0') != std::string_view::npos) {
    fail<ValueError>(
        "{}: it holds zero bytes, so it is UTF-16, UTF-32 or no text; save it as UTF-8", source);
  }
  std::string plain(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  blank_extensions(plain);
  if (plain.find_first_not_of(" \t\r\n") == std::string::npos) {
    fail<ValueError>("{}: it is empty", source);
  }
  return TreeBuilder(plain, source).build();
}

std::string printable(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string result;
  for (const unsigned char c : text.substr(0, longest)) {
    result += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", c);
  }
  return text.size() > longest ? result + "..." : result;
}

}  // namespace hearth::detail
