#include <cmath>
#include <hearth/nn/engine_config.hpp>

#include "support/scratch.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

using nn::EngineConfig;
using Texts = std::vector<std::string>;

/// Takes the members of the top level, with ' for ".
EngineConfig parse(std::string members, const nn::AutoValues& values = {}) {
  std::ranges::replace(members, '\'', '"');
  return EngineConfig::from_json("{" + members + "}", values);
}

void expect_refused(const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& pair : cases) {
    EXPECT_TRUE(throws<ValueError>(pair.second, [&] { parse(pair.first); })) << pair.first;
  }
}

std::string typed(const std::string& block, const std::string& type, const std::string& params) {
  return "'" + block + "': {'type': '" + type + "', 'params': {" + params + "}}";
}
std::string zero(const std::string& members) { return "'zero_optimization': {" + members + "}"; }

template <class Options>
Options optimizer(const std::string& type, const std::string& params = "") {
  return std::get<Options>(parse(typed("optimizer", type, params)).optimizer.value());
}
template <class Options>
Options scheduler(const std::string& type, const std::string& params) {
  return std::get<Options>(parse(typed("scheduler", type, params)).scheduler.value());
}

/// The keys that the notes are about, sorted.
Texts noted(const EngineConfig& config) {
  Texts keys;
  for (const std::string& note : config.notes) keys.push_back(note.substr(0, note.find(' ')));
  std::ranges::sort(keys);
  return keys;
}

using Sizes = std::array<Index, 3>;
Sizes sizes(std::optional<Index> total, std::optional<Index> micro, std::optional<Index> steps,
            int ranks) {
  const EngineConfig config = EngineConfig{total, micro, steps}.resolved(ranks);
  EXPECT_EQ(to_string(config.resolved(ranks)), to_string(config));
  return {*config.train_batch_size, *config.train_micro_batch_size_per_gpu,
          *config.gradient_accumulation_steps};
}

TEST(LocalEngineConfig, BatchSizesFollowFromEachOther) {
  EXPECT_EQ(sizes(24, 4, 2, 3), (Sizes{24, 4, 2}));
  EXPECT_EQ(sizes({}, 4, 2, 3), (Sizes{24, 4, 2}));
  EXPECT_EQ(sizes(24, {}, 2, 3), (Sizes{24, 4, 2}));
  EXPECT_EQ(sizes(24, 4, {}, 3), (Sizes{24, 4, 2}));
  EXPECT_EQ(sizes(24, {}, {}, 3), (Sizes{24, 8, 1}));
  EXPECT_EQ(sizes({}, 4, {}, 3), (Sizes{12, 4, 1}));
  EXPECT_TRUE(throws<ValueError>("give train_batch_size or", [] { sizes({}, {}, 2, 1); }));
  EXPECT_TRUE(
      throws<ValueError>("train_batch_size 48 must be equal to train_micro_batch_size_per_gpu 4 * "
                         "gradient_accumulation_steps 2 * 3 ranks",
                         [] { sizes(48, 4, 2, 3); }));
  EXPECT_TRUE(throws<ValueError>("128 must be a multiple of", [] { sizes(128, {}, {}, 3); }));
  EXPECT_TRUE(throws<ValueError>("4 must be a multiple of", [] { sizes(4, 4, {}, 2); }));
  EXPECT_TRUE(throws<ValueError>("gradient_accumulation_steps", [] { sizes(4, {}, 0, 2); }));
  EXPECT_TRUE(throws<ValueError>("too large", [] { sizes({}, Index{1} << 62, 2, 2); }));
  EXPECT_TRUE(throws<ValueError>("number of ranks", [] { sizes(4, {}, {}, 0); }));
}

