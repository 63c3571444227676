#pragma once

#include <hearth/nn/module.hpp>
#include <hearth/optim/data_parallel_optimizer.hpp>

namespace hearth::detail {
class GradientReducer;
class RankWeight;
}  // namespace hearth::detail

namespace hearth::optim {
class DASO;
}

namespace hearth::nn {

struct DataParallelOptions {
  /// Reduce after the backward pass rather than during it. The weights come out the same.
  bool blocking_parameter_updates = false;
  /// Weigh each rank by its batch size. Without it, ranks count equally, as in PyTorch.
  bool weight_by_batch_size = true;
  /// A bucket is sent once it holds this much.
  Index bucket_bytes = Index{4} << 20;
  /// What gradients travel as, where not as their own dtype: float16 or bfloat16 halve the bytes.
  /// See `Communicator::weighted_sum`.
  std::optional<DType> communication_dtype = std::nullopt;
};

/// Trains one model on all ranks. When `backward` returns, every rank holds the same gradients:
/// those of one process with all ranks' samples, for a loss that is a mean over its batch. If it
/// throws, the gradients are unspecified.
///
/// Construction is collective, and gives all ranks the parameters and buffers of rank 0. The module
/// must outlive the wrapper. It is the child "module", and is an ordinary module again afterwards.
class DataParallel : public Module {
 public:
  using Optimizers = std::vector<std::reference_wrapper<optim::DataParallelOptimizer>>;

  DataParallel(Module& module, const Communicator& comm, optim::DataParallelOptimizer& optimizer,
               const DataParallelOptions& options = {});
  /// With more than one optimizer, non-blocking mode warns and falls back to blocking.
  DataParallel(Module& module, const Communicator& comm, const Optimizers& optimizers,
               const DataParallelOptions& options = {});
  /// A TypeError: a DASO needs DataParallelMultiGPU.
  DataParallel(Module& module, const Communicator& comm, optim::DASO& optimizer,
               const DataParallelOptions& options = {});
  ~DataParallel() override;

  Tensor forward(const Tensor& x) override;
  Tensors forward_many(const Tensors& inputs) override;

  Module& module() const { return module_; }
  const Communicator& comm() const { return comm_; }
  bool blocking_parameter_updates() const { return blocking_; }

  /// What this rank's next backward pass counts for, where that is not the leading extent of the
  /// model's first input: its number of tokens, say, or of labels that are not ignored.
  void set_batch_weight(double weight);

  class [[nodiscard]] NoSync {
   public:
    ~NoSync();
    NoSync(const NoSync&) = delete;
    NoSync& operator=(const NoSync&) = delete;

   private:
    friend class DataParallel;
    explicit NoSync(std::shared_ptr<detail::GradientReducer> reducer);

    std::shared_ptr<detail::GradientReducer> reducer_;
    bool synced_before_;
  };

  /// While the result lives, backward passes add up locally and only their batch weights travel.
  /// The next pass outside it, clipping or the optimizer's step reduces the sum.
  NoSync no_sync() { return NoSync(reducer_); }

 private:
  friend class DataParallelMultiGPU;

  /// Gradients are averaged among the ranks of `averaging`, which is a part of `comm`.
  DataParallel(Module& module, const Communicator& comm, const Communicator& averaging,
               const DataParallelOptions& options);

  Module& module_;
  Communicator comm_;
  bool blocking_;
  Tensors wrapped_parameters_;
  std::shared_ptr<detail::GradientReducer> reducer_;
  std::shared_ptr<detail::RankWeight> rank_weight_;
  HookHandle batch_hook_;
};

/// Trains one model on all ranks of a DASO, on CPUs or GPUs. It averages gradients within each
/// node, in the steps in which the DASO asks for that; all else is as in DataParallel.
class DataParallelMultiGPU : public DataParallel {
 public:
  DataParallelMultiGPU(Module& module, optim::DASO& optimizer,
                       const DataParallelOptions& options = {});
};

}  // namespace hearth::nn
