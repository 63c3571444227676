#pragma once

#include <hearth/core/communicator.hpp>

namespace hearth::detail {

/// Compares each rank's text with rank 0's. A rank that finds them different calls `complain` with
/// the first line that is, from its own and from rank 0's; what that throws, all ranks throw.
void check_same_text(
    const Communicator& comm, const std::string& text,
    const std::function<void(const std::string& own, const std::string& first)>& complain);

}  // namespace hearth::detail