TEST(LocalEngineConfig, StructsAreCheckedLikeFiles) {
  const auto refused = [](const std::string& text, EngineConfig config) {
    config.train_batch_size = 4;
    return throws<ValueError>(text, [&] { config.resolved(2); });
  };
  EXPECT_TRUE(refused("both true", {.fp16 = {.enabled = true}, .bf16 = {.enabled = true}}));
  EXPECT_TRUE(refused("stage must be in [0, 3]", {.zero_optimization = {.stage = -1}}));
  EXPECT_TRUE(refused("gradient_clipping", {.gradient_clipping = std::nan("")}));
  EXPECT_TRUE(refused("communication_data_type must be fp16", {.communication_data_type = int8}));
  EXPECT_TRUE(refused("grad_accum_dtype", {.grad_accum_dtype = float64}));
  EXPECT_TRUE(refused("optimizer.params.lr", {.optimizer = optim::LionOptions{.lr = -1}}));
  EXPECT_TRUE(refused("cycle_min_lr must be given", {.scheduler = optim::OneCycleOptions{}}));
  EXPECT_TRUE(refused("total_num_steps", {.scheduler = optim::WarmupDecayLROptions{}}));
}

TEST(LocalEngineConfig, OffloadAtStageZeroIsNotedOnce) {
  const EngineConfig config =
      parse("'train_batch_size': 2," + zero("'offload_optimizer': {'device': 'cpu'}"))
          .resolved(2)
          .resolved(2);
  EXPECT_FALSE(config.zero_optimization.offload_optimizer.enabled);
  EXPECT_EQ(noted(config), Texts{"zero_optimization.offload_optimizer"});
}

TEST(LocalEngineConfig, EveryKeyReachesItsField) {
  const EngineConfig config = parse(R"(
    'train_batch_size': 48, 'train_micro_batch_size_per_gpu': 4, 'gradient_accumulation_steps': 6,
    'gradient_clipping': 0.5, 'communication_data_type': 'fp16',
    'data_types': {'grad_accum_dtype': 'fp32'},
    'zero_allow_untested_optimizer': true, 'zero_force_ds_cpu_optimizer': false,
    'fp16': {'auto_cast': true, 'loss_scale': 128, 'initial_scale_power': 12, 'hysteresis': 3,
             'loss_scale_window': 500, 'consecutive_hysteresis': true, 'min_loss_scale': 0.25},
    'bfloat16': {'enabled': true, 'bf16_master_weights_and_grads': true,
                 'bf16_optimizer_states': true, 'check_grad_overflow': false},
    'zero_optimization': {
      'stage': 3, 'contiguous_gradients': false, 'reduce_scatter': false, 'overlap_comm': false,
      'reduce_bucket_size': 2e8, 'allgather_bucket_size': 2e9, 'prefetch_bucket_size': 7,
      'stage3_param_persistence_threshold': 0, 'stage3_max_live_parameters': 9007199254740993,
      'offload_optimizer': {'device': 'cpu', 'pin_memory': false},
      'offload_param': {'device': 'cpu'}})");
  EXPECT_EQ(config.notes, Texts{});
  EXPECT_EQ(config.train_batch_size, 48);
  EXPECT_EQ(config.train_micro_batch_size_per_gpu, 4);
  EXPECT_EQ(config.gradient_accumulation_steps, 6);
  EXPECT_EQ(config.gradient_clipping, 0.5);
  EXPECT_EQ(config.communication_data_type, float16);
  EXPECT_EQ(config.grad_accum_dtype, float32);
  EXPECT_TRUE(config.zero_allow_untested_optimizer && !config.zero_force_ds_cpu_optimizer);
  const nn::Fp16Config& fp16 = config.fp16;
  EXPECT_TRUE(!fp16.enabled && fp16.auto_cast && fp16.consecutive_hysteresis);
  EXPECT_EQ(std::tuple(fp16.loss_scale, fp16.initial_scale_power, fp16.hysteresis,
                       fp16.loss_scale_window, fp16.min_loss_scale),
            std::tuple(128, 12, 3, 500, 0.25));
  const nn::Bf16Config& bf16 = config.bf16;
  EXPECT_TRUE(bf16.enabled && bf16.bf16_master_weights_and_grads && bf16.bf16_optimizer_states);
  EXPECT_FALSE(bf16.check_grad_overflow);
  const nn::ZeroConfig& z = config.zero_optimization;
  EXPECT_FALSE(z.contiguous_gradients || z.reduce_scatter || z.overlap_comm);
  EXPECT_EQ(std::tuple(z.stage, z.reduce_bucket_size, z.allgather_bucket_size,
                       z.stage3_prefetch_bucket_size, z.stage3_param_persistence_threshold,
                       z.stage3_max_live_parameters),
            std::tuple(3, 200'000'000, 2'000'000'000, 7, 0, 9'007'199'254'740'993));
  EXPECT_TRUE(z.offload_optimizer.enabled && !z.offload_optimizer.pin_memory);
  EXPECT_TRUE(z.offload_param.enabled && z.offload_param.pin_memory);
}

