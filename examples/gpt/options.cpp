#include "options.hpp"

#include <cmath>

#include "../flag_checks.hpp"

namespace example::gpt {
namespace {

void check_values(const Options& options) {
  if (options.text.empty() && options.load.empty()) {
    throw ht::ValueError("give --text to train, or --load to use a trained model; see --help");
  }
  for (const auto& [flag, value] :
       {std::pair("--lr", options.lr), {"--temperature", options.temperature}}) {
    if (!std::isfinite(value) || value < 0) {
      throw ht::ValueError(fmt::format("{} must be finite and at least 0", flag));
    }
  }
  const Config& model = options.model;
  if (std::isnan(model.dropout) || model.dropout < 0 || model.dropout >= 1) {
    throw ht::ValueError("--dropout must be at least 0 and below 1");
  }
  if (model.n_embd % model.n_head != 0) {
    throw ht::ValueError(
        fmt::format("--width {} does not divide into --heads {}", model.n_embd, model.n_head));
  }
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
  Options options;
  const CLI::Validator positive = whole_number(1, 1'000'000'000);
  const CLI::Validator count = whole_number(0, 1'000'000'000);
  CLI::App app("Trains a GPT on the bytes of a text file, on all ranks, and samples from it.");
  CLI::Option* text = app.add_option("--text", options.text, "Train on this file");
  CLI::Option* load =
      app.add_option("--load", options.load,
                     "Start from the GPT-2 in this folder of config.json and model.safetensors");
  CLI::Option* prompt =
      app.add_option("--prompt", options.prompt, "The text to go on from; by default a line break");
  for (CLI::Option* flag :
       {text, load, prompt,
        app.add_option("--save", options.save, "Save the model to this folder, in the same form"),
        app.add_option("--logits", options.logits,
                       "Save the prompt's logits to this .npy, .csv, .h5 or .safetensors file")}) {
    flag->check(refuse_empty);
  }
  app.add_option("--tokens", options.tokens,
                 "The prompt as token ids, such as 15496,11; samples are then ids too")
      ->delimiter(',')
      ->transform(count)
      ->excludes(prompt);
  app.add_option("--sample", options.sample,
                 "The number of tokens to sample; by default 256, or 0 with --logits")
      ->transform(count);
  app.add_flag("--bf16", options.bf16, "Compute in bfloat16; training keeps float32 masters");

  app.option_defaults()->always_capture_default();
  app.add_option("--temperature", options.temperature, "Of sampling; 0 takes the likeliest token")
      ->check(refuse_empty);
  app.add_option("--device", options.device, "cpu or gpu");
  app.add_option("--seed", options.seed, "Fixes the initial weights, the batches and the sample")
      ->transform(whole_number(0, UINT64_MAX));
  for (CLI::Option* flag :
       {app.add_option("--steps", options.steps)->transform(positive),
        app.add_option("--batch-size", options.batch_size,
                       "Windows in a step, on all ranks together")
            ->transform(positive),
        app.add_option("--lr", options.lr, "AdamW's highest learning rate")->check(refuse_empty),
        app.add_option("--dropout", options.model.dropout)->check(refuse_empty),
        app.add_option("--zero", options.zero, "ZeRO's stage; 0 shards nothing")
            ->transform(whole_number(0, 3))}) {
    flag->needs(text);
  }
  for (CLI::Option* flag : {app.add_option("--context", options.model.n_positions,
                                           "The most tokens that the model sees"),
                            app.add_option("--width", options.model.n_embd),
                            app.add_option("--layers", options.model.n_layer),
                            app.add_option("--heads", options.model.n_head)}) {
    flag->transform(positive)->excludes(load);
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    if (ht::Communicator::world().rank() == 0) std::fputs(app.help().c_str(), stdout);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw ht::ValueError(std::string(error.what()) + "; see --help");
  }
  check_values(options);
  return options;
}

}  // namespace example::gpt
