#include "folder.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <hearth/io/files.hpp>
#include <nlohmann/json.hpp>

#include "weights.hpp"

namespace example::gpt {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::pair<const char*, ht::Index Config::*> sizes[] = {
    {"vocab_size", &Config::vocab_size},
    {"n_positions", &Config::n_positions},
    {"n_embd", &Config::n_embd},
    {"n_layer", &Config::n_layer},
    {"n_head", &Config::n_head}};

/// The settings that Model has no choice in.
Json fixed_settings() {
  return {{"model_type", "gpt2"},
          {"activation_function", "gelu_new"},
          {"scale_attn_weights", true},
          {"scale_attn_by_inverse_layer_idx", false},
          {"tie_word_embeddings", true}};
}

std::string config_path(const std::string& folder) { return fs::path(folder) / "config.json"; }
std::string weights_path(const std::string& folder) {
  return fs::path(folder) / "model.safetensors";
}

std::string last_error() { return std::generic_category().message(errno); }

Config config_from(const Json& json) {
  const Json fixed = fixed_settings();
  for (const auto& [key, value] : fixed.items()) {
    if (json.value(key, value) == value) continue;
    throw ht::ValueError(
        fmt::format("{} is {}, and only {} is supported", key, json[key].dump(), value.dump()));
  }
  Config config;
  for (const auto& [key, size] : sizes) {
    const Json value = json.value(key, Json(config.*size));
    if (!value.is_number_integer() || value < 1) {
      throw ht::ValueError(
          fmt::format("{} must be a whole number above 0, not {}", key, value.dump()));
    }
    config.*size = value.get<ht::Index>();
  }
  config.layer_norm_epsilon = json.value("layer_norm_epsilon", config.layer_norm_epsilon);
  return config;
}

}  // namespace

Config load_config(const std::string& folder) {
  const std::string path = config_path(folder);
  Config config;
  ht::Communicator::world().fail_together([&] {
    std::ifstream file(path);
    if (!file) {
      throw ht::IOError(fmt::format(
          R"(--load: cannot open "{}": {}; name a folder with config.json and model.safetensors)",
          path, last_error()));
    }
    try {
      config = config_from(Json::parse(file));
    } catch (const std::exception& error) {
      throw ht::ValueError(fmt::format(R"(--load: "{}": {})", path, error.what()));
    }
  });
  return config;
}

void load_weights(Model& model, const std::string& folder) {
  const std::string path = weights_path(folder);
  const ht::StateDict stored = ht::io::load_state(path, {.device = ht::cpu});
  try {
    model.load_state_dict(from_hugging_face(stored));
  } catch (const ht::ValueError& error) {
    throw ht::ValueError(
        fmt::format(R"(--load: "{}" does not fit its config.json: {})", path, error.what()));
  }
}

void prepare_folder(const std::string& folder) {
  const ht::Communicator world;
  world.fail_together([&] {
    if (world.rank() != 0) return;
    std::error_code error;
    fs::create_directories(folder, error);
    if (!error && access(folder.c_str(), W_OK) == 0) return;
    throw ht::IOError(fmt::format(R"(--save: cannot write to the folder "{}": {})", folder,
                                  error ? error.message() : last_error()));
  });
}

void save_model(const Config& config, const ht::StateDict& weights, const std::string& folder) {
  ht::io::save(to_hugging_face(weights), weights_path(folder));
  Json json = fixed_settings();
  json["architectures"] = {"GPT2LMHeadModel"};
  for (const auto& [key, size] : sizes) json[key] = config.*size;
  for (const char* key : {"attn_pdrop", "embd_pdrop", "resid_pdrop"}) json[key] = config.dropout;
  json["layer_norm_epsilon"] = config.layer_norm_epsilon;
  // By default these are GPT-2's last token, which a smaller vocabulary lacks.
  if (config.vocab_size < Config().vocab_size)
    json["bos_token_id"] = json["eos_token_id"] = nullptr;

  const ht::Communicator world;
  world.fail_together([&] {
    if (world.rank() != 0) return;
    const std::string path = config_path(folder);
    std::ofstream file(path);
    file << json.dump(2) << '\n' << std::flush;
    if (!file)
      throw ht::IOError(fmt::format(R"(--save: cannot write "{}": {})", path, last_error()));
  });
}

}  // namespace example::gpt
