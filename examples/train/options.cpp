#include "options.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cmath>
#include <filesystem>
#include <hearth/core/communicator.hpp>
#include <hearth/io/files.hpp>
#include <sstream>

#include "../flag_checks.hpp"

namespace example {
namespace {

namespace fs = std::filesystem;

/// Refuses now what would otherwise fail after the training, or destroy another file of the run.
void check_output(const std::string& flag, const fs::path& path,
                  std::initializer_list<fs::path> others) {
  if (path.empty()) return;
  const std::string start = flag + ": cannot write \"" + path.string() + "\": ";
  std::error_code ignored;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), ignored);
  for (const fs::path& taken : others) {
    if (!taken.empty() && target == fs::weakly_canonical(fs::absolute(taken), ignored)) {
      throw hearth::ValueError(start + "another flag names the same file");
    }
  }
  if (fs::is_directory(path, ignored)) throw hearth::IOError(start + "it is a folder");
  const fs::path needed = fs::exists(path, ignored) ? path : fs::absolute(path).parent_path() / "";
  if (access(needed.c_str(), W_OK) != 0) {
    throw hearth::IOError(start + std::generic_category().message(errno));
  }
}

std::string refuse_other_formats(const std::string& text) {
  return hearth::io::can_save_state(text) ? "" : "the name must end in .h5, .hdf5 or .safetensors";
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
  Options options;
  const CLI::Validator positive = whole_number(1, 1'000'000'000);
  CLI::App app("Trains an image classifier on all ranks, with a cosine schedule.");
  app.add_option("--metrics", options.metrics, "Write one JSON line an epoch to this file")
      ->check(refuse_empty);
  app.add_option("--load", options.load, "Start from the weights in this HDF5 or safetensors file")
      ->check(refuse_empty);
  app.add_option("--save", options.save, "Save the weights to this .h5 or .safetensors file")
      ->check(refuse_other_formats);
  CLI::Option* checkpoint =
      app.add_option("--checkpoint", options.checkpoint,
                     "Save the run to this file after each epoch, and on SIGTERM or SIGUSR1, which "
                     "then stop it")
          ->check(refuse_empty);
  app.add_option("--checkpoint-every", options.checkpoint_every, "Also save it every so many steps")
      ->transform(positive)
      ->needs(checkpoint);
  app.add_flag("--resume", options.resume, "Go on from the checkpoint, if there is one yet")
      ->needs(checkpoint);
  app.add_flag("--augment", options.augment,
               "Shift each training image by up to 2 pixels, and mirror every other");
  app.add_flag("--capture", options.capture, "On a GPU, replay each step as a CUDA graph");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", options.data,
                 "An IDX folder, or an HDF5 file with {train,test}/{images,labels}");
  app.add_option("--model", options.model)
      ->check(CLI::IsMember({"lenet", "mlp", "resnet20", "resnet18", "resnet50"}));
  app.add_option(
         "--sync", options.sync,
         "Reduce gradients after or during the backward pass, or with daso only within nodes")
      ->check(CLI::IsMember({"blocking", "nonblocking", "daso"}));
  app.add_option("--device", options.device, "cpu or gpu");
  app.add_option("--epochs", options.epochs)->transform(positive);
  app.add_option("--batch-size", options.batch_size, "Samples in a step, on all ranks together")
      ->transform(positive);
  app.add_option("--lr", options.lr, "The first epoch's learning rate; by default the optimizer's")
      ->check(refuse_empty);
  app.add_option("--weight-decay", options.weight_decay, "By default the optimizer's")
      ->check(refuse_empty);
  app.add_option("--optimizer", options.optimizer)
      ->check(CLI::IsMember({"sgd", "adam", "adamw", "adagrad", "lion", "lamb"}));
  app.add_option("--precision", options.precision, "Of the layers' products; weights stay in fp32")
      ->check(CLI::IsMember({"fp32", "bf16", "fp16"}));
  app.add_option("--offload-fraction", options.offload_fraction,
                 "The share of a GPU's weights that the host updates")
      ->check(refuse_empty);
  app.add_option("--seed", options.seed, "Fixes the initial weights and the order of the samples")
      ->transform(whole_number(0, UINT64_MAX));
  app.add_option("--classes", options.classes, "Labels run from 0 to one less")
      ->transform(positive);
  app.add_option("--downcast", options.downcast,
                 "What gradients or daso's updates travel as; by default bf16 under daso, and "
                 "otherwise fp32")
      ->check(CLI::IsMember({"fp32", "bf16", "fp16"}));
  app.add_option("--ranks-per-node", options.ranks_per_node,
                 "Take each run of this many ranks for a node, in place of the real ones")
      ->transform(positive);
  const CLI::Validator count = whole_number(0, 1'000'000'000);
  const std::array daso_flags = {
      app.add_option("--warmup-epochs", options.warmup_epochs,
                     "The first epochs, in which daso's nodes agree after every step"),
      app.add_option("--cooldown-epochs", options.cooldown_epochs, "The last such epochs"),
      app.add_option("--max-global-skips", options.max_global_skips,
                     "The most steps between two of daso's exchanges")};
  for (CLI::Option* flag : daso_flags) flag->transform(count);

  CLI::Option* config =
      app.add_option("--config", options.config,
                     "Train with ZeRO, as this JSON file in DeepSpeed's form says")
          ->check(refuse_empty);
  for (const char* replaced : {"--sync", "--batch-size", "--optimizer", "--lr", "--precision",
                               "--offload-fraction", "--downcast", "--weight-decay", "--capture"}) {
    config->excludes(replaced);
  }

  const auto world = hearth::Communicator::world();
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    if (world.rank() == 0) std::fputs(app.help().c_str(), stdout);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw hearth::ValueError(std::string(error.what()) + "; see --help");
  }
  for (const CLI::Option* flag : daso_flags) {
    if (flag->count() > 0 && options.sync != "daso") {
      throw hearth::ValueError(flag->get_name() + " needs --sync daso");
    }
  }
  if (options.downcast.empty()) options.downcast = options.sync == "daso" ? "bf16" : "fp32";
  if (options.lr && (!std::isfinite(*options.lr) || *options.lr < 0)) {
    throw hearth::ValueError("--lr must be finite and at least 0");
  }
  if (options.weight_decay &&
      (!std::isfinite(*options.weight_decay) || *options.weight_decay < 0)) {
    throw hearth::ValueError("--weight-decay must be finite and at least 0");
  }
  if (options.capture && options.precision == "fp16") {
    throw hearth::ValueError(
        "--capture cannot follow the loss scale of --precision fp16; use bf16");
  }
  if (std::isnan(options.offload_fraction) || options.offload_fraction < 0 ||
      options.offload_fraction > 1) {
    throw hearth::ValueError("--offload-fraction must be from 0 to 1");
  }
  world.fail_together([&] {
    if (world.rank() != 0) return;
    check_output("--save", options.save,
                 {options.metrics, options.checkpoint, options.data, options.config});
    check_output("--metrics", options.metrics,
                 {options.checkpoint, options.data, options.config, options.load});
    check_output("--checkpoint", options.checkpoint, {options.data, options.config, options.load});
    if (std::error_code ignored; !options.resume && fs::exists(options.checkpoint, ignored)) {
      throw hearth::ValueError(fmt::format(
          R"(--checkpoint: "{}" exists; add --resume to go on from it, or remove it to start over)",
          options.checkpoint));
    }
  });
  return options;
}

std::string lasting_flags(const Options& options, double lr) {
  std::string method = options.sync == "daso" ? "--sync daso" : "--sync blocking or nonblocking";
  if (!options.config.empty()) method = "--config";
  return fmt::format(
      "--model {}\n--classes {}\n{}\n--optimizer {}\n--lr {}\n--precision {}\n"
      "--batch-size {}\n--seed {}\n{} --augment\n{}\n",
      options.model, options.classes, method, options.optimizer, lr, options.precision,
      options.batch_size, options.seed, options.augment ? "the flag" : "no",
      options.weight_decay ? fmt::format("--weight-decay {}", *options.weight_decay)
                           : "no --weight-decay");
}

void check_same_flags(const std::string& given, const std::string& saved) {
  std::istringstream given_lines(given);
  std::istringstream saved_lines(saved);
  for (std::string now, then; getline(given_lines, now) && getline(saved_lines, then);) {
    if (now == then) continue;
    throw hearth::ValueError(fmt::format("it was saved with {}, and this run has {}", then, now));
  }
}

}  // namespace example
