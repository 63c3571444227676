// The local optimizers, and what steps them for all ranks.

#include <hearth/nn/utils.hpp>
#include <hearth/optim/daso.hpp>
#include <hearth/optim/hybrid_device_optimizer.hpp>

#include "base/check.hpp"
#include "training/groups.hpp"

HEARTH_OPTIONS(optim::SGDOptions, lr, momentum, dampening, weight_decay, nesterov,
               wd_after_momentum, master_weights, state_dtype, device)
HEARTH_OPTIONS(optim::AdamOptions, lr, betas, eps, weight_decay, amsgrad, adam_w_mode,
               bias_correction, master_weights, state_dtype, device)
HEARTH_OPTIONS(optim::AdamWOptions, lr, betas, eps, weight_decay, amsgrad, adam_w_mode,
               bias_correction, master_weights, state_dtype, device)
HEARTH_OPTIONS(optim::AdagradOptions, lr, lr_decay, weight_decay, initial_accumulator_value, eps,
               adagrad_w_mode, master_weights, state_dtype, device)
HEARTH_OPTIONS(optim::LionOptions, lr, betas, weight_decay, master_weights, state_dtype, device)
HEARTH_OPTIONS(optim::LAMBOptions, lr, betas, eps, weight_decay, adam_w_mode, bias_correction,
               min_coeff, max_coeff, master_weights, state_dtype, device)
HEARTH_OPTIONS(optim::HybridDeviceOptimizerOptions, offload_fraction, overlap_cpu_optimizer_d2h_h2d,
               pin_cpu_grads, pin_cpu_params, param_update_in_fp32)
HEARTH_OPTIONS(optim::GradScalerOptions, init_scale, growth_factor, backoff_factor, growth_interval,
               enabled, dynamic, min_scale, comm)
HEARTH_OPTIONS(optim::DASOOptions, total_epochs, comm, warmup_epochs, cooldown_epochs,
               stability_level, max_global_skips, sending_chunk_size, downcast_type, use_mpi_groups,
               skip_reduction_factor, local_skip_factor, verbose, ranks_per_node)

namespace hearth::python {
namespace {

using namespace optim;
using O = const HeldOptimizer&;

/// One whose step is written in Python.
class PythonOptimizer final : public Optimizer {
 public:
  PythonOptimizer(std::vector<ParamGroup> groups, GroupOptions defaults, std::function<void()> step)
      : Optimizer(std::move(groups), std::move(defaults)), step_(std::move(step)) {}
  void step() override { step_(); }

  // Python shows the state of every optimizer.
  static ParameterState* find(Optimizer& any, const Tensor& parameter) {
    return (any.*&PythonOptimizer::find_state)(parameter);
  }
  static ParameterState& find_or_add(Optimizer& any, const Tensor& parameter) {
    return (any.*&PythonOptimizer::state_of)(parameter);
  }

