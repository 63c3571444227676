#include "safetensors/header.hpp"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/check.hpp"
#include "safetensors/float8.hpp"

namespace hearth::detail::safetensors {
namespace {

using Json = nlohmann::json;

constexpr Index length_bytes = 8;
/// The format's own limit.
constexpr Index max_header_bytes = 100'000'000;
constexpr const char* metadata_key = "__metadata__";

constexpr std::pair<const char*, DType> type_names[] = {
    {"BOOL", bool_},    {"I8", int8},     {"I16", int16},   {"I32", int32},    {"I64", int64},
    {"U8", uint8},      {"U16", uint16},  {"U32", uint32},  {"U64", uint64},   {"F16", float16},
    {"BF16", bfloat16}, {"F32", float32}, {"F64", float64}, {"C64", complex64}};

/// The dtype of the stored bits, for the types that can be read.
std::optional<DType> stored_dtype(const std::string& type) {
  for (const auto& [name, dtype] : type_names) {
    if (type == name) return dtype;
  }
  return is_float8(type) ? std::optional(uint8) : std::nullopt;
}

/// Each level would cost the parser far more memory than its one byte.
void check_nesting(const std::string& text) {
  constexpr int max_depth = 16;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > max_depth) {
      fail<IOError>("the header is damaged: it nests more than {} deep", max_depth);
    }
  }
}

Shape read_sizes(const std::string& name, const Json& entry, const char* key) {
  const auto is_size = [](const Json& value) {
    return value.is_number_unsigned() && std::in_range<Index>(value.get<std::uint64_t>());
  };
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), is_size)) {
    fail<IOError>("the header is damaged: \"{}\" has no list of sizes as its \"{}\"", name, key);
  }
  Shape sizes;
  for (const Json& size : *list) sizes.push_back(size.get<Index>());
  return sizes;
}

Entry read_entry(const std::string& name, const Json& json) {
  const auto type = json.find("dtype");
  if (type == json.end() || !type->is_string()) {
    fail<IOError>("the header is damaged: \"{}\" has no \"dtype\"", name);
  }
  const Shape offsets = read_sizes(name, json, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    fail<IOError>("the header is damaged: the \"data_offsets\" of \"{}\" are no range", name);
  }
  Entry entry{name, type->get<std::string>(), read_sizes(name, json, "shape"), offsets[0],
              offsets[1]};
  // A type that cannot be read need not keep the other tensors from loading.
  const std::optional<DType> dtype = stored_dtype(entry.type);
  if (dtype && stored_bytes(entry.shape, *dtype) != entry.end - entry.begin) {
    fail<IOError>("the header is damaged: \"{}\" is {} of shape {}, but takes {} bytes", name,
                  entry.type, entry.shape, entry.end - entry.begin);
  }
  return entry;
}

Header parse_header(const std::string& text) {
  check_nesting(text);
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::exception& error) {
    fail<IOError>("the header is damaged: it is not JSON: {:.200}", error.what());
  }
  if (!json.is_object()) fail<IOError>("the header is damaged: it is not a JSON object");
  Header header;
  for (const auto& [name, value] : json.get_ref<const Json::object_t&>()) {
    if (name != metadata_key) {
      header.entries.push_back(read_entry(name, value));
    } else if (value.is_object()) {
      for (const auto& [key, note] : value.get_ref<const Json::object_t&>()) {
        if (note.is_string()) header.metadata.emplace(key, note.get<std::string>());
      }
    }
  }
  std::ranges::stable_sort(header.entries, {},
                           [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  return header;
}

void check_covers_data(const Header& header, Index data_bytes) {
  Index end = 0;
  for (const Entry& entry : header.entries) {
    if (entry.begin != end) {
      fail<IOError>("the header is damaged: \"{}\" starts at {}, but the data before it ends at {}",
                    entry.name, entry.begin, end);
    }
    end = entry.end;
  }
  if (end != data_bytes) {
    fail<IOError>("it is {} or damaged: its tensors take {} bytes, and {} follow the header",
                  end > data_bytes ? "truncated" : "overlong", end, data_bytes);
  }
}

void check_header_length(std::uint64_t length) {
  if (length > max_header_bytes) {
    fail<IOError>("its header takes {} bytes, and the limit is {}", length, max_header_bytes);
  }
}

}  // namespace

std::optional<std::string> type_name(DType dtype) {
  for (const auto& [name, named] : type_names) {
    if (named == dtype) return name;
  }
  return std::nullopt;
}

File::File(const std::string& path) : file_(std::make_shared<InputFile>(path)) {
  const std::uint64_t length = little_endian_value(file_->text(0, length_bytes));
  if (std::cmp_greater(length, file_->size() - length_bytes)) {
    fail<IOError>("it is truncated or damaged: its header takes {} bytes, and the file has {}",
                  length, file_->size());
  }
  check_header_length(length);
  data_offset_ = length_bytes + static_cast<Index>(length);
  header_ = parse_header(file_->text(length_bytes, static_cast<Index>(length)));
  check_covers_data(header_, file_->size() - data_offset_);
  for (const Entry& entry : header_.entries) positions_.emplace(entry.name, positions_.size());
}

std::vector<std::string> File::names() const {
  std::vector<std::string> names;
  names.reserve(header_.entries.size());
  for (const Entry& entry : header_.entries) names.push_back(entry.name);
  return names;
}

std::unique_ptr<StoredArray> File::open(const std::string& name) const {
  const auto position = positions_.find(name);
  if (position == positions_.end()) {
    fail<IOError>("there is no tensor \"{}\"; the file holds {}", name, list_names(names()));
  }
  const Entry& entry = header_.entries[position->second];
  const std::optional<DType> dtype = stored_dtype(entry.type);
  if (!dtype)
    fail<IOError>("the tensor \"{}\" is of type {:.20}, which no dtype holds", name, entry.type);
  auto block = std::make_unique<StoredBlock>(file_, data_offset_ + entry.begin, entry.shape, *dtype,
                                             std::endian::little);
  if (is_float8(entry.type)) return widen_float8(std::move(block), entry.type);
  return block;
}

std::string make_header(const Header& header) {
  Json json = {{metadata_key, header.metadata}};
  for (const Entry& entry : header.entries) {
    if (entry.name == metadata_key) fail<IOError>("the format reserves the name {}", metadata_key);
    json[entry.name] = {{"dtype", entry.type},
                        {"shape", std::vector<Index>(entry.shape.begin(), entry.shape.end())},
                        {"data_offsets", {entry.begin, entry.end}}};
  }
  std::string text;
  try {
    text = json.dump();
  } catch (const Json::type_error& error) {
    fail<IOError>("names must be UTF-8: {}", error.what());
  }
  text.resize(round_up(std::ssize(text), length_bytes), ' ');
  check_header_length(text.size());
  return little_endian_bytes(text.size(), length_bytes) + text;
}

}  // namespace hearth::detail::safetensors
