#pragma once

#include <hearth/optim/hybrid_device_optimizer.hpp>

#include "backend/backend.hpp"
#include "fused/group_plan.hpp"

namespace hearth::detail {

/// Updates parameters of one GPU on the host, as a pipeline of stages: while the host updates one,
/// the gradients of later ones come down and the weights of earlier ones go up.
class Offloader {
 public:
  struct Job {
    const GroupPlan& plan;
    const ParameterUpdate& update;
  };

  Offloader(Device gpu, const optim::HybridDeviceOptimizerOptions& options);
  ~Offloader();

  /// Queues the downloads, behind the GPU's work so far. The jobs must last until `finish`.
  void start(const std::vector<Job>& jobs);
  /// Updates each stage as it arrives, and makes the GPU's later work wait for the uploads.
  void finish();

 private:
  /// A parameter's twin on the host.
  struct Mirror {
    Tensor weight;
    Tensor gradient;
    TensorStamp stamp;  ///< Of the parameter when both were last equal.
  };

  /// One parameter on its way. The GPU's tensors have no gaps, and are laid out like the mirror's.
  struct Transit {
    Job job;
    Mirror& mirror;
    Tensor gpu_weight;
    Tensor gpu_gradient;
    ParameterUpdate on_host;
    FusedUpdate::Operands operands = {};
  };

  struct Piece {
    std::size_t transit;
    Index begin, size;
  };

  struct Stage {
    std::vector<Piece> pieces = {};
    Index size = 0;
    std::unique_ptr<Event> downloaded = nullptr;
  };

  Transit open_transit(const Job& job);
  void add_to_stages(std::size_t number);
  void update_stage(const Stage& stage);
  void upload_stage(const Stage& stage);
  Stream& lane(const std::unique_ptr<Stream>& own) const;

  Device gpu_;
  optim::HybridDeviceOptimizerOptions options_;
  std::unique_ptr<Stream> downloads_;
  std::unique_ptr<Stream> uploads_;
  std::map<const void*, Mirror> mirrors_;  // By the parameter's identity.
  std::vector<Transit> transits_;
  std::vector<Stage> stages_;
};

}  // namespace hearth::detail
