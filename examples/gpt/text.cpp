#include "text.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <hearth/core/random.hpp>
#include <hearth/core/tensor_functions.hpp>

namespace example::gpt {

namespace ht = hearth;

Text::Text(std::string path, ht::Index window) : path_(std::move(path)), window_(window) {
  const ht::Communicator world;
  world.fail_together([&] {
    const auto cannot_open = [&](const std::string& cause) {
      return ht::IOError(fmt::format(R"(--text: cannot open "{}": {})", path_, cause));
    };
    std::error_code error;
    if (!std::filesystem::is_regular_file(path_, error)) {
      throw cannot_open(error ? error.message() : "it is a folder or a pipe, and not a file");
    }
    file_.open(path_, std::ios::binary | std::ios::ate);
    if (!file_) throw cannot_open(std::generic_category().message(errno));
    size_ = file_.tellg();
    if (size_ < window_) {
      throw ht::ValueError(fmt::format(R"(--text: "{}" has {} bytes, and a context of {} needs {})",
                                       path_, size_, window_ - 1, window_));
    }
  });
  if (world.rank() != 0) return;
  const ht::Tensor start =
      ht::Tensor::empty({std::min<ht::Index>(size_, 4096)}, {ht::uint8, ht::cpu});
  read(0, start);
  if (any(start == 0)) {
    ht::warn(fmt::format(
        R"(--text: "{}" holds zero bytes, as UTF-16 and compressed files do; the model will learn )"
        "the bytes as they are, so convert it to UTF-8 to get text",
        path_));
  }
}

ht::Tensor Text::draw(ht::Index count) {
  const ht::DNDarray starts =
      ht::random::randint(0, size_ - window_ + 1, {count}, {.split = 0, .device = ht::cpu});
  const ht::Tensor windows = ht::Tensor::empty({starts.lshape()[0], window_}, {ht::uint8, ht::cpu});
  ht::Index row = 0;
  for (const ht::Index start : starts.larray().tolist<ht::Index>()) read(start, windows[row++]);
  return windows.to(ht::get_device()).astype(ht::int64);
}

void Text::read(ht::Index start, const ht::Tensor& bytes) {
  if (file_.seekg(start).read(static_cast<char*>(bytes.raw_data()), bytes.size())) return;
  throw ht::IOError(
      fmt::format(R"(--text: cannot read {} bytes of "{}" from byte {}; has it shrunk?)",
                  bytes.size(), path_, start));
}

}  // namespace example::gpt
