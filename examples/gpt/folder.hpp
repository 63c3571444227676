#pragma once

// A model's folder in Hugging Face's form: config.json and model.safetensors. All are collective.

#include "model.hpp"

namespace example::gpt {

/// The dropout is left at 0. A variant of GPT-2 that Model is not is a ValueError.
Config load_config(const std::string& folder);
void load_weights(Model& model, const std::string& folder);

/// Makes the folder now, so that a wrong path does not cost the training.
void prepare_folder(const std::string& folder);
void save_model(const Config& config, const ht::StateDict& weights, const std::string& folder);

}  // namespace example::gpt
