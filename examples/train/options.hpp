#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace example {

struct Options {
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::string model = "lenet";
  std::string sync = "nonblocking";
  std::string device = "cpu";
  std::int64_t epochs = 5;
  std::int64_t batch_size = 128;
  std::string optimizer = "sgd";
  std::optional<double> lr;
  std::optional<double> weight_decay;
  std::string precision = "fp32";
  double offload_fraction = 0;
  std::uint64_t seed = 0;
  std::int64_t classes = 10;
  std::optional<int> ranks_per_node;
  std::int64_t warmup_epochs = 1;
  std::int64_t cooldown_epochs = 1;
  std::int64_t max_global_skips = 8;
  std::string downcast;
  std::string config;
  std::string load;
  std::string save;
  std::string metrics;
  std::string checkpoint;
  std::optional<std::int64_t> checkpoint_every;
  bool resume = false;
  bool augment = false;
  bool capture = false;
};

/// Returns nothing after printing the help. A bad flag is a ValueError. Collective.
std::optional<Options> parse_options(int argc, char** argv);

/// The flags that a resumed run must repeat, one a line. `lr` is the first epoch's rate.
std::string lasting_flags(const Options& options, double lr);
/// Throws a ValueError that names the first line to differ.
void check_same_flags(const std::string& given, const std::string& saved);

}  // namespace example
