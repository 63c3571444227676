#pragma once

// Between the model's state and Hugging Face's files, whose linear layers are stored as [in, out].

#include <hearth/core/state_dict.hpp>

namespace example::gpt {

inline bool is_stored_transposed(const std::string& name) {
  return name.ends_with(".c_attn.weight") || name.ends_with(".c_proj.weight") ||
         name.ends_with(".c_fc.weight");
}

/// As GPT2Model names them, so without the tied output layer.
inline hearth::StateDict to_hugging_face(const hearth::StateDict& state) {
  hearth::StateDict stored;
  for (const auto& [name, value] : state) {
    if (name == "lm_head.weight") continue;
    const hearth::Tensor& x = state.tensor(name);
    stored.set(name, is_stored_transposed(name) ? x.transpose(0, 1).contiguous() : x);
  }
  return stored;
}

/// Takes the names of GPT2Model or of GPT2LMHeadModel.
inline hearth::StateDict from_hugging_face(const hearth::StateDict& stored) {
  const std::string prefix = "transformer.";
  hearth::StateDict state;
  for (const auto& [path, value] : stored) {
    // Older files hold the causal mask.
    if (path.ends_with(".attn.bias") || path.ends_with(".attn.masked_bias")) continue;
    const std::string name = path.starts_with(prefix) ? path.substr(prefix.size()) : path;
    const hearth::Tensor& x = stored.tensor(path);
    state.set(name, is_stored_transposed(name) ? x.transpose(0, -1) : x);
  }
  // A file may keep either name of the tied pair.
  if (!state.contains("wte.weight") && state.contains("lm_head.weight")) {
    state.set("wte.weight", state.tensor("lm_head.weight"));
  }
  state.set("lm_head.weight", state.tensor("wte.weight"));
  return state;
}

}  // namespace example::gpt
