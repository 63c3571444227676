#pragma once

#include <hearth/core/communicator.hpp>
#include <hearth/core/error.hpp>

namespace hearth::detail {

/// How the error starts that ranks get for making different calls.
inline constexpr std::string_view disagreement = "ranks disagree";

inline bool is_disagreement(const CommError& error) {
  return std::string_view(error.what()).find(disagreement) != std::string_view::npos;
}

/// Compares each rank's text with rank 0's. A rank that finds them different calls `complain` with
/// the first line that is, from its own and from rank 0's; what that throws, all ranks throw.
void check_same_text(
    const Communicator& comm, const std::string& text,
    const std::function<void(const std::string& own, const std::string& first)>& complain);

}  // namespace hearth::detail
