// What a model or its step is wrapped in: DataParallel, the Engine and capture.

#include <hearth/core/capture.hpp>
#include <hearth/nn/data_parallel.hpp>
#include <hearth/nn/engine.hpp>
#include <hearth/optim/daso.hpp>

#include "training/groups.hpp"
#include "training/mirror.hpp"

HEARTH_OPTIONS(nn::DataParallelOptions, blocking_parameter_updates, weight_by_batch_size,
               bucket_bytes, communication_dtype)

namespace hearth::python {
namespace {

using nn::DataParallel;
using nn::Engine;
using nn::EngineConfig;
using Tensors = std::vector<Tensor>;
using M = const Mirror&;

TrainingScope open_no_sync(const Held<DataParallel>& model) {
  // NOLINTNEXTLINE(modernize-make-shared): it cannot be moved.
  return {std::shared_ptr<DataParallel::NoSync>(new DataParallel::NoSync(model->no_sync()))};
}

void define_data_parallel(nb::module_& m) {
  using Wrapper = Held<DataParallel>;
  using Options = const nn::DataParallelOptions&;
  using Daso = const Held<optim::DASO>&;
  nb::class_<Wrapper>(m, "DataParallel")
      .def(
          "call",
          [](const Wrapper& model, nb::handle forward, const std::optional<Tensor>& batch) {
            return call_through(*model, forward, batch);
          },
          nb::arg("forward"), nb::arg("batch").none())
      .def("set_batch_weight", held(&DataParallel::set_batch_weight))
      .def("no_sync", open_no_sync);
  m.def(
      "wrap",
      [](M mirror, const Communicator& comm,
         const std::vector<const Held<optim::DataParallelOptimizer>*>& given, Options options) {
        DataParallel::Optimizers optimizers;
        for (const auto* optimizer : given) optimizers.emplace_back(**optimizer);
        Wrapper model(std::make_shared<DataParallel>(*mirror.module, comm, optimizers, options));
        model.keep(mirror.module);
        return model;
      },
      unlocked);
  m.def(
      "wrap_for_daso",
      [](M mirror, const Communicator& comm, Daso daso, Options options) {
        if (!comm.same_ranks(daso->comm())) {
          throw ValueError("DataParallelMultiGPU: comm has other ranks than the DASO's");
        }
        Wrapper model(std::make_shared<nn::DataParallelMultiGPU>(*mirror.module, *daso, options));
        model.keep(mirror.module);
        daso.keep(mirror.module);
        return model;
      },
      unlocked);
  m.def(
      "set_daso_model", [](Daso daso, M mirror) { daso->set_model(*mirror.module); }, unlocked);
}

Held<Engine> initialize(M mirror, const EngineConfig& config, const HeldOptimizer* optimizer,
                        const HeldSchedule* scheduler, const nb::list& groups,
                        const Communicator& comm) {
  const nn::EngineOptions options{optimizer != nullptr ? &**optimizer : nullptr,
                                  scheduler != nullptr ? &**scheduler : nullptr, groups_of(groups),
                                  comm};
  const Unlocked scope;
  Held<Engine> engine(std::make_shared<Engine>(nn::initialize(*mirror.module, config, options)));
  engine.keep(mirror.module);
  engine.keep(optimizer);
  engine.keep(scheduler);
  return engine;
}

void define_engine(nb::module_& m) {
  using E = const Held<Engine>&;
  using C = const EngineConfig&;
  nb::class_<EngineConfig>(m, "EngineConfig")
      .def_ro("train_batch_size", &EngineConfig::train_batch_size)
      .def_ro("micro_batch_size", &EngineConfig::train_micro_batch_size_per_gpu)
      .def_ro("accumulation_steps", &EngineConfig::gradient_accumulation_steps)
      .def_prop_ro("stage", [](C config) { return config.zero_optimization.stage; })
      .def_prop_ro("has_optimizer", [](C config) { return config.optimizer.has_value(); });
  m.def("config_from_json", [](const std::string& text, const nn::AutoValues& values) {
    return EngineConfig::from_json(text, values);
  });
  m.def("config_from_file", &EngineConfig::from_file, unlocked);

  stateful_class<Engine>(m, "Engine")
      .def("backward", held(&Engine::backward), unlocked)
      .def(
          "step", [](E engine, bool ends) { return engine->step({ends}); }, unlocked)
      .def("zero_grad", held(&Engine::zero_grad), unlocked)
      .def(
          "destroy",
          [](E engine) {
            engine->destroy();
            engine.life()->is_destroyed_engine = true;
          },
          unlocked)
      .def("set_batch_weight", held(&Engine::set_batch_weight))
      .def("register_external_parameter",
           [](E engine, M user, const Tensor& parameter) {
             engine->register_external_parameter(*user.module, parameter);
           })
      .def("optimizer", [](E engine) { return HeldOptimizer(engine->optimizer(), engine.life()); })
      .def("lr_scheduler",
           [](E engine) -> std::optional<HeldSchedule> {
             if (engine->lr_scheduler() == nullptr) return std::nullopt;
             return HeldSchedule(*engine->lr_scheduler(), engine.life());
           })
      .def("config", held(&Engine::config))
      .def("casts_inputs",
           [](E engine) {
             const nn::Fp16Config& fp16 = engine->config().fp16;
             return fp16.enabled && fp16.auto_cast;
           })
      .def("dtype", held(&Engine::dtype))
      .def("is_at_boundary", held(&Engine::is_gradient_accumulation_boundary))
      .def("global_steps", held(&Engine::global_steps))
      .def("skipped_steps", held(&Engine::skipped_steps))
      .def("loss_scale", held(&Engine::loss_scale))
      .def("global_grad_norm", held(&Engine::global_grad_norm))
      .def("full_param", held(&Engine::full_param), unlocked)
      .def("full_grad", held(&Engine::full_grad), unlocked)
      .def("full_optimizer_state", held(&Engine::full_optimizer_state), unlocked)
      .def(
          "weights", [](E engine, bool split) { return engine->weights({split}); }, unlocked)
      .def("load_weights", held(&Engine::load_weights), unlocked);
  m.def("initialize", initialize, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(),
        nb::arg(), nb::arg());
  m.def(
      "weights_in",
      [](const StateDict& state, bool split) { return nn::weights_in(state, {split}); }, unlocked);
}

void define_capture(nb::module_& m) {
  using detail::Capturer;
  nb::class_<Held<Capturer>>(m, "Capturer")
      .def("call",
           [](const Held<Capturer>& capturer, nb::object function, const Tensors& inputs) {
             const Capturer::Step step = callback<Tensors>(std::move(function), "a step's result");
             const Unlocked scope;
             return capturer->call(step, inputs);
           })
      .def("replays", held(&Capturer::replays));
  m.def("new_capturer", [] { return Held<Capturer>(std::make_shared<Capturer>()); });
  m.def("is_being_recorded", &detail::is_being_recorded);
  m.def("outside_capture", [](nb::object function) {
    const std::function<void()> work = callback<void>(std::move(function));
    const Unlocked scope;
    outside_capture(work);
  });
}

HEARTH_BINDINGS(wrappers, "training", m) {
  define_data_parallel(m);
  define_engine(m);
  define_capture(m);
}

}  // namespace
}  // namespace hearth::python
