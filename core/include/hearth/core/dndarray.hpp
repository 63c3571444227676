#pragma once

#include <hearth/core/communicator.hpp>
#include <hearth/core/elementwise.hpp>
#include <hearth/core/partition.hpp>

namespace hearth {

/// An array spread over the ranks of a communicator: a local Tensor and a Partition. Copies share
/// their elements. Every rank makes the same calls, with the same arguments.
class DNDarray {
 public:
  DNDarray() = default;
  /// Wraps this rank's shard, which must have the partition's local shape. Not collective.
  DNDarray(Tensor local, Partition partition, Communicator comm);

  /// This rank's shard. `local` is the same.
  const Tensor& larray() const { return local_; }
  const Tensor& local() const { return local_; }
  const Partition& partition() const { return partition_; }
  const Communicator& comm() const { return comm_; }

  const Shape& shape() const { return partition_.shape(); }
  Index shape(int axis) const;
  const Shape& gshape() const { return shape(); }
  const Shape& lshape() const { return local_.shape(); }
  std::optional<int> split() const { return partition_.split(); }
  int ndim() const { return shape().size(); }
  Index size() const;
  DType dtype() const { return local_.dtype(); }
  Device device() const { return local_.device(); }

  DNDarray astype(DType dtype) const;
  DNDarray to(Device device) const;

  /// The only element, on every rank. Collective if split.
  template <Element T>
  T item() const {
    return item().to<T>();
  }
  Scalar item() const;

 private:
  Tensor local_;
  Partition partition_;
  Communicator comm_;
};

}  // namespace hearth