TEST(LocalEngineConfig, ZeroMeansOffOrDynamic) {
  EXPECT_EQ(parse("").gradient_clipping, 1);
  const EngineConfig config =
      parse("'train_batch_size': 1e9, 'gradient_clipping': 0, 'fp16': {'loss_scale': 0}")
          .resolved(1);
  EXPECT_EQ(config.train_batch_size, 1'000'000'000);
  EXPECT_EQ(config.gradient_clipping, 0);
  EXPECT_EQ(config.fp16.loss_scale, 0);
}

TEST(LocalEngineConfig, OptimizersHaveDeepSpeedsDefaults) {
  using namespace optim;
  EXPECT_EQ(optimizer<AdamWOptions>("adamw").weight_decay, 0);
  EXPECT_EQ(optimizer<AdamWOptions>("AdamW", "'torch_adam': true").weight_decay, 0.01);
  EXPECT_EQ(optimizer<AdamOptions>("Adam", "'torch_adam': true, 'weight_decay': 0").weight_decay,
            0);
  EXPECT_TRUE(optimizer<AdamWOptions>("AdamW", "'adam_w_mode': false").adam_w_mode);
  const auto adam = optimizer<AdamOptions>("FusedAdam", "'betas': [0.8, 0.95], 'eps': 1e-6");
  EXPECT_EQ(std::tuple(adam.lr, adam.betas[0], adam.betas[1], adam.eps, adam.weight_decay),
            std::tuple(1e-3, 0.8, 0.95, 1e-6, 0));
  const auto lamb = optimizer<LAMBOptions>("Lamb");
  EXPECT_EQ(std::tuple(lamb.eps, lamb.weight_decay, lamb.min_coeff, lamb.max_coeff),
            std::tuple(1e-8, 0, 0.01, 10));
  EXPECT_EQ(optimizer<AdagradOptions>("DeepSpeedCPUAdagrad").lr, 0.01);
  EXPECT_EQ(optimizer<LionOptions>("LION", "'lr': 1e-4").lr, 1e-4);
  const auto sgd = optimizer<SGDOptions>("SGD", "'momentum': 0.9, 'nesterov': true");
  EXPECT_TRUE(sgd.momentum == 0.9 && sgd.nesterov);
}

TEST(LocalEngineConfig, AdamSaysWhichDecayItApplies) {
  for (const auto& [params, decoupled] :
       {std::pair{"", true}, {"'torch_adam': true", true}, {"'adam_w_mode': false", false}}) {
    const EngineConfig config =
        parse(typed("optimizer", "Adam", std::string("'weight_decay': 0.1,") + params));
    EXPECT_EQ(std::get<optim::AdamOptions>(*config.optimizer).adam_w_mode, decoupled);
    ASSERT_EQ(config.notes.size(), 1);
    EXPECT_EQ(config.notes[0].find("0.1 decoupled") != std::string::npos, decoupled);
  }
  EXPECT_EQ(parse(typed("optimizer", "Adam", "")).notes, Texts{});
}

TEST(LocalEngineConfig, AWarmUpWithoutAPeakRisesToTheOptimizersRate) {
  const EngineConfig config =
      parse(typed("optimizer", "Adam", "'lr': 1e-5") + "," +
            typed("scheduler", "WarmupDecayLR", "'warmup_num_steps': 4, 'total_num_steps': 10"));
  optim::Adam adam({random_tensor({2}, 1)}, std::get<optim::AdamOptions>(*config.optimizer));
  optim::WarmupDecayLR schedule(adam, std::get<optim::WarmupDecayLROptions>(*config.scheduler));
  double peak = 0;
  for (int step = 0; step < 10; ++step) {
    schedule.step();
    peak = std::max(peak, adam.param_groups()[0].at("lr"));
  }
  EXPECT_DOUBLE_EQ(peak, 1e-5);
}

TEST(LocalEngineConfig, Schedulers) {
  using namespace optim;
  const auto cycle = scheduler<OneCycleOptions>(
      "OneCycle",
      "'cycle_min_lr': [1e-6, 2e-6], 'cycle_max_lr': 3e-5, 'cycle_first_step_size': 16000,"
      "'cycle_second_stair_count': 8000, 'cycle_second_step_size': null, 'cycle_max_mom': 0.99");
  EXPECT_EQ(cycle.cycle_min_lr.values(), (Values{1e-6, 2e-6}));
  EXPECT_TRUE(cycle.cycle_min_lr.is_list() && !cycle.cycle_max_lr.is_list());
  EXPECT_EQ(cycle.cycle_max_lr[1], 3e-5);
  EXPECT_EQ(cycle.cycle_first_step_size, 16000);
  EXPECT_EQ(cycle.cycle_second_step_size, std::nullopt);
  EXPECT_EQ(cycle.cycle_second_stair_count, 8000);
  EXPECT_EQ(cycle.cycle_max_mom, 0.99);
  EXPECT_EQ(scheduler<WarmupLROptions>("WarmupLR", "'warmup_type': 'linear'").warmup_type,
            "linear");
  const auto cosine = scheduler<WarmupCosineLROptions>(
      "WarmupCosineLR", "'total_num_steps': 1e4, 'cos_min_ratio': 0.1, 'last_batch_iteration': -1");
  EXPECT_EQ(std::tuple(cosine.total_num_steps, cosine.cos_min_ratio), std::tuple(10000, 0.1));
}

TEST(LocalEngineConfig, OldForms) {
  const EngineConfig config =
      parse(zero("'stage': 3, 'cpu_offload': true, 'cpu_offload_params': "
                 "true, 'cpu_offload_use_pin_memory': false"));
  const nn::ZeroConfig& z = config.zero_optimization;
  EXPECT_TRUE(z.offload_optimizer.enabled && z.offload_param.enabled);
  EXPECT_FALSE(z.offload_optimizer.pin_memory || z.offload_param.pin_memory);
  EXPECT_EQ(config.notes.size(), 3);
  EXPECT_FALSE(parse(zero("'cpu_offload': false")).zero_optimization.offload_optimizer.enabled);
  EXPECT_EQ(parse("'zero_optimization': true").zero_optimization.stage, 1);
}

TEST(LocalEngineConfig, AutoTakesTheCallersValueOrTheDefault) {
  const std::string text =
      "'train_batch_size': 'auto', 'train_micro_batch_size_per_gpu': 'auto',"
      "'gradient_clipping': 0.5, 'bfloat16': {'enabled': 'auto'}," +
      typed("optimizer", "AdamW", "'lr': 'auto', 'betas': 'auto', 'eps': 'auto'");
  const EngineConfig config = parse(text, {{"train_micro_batch_size_per_gpu", 4},
                                           {"gradient_clipping", 9.0},
                                           {"bf16.enabled", true},
                                           {"optimizer.params.lr", 2e-5},
                                           {"optimizer.params.betas", Values{0.5, 0.6}}});
  EXPECT_EQ(config.resolved(2).train_batch_size, 8);
  EXPECT_EQ(config.gradient_clipping, 0.5);
  EXPECT_TRUE(config.bf16.enabled);
  const auto& adam = std::get<optim::AdamWOptions>(*config.optimizer);
  EXPECT_EQ(std::tuple(adam.lr, adam.betas[1], adam.eps), std::tuple(2e-5, 0.6, 1e-8));
  EXPECT_EQ(noted(config), (Texts{"optimizer.params.eps", "train_batch_size"}));

  EXPECT_TRUE(throws<ValueError>("not 1.5, which the caller gave", [&] {
    parse(text, {{"train_batch_size", 1.5}});
  }));
  EXPECT_TRUE(throws<ValueError>("amp asks for", [] {
    parse("'amp': {'enabled': 'auto'}", {{"amp.enabled", true}});
  }));
  expect_refused({{text, R"(give "train_batch_size" in AutoValues)"},
                  {typed("scheduler", "WarmupDecayLR", "'total_num_steps': 'auto'"),
                   R"(give "scheduler.params.total_num_steps" in AutoValues)"}});
}

TEST(LocalEngineConfig, EachKeyWithoutEffectIsNotedOnce) {
  const EngineConfig config = parse(R"(
    'steps_per_print': 5, 'amp': {'enabled': 'auto'}, 'pipeline': {'stages': 1},
    'compression_training': {'sparse_pruning': {'shared_parameters': {'enabled': false}}},
    'zero_optimization': {'stage': 2, 'sub_group_size': 'auto', 'zero_quantized_weights': false,
                          'stage3_prefetch_bucket_size': 'auto',
                          'offload_optimizer': {'device': 'cpu', 'ratio': 0.3}})");
  EXPECT_EQ(noted(config), (Texts{"amp", "compression_training", "pipeline", "steps_per_print",
                                  "zero_optimization.offload_optimizer.ratio",
                                  "zero_optimization.stage3_prefetch_bucket_size",
                                  "zero_optimization.sub_group_size",
                                  "zero_optimization.zero_quantized_weights"}));
  EXPECT_EQ(parse(R"('gradient_cliping': 0, 'a\nb': {'c': 1})").notes,
            (Texts{"gradient_cliping is an unknown key, and has no effect; did you mean "
                   "gradient_clipping?",
                   R"(a\x0ab is an unknown key, and has no effect)"}));
}

TEST(LocalEngineConfig, WhatWouldChangeTheResultIsRefused) {
  expect_refused({
      {zero("'offload_optimizer': {'device': 'nvme'}"), "offload_optimizer.device asks for"},
      {zero("'zero_quantized_gradients': true"), "zero_quantized_gradients asks for"},
      {"'sparse_attention': {'mode': 'fixed'}", "sparse_attention asks for"},
      {"'curriculum_learning': {'enabled': 'true'}", "curriculum_learning asks for"},
      {"'compression_training': {'a': {'b': {'enabled': true}}}", "compression_training asks"},
      {"'tensor_parallel': {'tp': {'tp_size': 2}}", "tensor parallelism"},
      {"'pipeline': {'stages': 2}", "pipeline parallelism"},
      {"'gradient_allreduce_op': 'sum'", "gradient_allreduce_op asks for"},
      {"'fp16': {'fp16_master_weights_and_grads': true}", "fp16_master_weights_and_grads asks"},
      {typed("optimizer", "OneBitAdam", ""), R"(Lamb or SGD, not "OneBitAdam")"},
      {typed("optimizer", "SGD", "'maximize': true"), "maximize asks for"},
      {typed("scheduler", "LRRangeTest", ""), R"(not "LRRangeTest")"},
      {typed("scheduler", "WarmupLR", "'last_batch_iteration': 7"), "last_batch_iteration asks"},
  });
}

TEST(LocalEngineConfig, StartUpRefusals) {
  const std::string stage2 = "," + zero("'stage': 2");
  expect_refused({
      {"'fp16': {'enabled': true}, 'bf16': {'enabled': true}", "are both true"},
      {zero("'cpu_offload': true, 'offload_optimizer': {}"), "old form of offload_optimizer"},
      {zero("'stage': 4"), "stage must be in [0, 3], not 4"},
      {"'communication_data_type': 'fp8'", "must be fp16, bf16 or fp32"},
      {typed("optimizer", "Adam", "'max_grad_norm': 1"), "use gradient_clipping"},
      {"'bf16': {'enabled': true, 'bf16_master_weights_and_grads': true}", "stage 1, 2 or 3"},
      {"'bf16': {'enabled': true, 'bf16_optimizer_states': true}", "stage 1, 2 or 3"},
      {"'bf16': {'bf16_master_weights_and_grads': true}" + stage2, "needs bf16.enabled"},
      {"'bf16': {'enabled': true, 'bf16_optimizer_states': true}" + stage2, "needs bf16.bf16_m"},
      {zero("'stage': 2, 'offload_param': {'device': 'cpu'}"), "needs stage 3, not 2"},
  });
}

TEST(LocalEngineConfig, BadValuesGiveTheLineAndThePath) {
  expect_refused({
      {"\n'fp16': {\n'loss_scale': -1\n}", "line 3: fp16.loss_scale must be in [0, inf), not -1"},
      {"\r\n'fp16': {\r\n'enable': 1}", "line 3: fp16.enable is an unknown key; did you mean en"},
      {"/*\n*/ 'bf16': {'x': 1}", "line 2: bf16.x is an unknown key"},
      {zero("\r'stage': 1,\r'stage': 2"), "line 3: zero_optimization.stage is given twice, first"},
      {zero("'stage': 1.5"), "zero_optimization.stage must be a whole number, not 1.5"},
      {zero("'stage': true"), "must be a whole number, not true"},
      {zero("'stage': 4294967297"), "must be a small whole number"},
      {zero("'reduce_bucket_size': 1e19"), "fits 64 bits"},
      {zero("'offload_param': {'device': 'gpu'}"), R"(must be "cpu" or "none", not "gpu")"},
      {zero("\n'cpu_offload_param': true"), "line 2: zero_optimization.offload_param needs"},
      {"'bf16': {}, 'bfloat16': {}", "bfloat16 is another name of bf16"},
      {"'fp16': true", "fp16 must be an object"},
      {"'fp16': {'enabled': 2}", "fp16.enabled must be true or false, not 2"},
      {"'gradient_clipping': 'nan'", "must be a number"},
      {"'gradient_clipping': '1,5'", R"(must be a number, not "1,5")"},
      {"'optimizer': {'params': {}}", "optimizer lacks type"},
      {typed("optimizer", "Adam", "'betas': [0.9]"), "two numbers, not a list of 1"},
      {typed("optimizer", "Adam", "'betas': [0.9,\n{}]"), "line 2: optimizer.params.betas[1]"},
      {typed("optimizer", "Adam", "'betas': [0.9, 1]"), "betas must be in [0, 1), not 1"},
      {typed("optimizer", "Adam", "'momentum': 0.9"), "momentum is an unknown key"},
      {typed("optimizer", "SGD", "'nesterov': true"), "nesterov needs momentum"},
      {typed("optimizer", "Lamb", "'min_coeff': 11"), "below min_coeff"},
      {typed("scheduler", "OneCycle", ""), "scheduler.params lacks cycle_min_lr"},
      {typed("scheduler", "WarmupLR", "'warmup_max_lr': []"), "is an empty list"},
      {typed("scheduler", "WarmupLR", "'warmup_type': 'cos'"), R"(or "linear", not "cos")"},
  });
}

TEST(LocalEngineConfig, TextAsPeopleSaveIt) {
  const EngineConfig config = EngineConfig::from_json(
      "\xEF\xBB\xBF// caf\xE9's \"settings\r\n{\r\n\t\"train_batch_size\": \"1e3\", # all\r\n"
      "\"url#,}\\\"//\": [1, /* \" */ ], \"fp16\": {\"enabled\": \"True\", \"auto_cast\": 1,},\r\n"
      "\"optimizer\": null, \"scheduler\": {}, // none\r\n}\r\n");
  EXPECT_EQ(config.train_batch_size, 1000);
  EXPECT_TRUE(config.fp16.enabled && config.fp16.auto_cast);
  EXPECT_FALSE(config.optimizer || config.scheduler);
  EXPECT_EQ(noted(config), Texts{"url#,}\"//"});
}

TEST(LocalEngineConfig, BadTextIsRefused) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{\n\"fp16\": {\n\"enabled\": True}}", "line 3: invalid JSON at or after fp16.enabled"},
      {"{\"a\": 1\n\"b\": 2}", "line 2: invalid JSON at or after a: unexpected string"},
      {"{\"a\": 1", "unexpected end of input"},
      {"{\"a\": 1e999}", "number overflow"},
      {"{\"a\": \"\xE9\"}", "UTF-8"},
      {"{} /* open", "invalid comment"},
      {"{}\n{}", "line 2"},
      {"{,}", "invalid JSON"},
      {"]", "invalid JSON"},
      {"[]", "the configuration must be an object"},
      {" // nothing", "it is empty"},
      {std::string("\xFF\xFE{\0}\0", 6), "UTF-16"},
      {std::string(100'000, '['), "more than 32 levels"},
      {"{}" + std::string(1 << 20, ' '), "past the limit"}};
  for (const auto& pair : cases) {
    EXPECT_TRUE(throws<ValueError>(pair.second, [&] { EngineConfig::from_json(pair.first); }))
        << pair.second;
  }
}

TEST(LocalEngineConfig, ToStringTellsSettingsApart) {
  const std::string plain = to_string(EngineConfig{});
  EXPECT_EQ(to_string(parse("'steps_per_print': 1")), plain);
  EXPECT_NE(plain.find("\nzero_optimization.stage = 0\n"), std::string::npos);
  Texts texts{plain};
  for (const std::string& members :
       {typed("optimizer", "Adam", ""), typed("optimizer", "AdamW", ""),
        typed("optimizer", "Adam", "'lr': 0.0010000000000000002"),
        typed("scheduler", "WarmupLR", "'warmup_max_lr': 1"),
        typed("scheduler", "WarmupLR", "'warmup_max_lr': [1]"), zero("'cpu_offload': true")}) {
    const std::string text = to_string(parse(members));
    EXPECT_EQ(std::ranges::count(texts, text), 0) << members;
    texts.push_back(text);
  }
}

TEST(LocalEngineConfig, ExamplesLoadWithoutNotes) {
  const std::map<std::string, std::string> examples{
#include "example_configs.inc"
  };
  EXPECT_EQ(examples.size(), 4);
  for (const auto& [name, text] : examples) {
    SCOPED_TRACE(name);
    const EngineConfig config = EngineConfig::from_json(text).resolved(4);
    EXPECT_EQ(config.notes, Texts{});
    EXPECT_EQ(config.train_micro_batch_size_per_gpu, 32);
    EXPECT_TRUE(name.starts_with("zero" + std::to_string(config.zero_optimization.stage)));
    EXPECT_EQ(config.bf16.enabled, name != "zero1");
    EXPECT_EQ(config.zero_optimization.offload_param.enabled, name.ends_with("offload"));
  }
}

TEST(EngineConfigFile, OnlyRankZeroNeedsTheFile) {
  const Scratch scratch;
  const std::string path = scratch.write("a.json", R"({"train_batch_size": "auto", "x": 1})");
  const EngineConfig config = EngineConfig::from_file(Communicator().rank() == 0 ? path : "absent",
                                                      {{"train_batch_size", 84}});
  EXPECT_EQ(config.train_batch_size, 84);
  EXPECT_EQ(noted(config), Texts{"x"});
}

TEST(EngineConfigFile, AllRanksGetEachError) {
  const Scratch scratch;
  const auto load = [](const std::string& path) { return [=] { EngineConfig::from_file(path); }; };
  EXPECT_TRUE(throws<IOError>("absent.json\": cannot open it", load(scratch / "absent.json")));
  EXPECT_TRUE(throws<IOError>("folder", load(scratch / "")));
  EXPECT_TRUE(throws<ValueError>("bad.json\", line 2: train_batch_size must be",
                                 load(scratch.write("bad.json", "{\n\"train_batch_size\": 0}"))));
  EXPECT_TRUE(
      throws<ValueError>("UTF-16", load(scratch.write("wide.json", std::string("{\0}\0", 4)))));
  EXPECT_TRUE(throws<ValueError>("past the limit",
                                 load(scratch.write("big.json", std::string(2 << 20, ' ')))));

  const Communicator comm;
  const std::string path = scratch.write("auto.json", R"({"train_batch_size": "auto"})");
  EXPECT_TRUE(throws<ValueError>("train_batch_size must be", [&] {
    EngineConfig::from_file(path, {{"train_batch_size", comm.size() - 1 - comm.rank()}});
  }));
}

}  // namespace
}  // namespace hearth::test