 private:
  std::function<void()> step_;
};

template <class Made, class Options>
void define_optimizer(nb::module_& m, const char* name) {
  m.def(name, [](const nb::list& groups, const Options& options) {
    return HeldOptimizer(std::make_shared<Made>(groups_of(groups), options));
  });
  m.def(name, [](const nb::list& groups, const Options& options,
                 const HybridDeviceOptimizerOptions& hybrid) {
    return HeldOptimizer(
        std::make_shared<HybridDeviceOptimizer>(groups_of(groups), options, hybrid));
  });
}

ParamGroup& group_of(O optimizer, std::size_t number) {
  detail::refuse_recording(
      "use an optimizer's options, which a replay would not follow; use outside_capture");
  return optimizer->param_groups().at(number);
}

nb::dict state_of(O optimizer, const Tensor& parameter) {
  nb::dict entries;
  if (const ParameterState* state = PythonOptimizer::find(*optimizer, parameter)) {
    entries["step"] = state->step;
    for (const auto& [name, x] : state->tensors) entries[name.c_str()] = x;
  }
  return entries;
}

void set_state(O optimizer, const Tensor& parameter, const std::string& name, nb::handle value) {
  Index step = 0;
  std::optional<Tensor> x;
  name == "step" ? read_option("step", value, step) : read_option(name.c_str(), value, x);
  if (x && x->shape() != parameter.shape()) {
    detail::fail<ValueError>("state: \"{}\" has shape {}, and its parameter {}", name, x->shape(),
                             parameter.shape());
  }
  ParameterState& state = PythonOptimizer::find_or_add(*optimizer, parameter);
  if (name == "step") {
    state.step = step;
  } else if (x) {
    state.tensors[name] = *x;
  } else {
    state.tensors.erase(name);
  }
}

void define_local_optimizers(nb::module_& m) {
  stateful_class<Optimizer>(m, "Optimizer")
      .def(
          "step",
          [](O optimizer, const MaybeTensors& grads, double scale, const MaybeTensors& outputs) {
            dynamic_cast<FusedOptimizer&>(*optimizer)
                .step({with_gaps(grads), scale, with_gaps(outputs)});
          },
          unlocked)
      .def("step", held(&Optimizer::step), unlocked)
      .def("zero_grad", held(&Optimizer::zero_grad), unlocked)
      .def("add_param_group", held(&Optimizer::add_param_group))
      .def("parameters", held(&Optimizer::parameters))
      .def("group_count", [](O optimizer) { return optimizer->param_groups().size(); })
      .def("params", [](O x, std::size_t number) { return x->param_groups().at(number).params; })
      .def("options", [](O x, std::size_t number) { return group_of(x, number).options; })
      .def("set_option", [](O x, std::size_t number, const std::string& name,
                            double value) { group_of(x, number).options[name] = value; })
      .def("state_of", state_of)
      .def("set_state", set_state, nb::arg(), nb::arg(), nb::arg().none());
  define_optimizer<SGD, SGDOptions>(m, "SGD");
  define_optimizer<Adam, AdamOptions>(m, "Adam");
  define_optimizer<AdamW, AdamWOptions>(m, "AdamW");
  define_optimizer<Adagrad, AdagradOptions>(m, "Adagrad");
  define_optimizer<Lion, LionOptions>(m, "Lion");
  define_optimizer<LAMB, LAMBOptions>(m, "LAMB");
  m.def("python_optimizer", [](const nb::list& groups, GroupOptions defaults, nb::object step) {
    return HeldOptimizer(std::make_shared<PythonOptimizer>(groups_of(groups), std::move(defaults),
                                                           callback<void>(std::move(step))));
  });
  m.def("clip_grad_norm", &nn::utils::clip_grad_norm_, unlocked);
  m.def("clip_grad_value", &nn::utils::clip_grad_value_, unlocked);
}

template <class... Stepped>
void define_scaler(nb::module_& m) {
  using S = const Held<GradScaler>&;
  auto scaler = stateful_class<GradScaler>(m, "GradScaler")
                    .def("scale", held(&GradScaler::scale), unlocked)
                    .def("update", held(&GradScaler::update), unlocked)
                    .def("get_scale", held(&GradScaler::get_scale));
  (scaler.def(
       "unscale", [](S self, const Held<Stepped>& x) { self->unscale_(*x); }, unlocked),
   ...);
  (scaler.def(
       "step", [](S self, const Held<Stepped>& x) { return self->step(*x); }, unlocked),
   ...);
  m.def("new_scaler", [](const GradScalerOptions& options) {
    return Held<GradScaler>(std::make_shared<GradScaler>(options));
  });
}

void define_daso(nb::module_& m) {
  using D = const Held<DASO>&;
  stateful_class<DASO>(m, "DASO")
      .def("step", held(&DASO::step), unlocked)
      .def("zero_grad", held(&DASO::zero_grad), unlocked)
      .def("set_last_batch", held(&DASO::set_last_batch))
      .def("last_batch", held(&DASO::last_batch))
      .def("current_batch", held(&DASO::current_batch))
      .def(
          "end_epoch",
          [](D daso, double loss, bool averaged) { daso->epoch_loss_logic(loss, averaged); },
          unlocked)
      .def("epoch", [](D daso) { return daso->schedule().epoch(); })
      .def("global_skip", held(&DASO::global_skip))
      .def("local_skip", held(&DASO::local_skip))
      .def("batches_to_wait", held(&DASO::batches_to_wait))
      .def("add_scaler",
           [](D daso, const Held<GradScaler>& scaler) { daso->add_scaler(*daso.keep(&scaler)); })
      .def("reset", held(&DASO::reset), unlocked)
      .def("request_stop", held(&DASO::request_stop))
      .def("should_stop", held(&DASO::should_stop))
      .def("comm", held(&DASO::comm))
      .def("node_comm", held(&DASO::node_comm));
  m.def(
      "new_daso",
      [](O local, DASOOptions options, const HeldSchedule* scheduler) {
        options.scheduler = scheduler != nullptr ? &**scheduler : nullptr;
        Held<DASO> daso(std::make_shared<DASO>(*local, options), local);
        daso.keep(scheduler);
        return daso;
      },
      nb::arg(), nb::arg(), nb::arg().none(), unlocked);
}

HEARTH_BINDINGS(optimizers, "training", m) {
  define_local_optimizers(m);
  define_scaler<Optimizer, DataParallelOptimizer, DASO>(m);
  define_daso(m);
  nb::class_<Held<DataParallelOptimizer>>(m, "DataParallelOptimizer")
      .def("step", held(&DataParallelOptimizer::step), unlocked)
      .def("zero_grad", held(&DataParallelOptimizer::zero_grad), unlocked);
  m.def("new_data_parallel_optimizer", [](O local) {
    return Held<DataParallelOptimizer>(std::make_shared<DataParallelOptimizer>(*local), local);
  });
}

}  // namespace
}  // namespace hearth::python
