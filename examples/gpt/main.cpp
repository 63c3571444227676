// Trains a GPT on a text file, and samples from it: mpiexec -n 2 hearth-gpt --help

#include <fmt/core.h>

#include <hearth/core/environment.hpp>
#include <hearth/io/files.hpp>

#include "folder.hpp"
#include "sampling.hpp"
#include "training.hpp"

namespace example::gpt {
namespace {

constexpr ht::Index default_sample = 256;

/// Refuses what does not suit the model, before any training.
Tokens checked_prompt(const Options& options, const Config& config, bool is_needed) {
  if (config.vocab_size != byte_values &&
      (!options.text.empty() || (is_needed && options.tokens.empty()))) {
    throw ht::ValueError(fmt::format(
        "text is read as bytes, and this model has {} tokens of its own; it takes --tokens, and "
        "neither --text nor --prompt",
        config.vocab_size));
  }
  Tokens prompt = options.tokens;
  for (const ht::Index token : prompt) {
    if (token < config.vocab_size) continue;
    throw ht::ValueError(
        fmt::format("--tokens: {} is out of range for {} tokens", token, config.vocab_size));
  }
  if (prompt.empty()) {
    for (const char byte : options.prompt) prompt.push_back(static_cast<unsigned char>(byte));
  }
  if (!options.logits.empty() && std::ssize(prompt) > config.n_positions) {
    throw ht::ValueError(fmt::format("--logits: the prompt has {} tokens, and the model sees {}",
                                     prompt.size(), config.n_positions));
  }
  return prompt;
}

/// Prints the prompt, and each further token as it comes.
void print_sample(Model& model, Tokens tokens, ht::Index count, const Options& options) {
  const std::size_t total = tokens.size() + count;
  for (std::size_t k = 0; k < total; ++k) {
    if (k == tokens.size()) tokens.push_back(next_token(model, tokens, options.temperature));
    if (options.tokens.empty()) {
      std::putchar(static_cast<int>(tokens[k]));
    } else {
      fmt::print("{}{}", k > 0 ? "," : "", tokens[k]);
    }
    std::fflush(stdout);
  }
  std::putchar('\n');
}

void run(const Options& options) {
  const ht::Communicator world;
  world.fail_together([&] { ht::use_device(options.device); });
  ht::random::seed(options.seed);
  Config config = options.load.empty() ? options.model : load_config(options.load);
  config.dropout = options.model.dropout;
  const ht::Index sample = options.sample.value_or(options.logits.empty() ? default_sample : 0);
  const Tokens prompt = checked_prompt(options, config, sample > 0 || !options.logits.empty());
  if (!options.save.empty()) prepare_folder(options.save);

  Model model(config);
  if (!options.load.empty()) load_weights(model, options.load);
  {
    const ht::StateDict weights = options.text.empty() ? model.state_dict() : train(model, options);
    if (!options.save.empty()) save_model(config, weights, options.save);
  }

  model.eval();
  if (options.bf16) model.to(ht::bfloat16);
  if (!options.logits.empty()) ht::io::save(ht::asarray(logits_of(model, prompt)), options.logits);
  if (sample > 0 && world.rank() == 0) print_sample(model, prompt, sample, options);
}

}  // namespace
}  // namespace example::gpt

// An uncaught error ends the job with its cause and its rank.
int main(int argc, char** argv) {
  const hearth::Environment environment(argc, argv);
  if (const auto options = example::gpt::parse_options(argc, argv)) example::gpt::run(*options);
}
