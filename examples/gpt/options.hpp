#pragma once

#include "model.hpp"
#include "text.hpp"

namespace example::gpt {

struct Options {
  Config model{
      .vocab_size = byte_values, .n_positions = 64, .n_embd = 128, .n_layer = 4, .n_head = 4};
  std::string load;
  std::string save;
  std::string device = "cpu";
  bool bf16 = false;
  std::uint64_t seed = 0;

  std::string text;
  ht::Index steps = 1000;
  ht::Index batch_size = 16;
  double lr = 2e-3;
  int zero = 0;

  std::string prompt = "\n";
  std::vector<ht::Index> tokens;
  std::optional<ht::Index> sample;
  double temperature = 0.8;
  std::string logits;
};

/// Returns nothing after printing the help. A bad flag is a ValueError.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace example::gpt
