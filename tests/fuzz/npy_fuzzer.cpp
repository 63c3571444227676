#include "npy/header.hpp"
#include "stored_input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hearth;
  return fuzz::with_file(data, size, [](const std::string& path) {
    const auto file = std::make_shared<detail::InputFile>(path);
    const detail::npy::Header header = detail::npy::read_header(*file);
    fuzz::read_twice([&] {
      return std::make_unique<detail::StoredBlock>(file, header.data_offset, header.shape,
                                                   header.dtype, header.order);
    });
  });
}
