#include "safetensors/header.hpp"
#include "stored_input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hearth;
  return fuzz::with_file(data, size, [](const std::string& path) {
    const detail::safetensors::File file(path);
    for (const std::string& name : file.names()) fuzz::read_twice([&] { return file.open(name); });
  });
}
