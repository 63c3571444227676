#pragma once

#include <hearth/io/load_options.hpp>
#include <string>

namespace hearth::io {

/// Reads a file in MNIST's IDX format, plain or gzipped, with the default cut along
/// `options.split`. Collective; a file that cannot be read is an IOError on all ranks.
DNDarray load_idx(const std::string& path, const LoadOptions& options = {});

}  // namespace hearth::io
