#include <algorithm>
#include <hearth/core/activation_checkpoint.hpp>
#include <hearth/nn/data_parallel.hpp>
#include <hearth/optim/daso.hpp>

#include "base/check.hpp"
#include "parallel/local_statistics.hpp"
#include "parallel/rank_weight.hpp"
#include "state/gradient_reducer.hpp"
#include "state/replicas.hpp"

namespace hearth::nn {
namespace {

using detail::fail;

void check_options(const DataParallelOptions& options) {
  if (options.bucket_bytes < 1) {
    fail<ValueError>("DataParallel: bucket_bytes must be at least 1, not {}", options.bucket_bytes);
  }
  if (options.communication_dtype && !is_floating(*options.communication_dtype)) {
    fail<TypeError>("DataParallel: communication_dtype must be a real floating dtype, not {}",
                    *options.communication_dtype);
  }
}

/// Gives all ranks the parameters and buffers of rank 0. Collective.
void replicate(const Module& module, const Communicator& comm, const DataParallelOptions& options) {
  comm.fail_together([&] { check_options(options); });
  std::vector<NamedTensor> tensors = module.named_parameters();
  for (NamedTensor& buffer : module.named_buffers()) tensors.push_back(std::move(buffer));
  const std::string settings =
      fmt::format(", bucket_bytes {}, weight_by_batch_size {} and communication_dtype {}",
                  options.bucket_bytes, options.weight_by_batch_size,
                  options.communication_dtype ? to_string(*options.communication_dtype) : "unset");
  detail::replicate("DataParallel", tensors, settings, comm);
}

DataParallelOptions for_optimizers(DataParallelOptions options, std::size_t count) {
  if (count > 1 && !std::exchange(options.blocking_parameter_updates, true)) {
    warn("DataParallel: non-blocking updates take one optimizer, so these are blocking");
  }
  return options;
}

}  // namespace

DataParallel::DataParallel(Module& module, const Communicator& comm,
                           optim::DataParallelOptimizer& optimizer,
                           const DataParallelOptions& options)
    : DataParallel(module, comm, Optimizers{optimizer}, options) {}

DataParallel::DataParallel(Module& module, const Communicator& comm, const Optimizers& optimizers,
                           const DataParallelOptions& options)
    : DataParallel(module, comm, comm, for_optimizers(options, optimizers.size())) {
  for (optim::DataParallelOptimizer& optimizer : optimizers) optimizer.blocking_ = blocking_;
  reducer_->follow_first_rank(detail::local_statistics(module));
}

DataParallel::DataParallel(Module& module, const Communicator& /*comm*/, optim::DASO& /*optimizer*/,
                           const DataParallelOptions& /*options*/)
    : module_(module), blocking_(false) {
  fail<TypeError>("DataParallel: a DASO needs nn::DataParallelMultiGPU(model, daso)");
}

DataParallel::DataParallel(Module& module, const Communicator& comm, const Communicator& averaging,
                           const DataParallelOptions& options)
    : module_(module),
      comm_(comm),
      blocking_(options.blocking_parameter_updates),
      wrapped_parameters_(module.parameters()),
      rank_weight_(detail::RankWeight::shared_with(module)) {
  replicate(module, comm, options);
  register_module("module", std::shared_ptr<Module>(&module, [](Module* /*not_owned*/) {}));
  reducer_ = std::make_shared<detail::GradientReducer>(
      wrapped_parameters_, averaging,
      detail::GradientReducer::Options{!blocking_, options.bucket_bytes,
                                       options.communication_dtype});
  reducer_->observe(true);
  // On the module, so that calling it directly is right too.
  batch_hook_ = module.register_forward_pre_hook(
      [this, weighted = options.weight_by_batch_size](Module& /*module*/, const Tensors& inputs) {
        if (!is_grad_enabled() || is_recomputing()) return;
        const bool has_batch = weighted && !inputs.empty() && inputs[0].ndim() > 0;
        reducer_->observe(false);
        const double weight = has_batch ? static_cast<double>(inputs[0].shape(0)) : 1;
        reducer_->start_batch(weight);
        rank_weight_->start_batch(weight);
      });
}

DataParallel::~DataParallel() = default;

Tensor DataParallel::forward(const Tensor& x) { return (*this)(x); }

Module::Tensors DataParallel::forward_many(const Tensors& inputs) {
  if (is_grad_enabled()) {
    const Tensors current = module_.parameters();
    if (!std::equal(current.begin(), current.end(), wrapped_parameters_.begin(),
                    wrapped_parameters_.end(),
                    [](const Tensor& a, const Tensor& b) { return a.is(b); })) {
      fail<ValueError>("DataParallel: the module gained or replaced a parameter; wrap it again");
    }
  }
  Tensors outputs = module_.call(inputs);
  // Afterwards, so that of two wrappers, one around the other, the outer is in charge.
  if (is_grad_enabled()) reducer_->observe(true);
  return outputs;
}

void DataParallel::set_batch_weight(double weight) {
  reducer_->override_weight(weight);
  rank_weight_->override_weight(weight);
}

DataParallel::NoSync::NoSync(std::shared_ptr<detail::GradientReducer> reducer)
    : reducer_(std::move(reducer)), synced_before_(reducer_->syncs()) {
  reducer_->set_sync(false);
}

DataParallel::NoSync::~NoSync() { reducer_->set_sync(synced_before_); }

DataParallelMultiGPU::DataParallelMultiGPU(Module& module, optim::DASO& optimizer,
                                           const DataParallelOptions& options)
    : DataParallel(module, optimizer.comm(), optimizer.node_comm(), options) {
  optimizer.attach(reducer_, module.named_parameters(),
                   [&module] { return module.named_buffers(); });
}

}  // namespace hearth::nn
