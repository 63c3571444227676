#pragma once

// Text as a state of one entry, which holds its bytes.

#include <hearth/core/state_dict.hpp>

namespace example {

inline hearth::StateDict text_state(const std::string& text) {
  const std::vector<std::uint8_t> bytes(text.begin(), text.end());
  hearth::StateDict state;
  state.set("text", hearth::Tensor::from_vector(bytes, {}, {.device = hearth::cpu}));
  return state;
}

inline std::string saved_text(const hearth::StateDict& state) {
  const auto bytes = state.tensor("text").tolist<std::uint8_t>();
  return {bytes.begin(), bytes.end()};
}

}  // namespace example
