#include "idx/stored.hpp"
#include "stored_input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hearth;
  return fuzz::with_file(data, size, [](const std::string& path) {
    fuzz::read_twice([&] { return detail::open_idx(path); });
  });
}
