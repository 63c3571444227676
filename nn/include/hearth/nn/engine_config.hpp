#pragma once

// What an Engine does, by the names of DeepSpeed's JSON configuration.

#include <hearth/optim/deepspeed_schedules.hpp>
#include <hearth/optim/hybrid_device_optimizer.hpp>

namespace hearth::nn {

struct Fp16Config {
  bool enabled = false;
  bool auto_cast = false;  ///< The engine converts floating inputs to float16.
  double loss_scale = 0;   ///< 0 means dynamic.
  int initial_scale_power = 16;
  Index loss_scale_window = 1000;  ///< The scale doubles after this many clean steps.
  Index hysteresis = 2;            ///< It halves from this overflow on.
  bool consecutive_hysteresis = false;
  double min_loss_scale = 1;
};

struct Bf16Config {
  bool enabled = false;
  bool bf16_master_weights_and_grads = false;  ///< No float32 copy of the weights is kept.
  bool bf16_optimizer_states = false;
  bool check_grad_overflow = true;
};

struct OffloadConfig {
  bool enabled = false;  ///< To the host; in JSON, "device": "cpu".
  bool pin_memory = true;
};

/// Sizes count elements, and are upper bounds.
struct ZeroConfig {
  int stage = 0;
  bool contiguous_gradients = true;
  bool reduce_scatter = true;
  bool overlap_comm = true;
  Index reduce_bucket_size = 500'000'000;
  Index allgather_bucket_size = 500'000'000;
  OffloadConfig offload_optimizer = {};
  OffloadConfig offload_param = {};
  Index stage3_prefetch_bucket_size = 50'000'000;
  /// Tensors up to this size stay whole on every rank.
  Index stage3_param_persistence_threshold = 100'000;
  Index stage3_max_live_parameters = 1'000'000'000;
};

/// One of DeepSpeed's schedules, named by its options.
using SchedulerOptions = std::variant<optim::OneCycleOptions, optim::WarmupLROptions,
                                      optim::WarmupDecayLROptions, optim::WarmupCosineLROptions>;

/// The caller's values for the keys that a file sets to "auto", by paths such as
/// "optimizer.params.lr".
using AutoValues =
    std::map<std::string, std::variant<bool, Index, double, std::string, std::vector<double>>>;

struct EngineConfig {
  /// The first is the product of the other two and the number of ranks. Give at least one size.
  std::optional<Index> train_batch_size = std::nullopt;
  std::optional<Index> train_micro_batch_size_per_gpu = std::nullopt;
  std::optional<Index> gradient_accumulation_steps = std::nullopt;
  std::optional<optim::OptimizerOptions> optimizer = std::nullopt;
  std::optional<SchedulerOptions> scheduler = std::nullopt;
  Fp16Config fp16 = {};
  Bf16Config bf16 = {};
  ZeroConfig zero_optimization = {};
  double gradient_clipping = 1;  ///< The limit of the global norm; 0 means none.
  /// What gradients travel as, and are accumulated in. By default they travel as the model's dtype.
  std::optional<DType> communication_data_type = std::nullopt;
  std::optional<DType> grad_accum_dtype = std::nullopt;
  bool zero_allow_untested_optimizer = false;
  bool zero_force_ds_cpu_optimizer = true;
  /// What a reader has to say, such as the keys that have no effect. `initialize` prints them once.
  std::vector<std::string> notes = {};

  /// Not collective.
  static EngineConfig from_json(std::string_view text, const AutoValues& values = {});
  /// Rank 0 reads the file. Collective.
  static EngineConfig from_file(const std::string& path, const AutoValues& values = {},
                                const Communicator& comm = {});

  /// A copy with all three batch sizes filled in. A configuration that is wrong whatever the model
  /// and optimizer is a ValueError.
  EngineConfig resolved(int ranks) const;
};

/// One line for each setting that the ranks must agree on.
std::string to_string(const EngineConfig& config);

}  // namespace hearth::nn
