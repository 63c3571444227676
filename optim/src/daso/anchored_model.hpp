#pragma once

#include <hearth/core/state_dict.hpp>
#include <map>

namespace hearth::detail {

/// A tensor that is averaged between nodes.
struct Anchored {
  std::string name;
  Tensor live;
  /// The last mean over nodes, with the same bits on all ranks. In row order, of at least 32 bits,
  /// and on the same device as all other anchors.
  Tensor anchor;
  bool is_buffer;
};

/// The model that a DASO keeps in step. Its floating buffers have anchors, and so have its
/// parameters from their first trainable step on. The rest is the same on all ranks, or is made so.
class AnchoredModel {
 public:
  using BufferSource = std::function<std::vector<NamedTensor>()>;

  /// The ranks hold the same values. Buffers are asked for at each use, as modules may replace
  /// them.
  AnchoredModel(std::vector<NamedTensor> parameters, BufferSource buffers);

  /// The parameters, then the buffers.
  std::vector<NamedTensor> tensors() const;
  std::vector<Anchored> anchored();
  bool has_parameter(const Tensor& x) const;

  /// Takes the present values for the anchors. The ranks hold the same.
  void reset_anchors();
  void anchor_thawed_parameters();

  /// Makes the buffers of a node's ranks their mean, and the parameters too if asked. Collective.
  void average(const Communicator& node, bool with_parameters);
  /// Moves each tensor this share of the way to its anchor.
  void merge(double share);
  /// Gives all ranks rank 0's buffers of dtypes that have no mean. Collective.
  void broadcast_unanchored_buffers(const Communicator& comm) const;

  StateDict anchors() const;
  /// Refuses values or anchors that do not fit.
  void check_state(const StateDict& values, const StateDict& anchors) const;
  /// Collective.
  void load_state(const StateDict& values, const StateDict& anchors, const Communicator& comm);

 private:
  void set_anchor(const std::string& name, const Tensor& values);

  std::vector<NamedTensor> parameters_;
  BufferSource buffers_;
  std::map<std::string, Tensor> anchors_;
};

}  // namespace hearth::detail
