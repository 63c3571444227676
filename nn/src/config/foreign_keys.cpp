#include "config/foreign_keys.hpp"

#include <algorithm>

namespace hearth::detail::foreign_keys {
namespace {

bool is_object(const ConfigEntry& entry) { return entry.json().kind == Json::Kind::Object; }

template <class Predicate>
bool any_member(const ConfigEntry& entry, const Predicate& predicate) {
  return is_object(entry) && std::ranges::any_of(entry.json().items, [&](const Json& member) {
           const ConfigEntry child = entry.child(member);
           return child.has_value() && predicate(member.key, child);
         });
}

bool given(const ConfigEntry& /*entry*/) { return true; }
bool is_true(const ConfigEntry& entry) { return entry.flag(); }
bool is_false(const ConfigEntry& entry) { return !entry.flag(); }
bool above_one(const ConfigEntry& entry) { return entry.number() > 1; }
bool not_mean(const ConfigEntry& entry) { return entry.word() != "mean"; }
bool has_begun(const ConfigEntry& entry) { return entry.integer() != -1; }

/// For blocks that have no switch.
bool present(const ConfigEntry& entry) { return is_object(entry) || entry.flag(); }
bool filled(const ConfigEntry& entry) {
  return is_object(entry) ? !entry.json().items.empty() : entry.flag();
}

bool enabled(const ConfigEntry& entry) {
  if (!is_object(entry)) return entry.flag();
  return any_member(entry, [](const std::string& key, const ConfigEntry& child) {
    return key == "enabled" && child.flag();
  });
}

bool enabled_within(const ConfigEntry& entry) {
  return enabled(entry) ||
         any_member(entry, [](const std::string& /*key*/, const ConfigEntry& child) {
           return is_object(child) && enabled_within(child);
         });
}

bool splits_model(const ConfigEntry& entry) {
  static const std::set<std::string> degrees{"stages",  "autotp_size", "tp_size",
                                             "ep_size", "autoep_size", "num_experts"};
  return enabled(entry) || any_member(entry, [](const std::string& key, const ConfigEntry& child) {
           if (is_object(child)) return splits_model(child);
           return degrees.contains(key) && above_one(child);
         });
}

}  // namespace

ForeignKeys top_level() {
  static constexpr ForeignKey keys[] = {
      {"amp", enabled, "Apex's mixed precision"},
      {"torch_autocast", enabled, "PyTorch's autocast"},
      {"sparse_attention", present, "sparse attention"},
      {"compression_training", enabled_within, "compression"},
      {"quantize_training", enabled, "quantized training"},
      {"weight_quantization", filled, "quantized weights"},
      {"eigenvalue", enabled, "quantization by eigenvalues"},
      {"progressive_layer_drop", enabled, "layer dropping"},
      {"curriculum_learning", enabled, "curriculum learning"},
      {"data_efficiency", enabled, "curriculum learning or token dropping"},
      {"elasticity", enabled, "elastic batch sizes"},
      {"pipeline", splits_model, "pipeline parallelism"},
      {"tensor_parallel", splits_model, "tensor parallelism"},
      {"expert_parallel", splits_model, "expert parallelism"},
      {"moe", splits_model, "a mixture of experts"},
      {"sequence_parallel_size", above_one, "sequence parallelism"},
      {"gradient_allreduce_op", not_mean, "a reduction other than the mean"},
      {"managed_gradient_accumulation", is_false, "accumulation counted by the caller"},
      // Reports.
      {"steps_per_print"},
      {"wall_clock_breakdown"},
      {"memory_breakdown"},
      {"dump_state"},
      {"log_level"},
      {"timers"},
      {"flops_profiler"},
      {"comms_logger"},
      {"tensorboard"},
      {"wandb"},
      {"comet"},
      {"csv_monitor"},
      // Other ways to the same result.
      {"prescale_gradients"},
      {"gradient_predivide_factor"},
      {"sparse_gradients"},
      {"disable_allgather"},
      {"graph_harvesting"},
      {"compile"},
      {"activation_checkpointing"},
      {"seq_parallel_communication_data_type"},
      {"use_data_before_expert_parallelism"},
      // Parts of DeepSpeed beside the training step.
      {"aio"},
      {"autotuning"},
      {"checkpoint"},
      {"nebula"},
      {"datastates"},
      {"hybrid_engine"},
      {"dataloader_drop_last"},
      {"vocabulary_size"}};
  return keys;
}

ForeignKeys data_types() {
  static constexpr ForeignKey keys[] = {
      {"param_dtype", given, "a dtype of parameters apart from fp16 and bf16"},
      {"buffer_dtype", given, "a dtype of buffers of their own"}};
  return keys;
}

ForeignKeys fp16() {
  static constexpr ForeignKey keys[] = {
      {"fp16_master_weights_and_grads", is_true, "float16 master weights"}};
  return keys;
}

ForeignKeys bf16() {
  static constexpr ForeignKey keys[] = {{"immediate_grad_update"}};
  return keys;
}

ForeignKeys zero_optimization() {
  static constexpr ForeignKey keys[] = {
      {"zero_quantized_weights", is_true, "quantized weights"},
      {"zero_quantized_nontrainable_weights", is_true, "quantized weights"},
      {"zero_quantized_gradients", is_true, "quantized gradients"},
      {"zeropp_loco_param", filled, "quantized gradients"},
      {"zenflow", present, "ZenFlow's selective updates"},
      {"allgather_partitions"},
      {"use_multi_rank_bucket_allreduce"},
      {"round_robin_gradients"},
      {"sub_group_size"},
      {"ignore_unused_parameters"},
      {"legacy_stage1"},
      {"load_from_fp32_weights"},
      {"elastic_checkpoint"},
      {"pipeline_loading_checkpoint"},
      {"zero_hpz_partition_size"},
      {"mics_shard_size"},
      {"mics_hierarchical_params_gather"},
      {"memory_efficient_linear"},
      {"override_module_apply"},
      {"log_trace_cache_warnings"},
      {"enable_sanity_checks"},
      {"save_muon_momentum_buffer_in_memory"},
      {"leaf_module"},
      {"stage3_gather_fp16_weights_on_model_save"},
      // DeepSpeed takes these with and without the prefix.
      {"stage3_max_reuse_distance"},
      {"max_reuse_distance"},
      {"stage3_model_persistence_threshold"},
      {"model_persistence_threshold"},
      {"stage3_gather_16bit_weights_on_model_save"},
      {"gather_16bit_weights_on_model_save"},
      {"stage3_module_granularity_threshold"},
      {"module_granularity_threshold"},
      {"stage3_use_all_reduce_for_fetch_params"},
      {"use_all_reduce_for_fetch_params"},
      {"stage3_allgather_sequential"},
      {"allgather_sequential"}};
  return keys;
}

ForeignKeys offload() {
  static constexpr ForeignKey keys[] = {
      {"ratio"},         {"nvme_path"},         {"buffer_count"},   {"buffer_size"},
      {"max_in_cpu"},    {"pipeline_read"},     {"pipeline_write"}, {"fast_init"},
      {"super_offload"}, {"cpuadam_cores_perc"}};
  return keys;
}

ForeignKeys optimizer() {
  static constexpr ForeignKey keys[] = {{"legacy_fusion"}};
  return keys;
}

ForeignKeys optimizer_params() {
  static constexpr ForeignKey keys[] = {
      {"maximize", is_true, "gradient ascent"},
      {"amsgrad", is_true, "AMSGrad in an optimizer other than Adam"},
      {"eps_inside_sqrt", is_true, "eps under the square root"},
      {"fp32_optimizer_states"},
      {"set_grad_none"},
      {"fused"},
      {"foreach"},
      {"capturable"},
      {"differentiable"}};
  return keys;
}

ForeignKeys scheduler_params() {
  static constexpr ForeignKey keys[] = {
      {"last_batch_iteration", has_begun, "a schedule that starts midway without a checkpoint"}};
  return keys;
}

}  // namespace hearth::detail::foreign_keys
