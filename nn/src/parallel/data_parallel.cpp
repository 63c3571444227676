#include <algorithm>
#include <cmath>
#include <hearth/nn/data_parallel.hpp>

#include "base/check.hpp"
#include "state/gradient_reducer.hpp"

namespace hearth::nn {
namespace {

using detail::fail;

/// One line for each tensor, with all that the ranks must agree on.
std::string describe(const std::vector<NamedTensor>& tensors, const DataParallelOptions& options) {
  std::string text;
  for (const auto& [name, x] : tensors) {
    text += fmt::format("\"{}\" of shape {}, {}, on a {}{}\n", name, x.shape(), x.dtype(),
                        x.device().is_cpu() ? "CPU" : "GPU", x.requires_grad() ? "" : ", frozen");
  }
  return text + fmt::format("no more tensors, bucket_bytes {} and weight_by_batch_size {}\n",
                            options.bucket_bytes, options.weight_by_batch_size);
}

void check_same_everywhere(const std::string& own, const Communicator& comm) {
  const std::string first = comm.broadcast(own);
  comm.fail_together([&] {
    if (own == first) return;
    const auto differs = std::mismatch(own.begin(), own.end(), first.begin(), first.end()).first;
    const std::size_t start = std::string(own.begin(), differs).rfind('\n') + 1;
    const auto line = [&](const std::string& text) {
      return text.substr(start, text.find('\n', start) - start);
    };
    fail<ValueError>("DataParallel: the ranks' models differ: this one has {}, where rank 0 has {}",
                     line(own), line(first));
  });
}

}  // namespace

DataParallel::DataParallel(Module& module, const Communicator& comm,
                           optim::DataParallelOptimizer& optimizer,
                           const DataParallelOptions& options)
    : DataParallel(module, comm, Optimizers{optimizer}, options) {}

DataParallel::DataParallel(Module& module, const Communicator& comm, const Optimizers& optimizers,
                           const DataParallelOptions& options)
    : module_(module),
      comm_(comm),
      blocking_(options.blocking_parameter_updates || optimizers.size() > 1),
      wrapped_parameters_(module.parameters()) {
  if (options.bucket_bytes < 1) {
    fail<ValueError>("DataParallel: bucket_bytes must be at least 1, not {}", options.bucket_bytes);
  }
  if (blocking_ && !options.blocking_parameter_updates) {
    warn("DataParallel: non-blocking updates take one optimizer, so these are blocking");
  }
  std::vector<NamedTensor> tensors = module.named_parameters();
  for (NamedTensor& buffer : module.named_buffers()) tensors.push_back(std::move(buffer));
  check_same_everywhere(describe(tensors, options), comm);
  for (const auto& [name, x] : tensors) comm.broadcast(x.detach());

  register_module("module", std::shared_ptr<Module>(&module, [](Module* /*not_owned*/) {}));
  reducer_ = std::make_shared<detail::GradientReducer>(
      wrapped_parameters_, comm,
      detail::GradientReducer::Options{!blocking_, options.bucket_bytes});
  reducer_->observe(true);
  for (optim::DataParallelOptimizer& optimizer : optimizers) optimizer.blocking_ = blocking_;
  // On the module, so that calling it directly is right too.
  batch_hook_ = module.register_forward_pre_hook(
      [this, weighted = options.weight_by_batch_size](Module& /*module*/, const Tensors& inputs) {
        if (!is_grad_enabled()) return;
        const bool has_batch = weighted && !inputs.empty() && inputs[0].ndim() > 0;
        reducer_->observe(false);
        reducer_->start_batch(has_batch ? static_cast<double>(inputs[0].shape(0)) : 1);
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
  if (!std::isfinite(weight) || weight < 0) {
    fail<ValueError>("set_batch_weight: the weight must be finite and at least 0, not {}", weight);
  }
  reducer_->override_weight(weight);
}

DataParallel::NoSync::NoSync(std::shared_ptr<detail::GradientReducer> reducer)
    : reducer_(std::move(reducer)), synced_before_(reducer_->syncs()) {
  reducer_->set_sync(false);
}

DataParallel::NoSync::~NoSync() { reducer_->set_sync(synced_before_); }

}  // namespace hearth::nn
