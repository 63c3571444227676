#include <hearth/io/idx.hpp>

#include "files/load.hpp"
#include "idx/stored.hpp"

namespace hearth::io {

DNDarray load_idx(const std::string& path, const LoadOptions& options) {
  return detail::load_array(
      {"load_idx", path, options.comm}, [&] { return detail::open_idx(path); }, options);
}

}  // namespace hearth::io
