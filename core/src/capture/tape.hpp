#pragma once

#include <hearth/core/capture.hpp>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "backend/recorder.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

/// One call of a step, as graphs of kernels with the host's work between them.
class Tape {
 public:
  /// Records `step`, and runs it as well.
  Tape(const Capturer::Step& step, const Capturer::Tensors& inputs, Device device);

  /// Whether all that the kernels read is still what it was, apart from its values.
  bool is_current() const;
  void replay(const Capturer::Tensors& inputs);
  Capturer::Tensors copy_of_outputs() const;

  /// The one that this thread is recording, if any.
  static Tape* open();
  static void outdate_all();

  // While it is open. See recording.hpp.
  void interrupt(const std::function<void()>& work);
  void repeat(std::function<void()> change);
  void run_ahead(const std::function<void()>& work);
  void note_use(const TensorImpl& x);
  void note_gradient_read(const Tensor& leaf);
  void note_gradient_written(const Tensor& leaf);
  Tensor drift_of(int stream, const std::function<Index()>& position);

 private:
  /// Its parts run in this order.
  struct Stretch {
    std::vector<std::function<void()>> changes;
    std::unique_ptr<KernelGraph> graph;
    std::function<void()> interruption;
    std::map<int, Tensor> drifts;
  };

  /// Memory that the kernels use, and the step did not allocate.
  struct Outside {
    std::weak_ptr<Storage> storage;
    bool is_written;
  };

  void set_open(bool is_open);
  void start_stretch();
  void finish_stretch();
  /// The kernels of an abandoned stretch never ran.
  void drop_unwritten_gradients();
  void release_outside();

  Device device_;
  Recorder& recorder_;
  CachingAllocator::Pool pool_;
  Capturer::Tensors inputs_, outputs_;
  std::vector<Stretch> stretches_;
  std::vector<Outside> outside_;
  std::vector<std::pair<Tensor, Tensor>> first_gradients_;
  std::optional<std::uint64_t> seed_;  ///< If it draws random numbers.
  std::uint64_t era_ = 0;

  // While it is open.
  std::unordered_map<std::shared_ptr<Storage>, std::uint64_t> first_versions_;
  std::unordered_set<const TensorImpl*> known_leaves_;
  std::vector<Tensor> leaves_of_open_stretch_;
};

}  // namespace hearth::detail
