#pragma once

#include <hearth/io/files.hpp>

namespace hearth::detail {

/// `io::load_joined`, with `op` in its messages.
DNDarray load_joined(const char* op, const std::vector<std::string>& paths,
                     const io::LoadOptions& options, const io::JoinOptions& join);

}  // namespace hearth::detail
