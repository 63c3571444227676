#pragma once

#include <hearth/optim/optimizer.hpp>
#include <map>

#include "daso/averaging.hpp"

namespace hearth::detail {

/// The model that a DASO keeps in step. Its floating buffers have anchors, and so have its
/// parameters once they are trainable or differ by rank. Only tensors with anchors travel.
class AnchoredModel {
 public:
  using BufferSource = std::function<std::vector<NamedTensor>()>;

  /// The ranks hold the same values. Buffers are asked for at each use, as modules may replace
  /// them.
  AnchoredModel(std::vector<NamedTensor> parameters, BufferSource buffers);

  /// The parameters, then the buffers.
  std::vector<NamedTensor> tensors() const;
  std::size_t parameter_count() const { return parameters_.size(); }
  bool has_parameter(const Tensor& x) const;

  /// What is written to them reaches 16-bit parameters through `round_into_parameters`.
  std::vector<Anchored> anchored(const optim::Optimizer& optimizer);

  /// Takes the present values for the anchors. The ranks hold the same.
  void reset_anchors();
  /// Returns the new anchors, which the caller has to make equal on all ranks.
  std::vector<Tensor> anchor_thawed_parameters();
  /// For frozen ones that the program itself updates, such as a moving average. Collective.
  void anchor_differing_parameters(const Communicator& comm);
  /// Gives all ranks rank 0's buffers of dtypes that have no mean. Collective.
  void broadcast_unanchored_buffers(const Communicator& comm) const;

  StateDict anchors() const;
  /// Refuses values or anchors that do not fit.
  void check_state(const StateDict& values, const StateDict& anchors) const;
  void load_state(const StateDict& values, const StateDict& anchors);

 private:
  const Tensor& set_anchor(const std::string& name, const Tensor& values);

  std::vector<NamedTensor> parameters_;
  BufferSource buffers_;
  std::map<std::string, Tensor> anchors_;
};

}  // namespace hearth::detail
