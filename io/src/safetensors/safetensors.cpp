#include "safetensors/safetensors.hpp"

#include <algorithm>
#include <charconv>

#include "base/check.hpp"
#include "files/save.hpp"
#include "safetensors/header.hpp"

namespace hearth::detail::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are written as they are");

/// Where the metadata holds an array's mark.
std::string mark_key(const std::string& name, const char* mark) {
  return fmt::format("{}:{}", mark, name);
}

class Tensors : public Container {
 public:
  explicit Tensors(const std::string& path) : file_(path) {}

  std::vector<std::string> names() const override { return file_.names(); }
  std::unique_ptr<StoredArray> open(const std::string& name) const override {
    return file_.open(name);
  }
  std::optional<int> mark(const std::string& name, const char* mark) const override {
    const auto found = file_.header().metadata.find(mark_key(name, mark));
    if (found == file_.header().metadata.end()) return std::nullopt;
    const std::string& text = found->second;
    int value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      fail<IOError>("the header is damaged: \"{}\" is not a number", found->first);
    }
    return value;
  }

 private:
  File file_;
};

Header describe(const FileTask& task, const std::vector<NamedArray>& arrays) {
  // Hugging Face's loaders ask whose conventions the weights follow.
  Header header{{}, {{"format", "pt"}}};
  Index end = 0;
  for (const auto& [name, array, mark, mark_value] : arrays) {
    const std::optional<std::string> type = type_name(array.dtype());
    if (!type) {
      fail<TypeError>("{}: \"{}\" is {}, which safetensors lacks; convert it, or save to .h5",
                      task.op, name, array.dtype());
    }
    const Index begin = std::exchange(end, end + array.size() * itemsize(array.dtype()));
    header.entries.push_back({name, *type, array.shape(), begin, end});
    if (mark != nullptr) header.metadata[mark_key(name, mark)] = std::to_string(mark_value);
  }
  return header;
}

}  // namespace

std::unique_ptr<Container> open_container(const std::string& path) {
  return std::make_unique<Tensors>(path);
}

void save(const FileTask& task, std::vector<NamedArray> arrays) {
  // Readers map the file and need aligned elements, but the format allows no gaps.
  std::ranges::stable_sort(arrays, std::greater(),
                           [](const NamedArray& entry) { return itemsize(entry.array.dtype()); });
  Header header;
  std::string text;
  task.together([&] {
    header = describe(task, arrays);
    if (task.comm.rank() == 0) text = make_header(header);
  });
  save_arrays(task, arrays, false, [&](const std::string& path, bool /*is_empty*/) {
    write_header(path, text);
    std::vector<Index> offsets;
    offsets.reserve(arrays.size());
    for (const Entry& entry : header.entries) offsets.push_back(std::ssize(text) + entry.begin);
    return offsets;
  });
}

}  // namespace hearth::detail::safetensors
