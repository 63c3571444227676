#pragma once

#include <hearth/core/communicator.hpp>
#include <hearth/core/elementwise.hpp>
#include <hearth/core/partition.hpp>

namespace hearth {

class DNDarray;

namespace detail {
struct ArrayAccess;
struct IndexOrigin;
}  // namespace detail

/// The whole array, on every rank. Collective if `x` is split, and otherwise its own shard.
Tensor gather(const DNDarray& x);

/// An array spread over the ranks of a communicator: a local Tensor and a Partition. Copies share
/// their elements. Every rank makes the same calls, with the same arguments.
class DNDarray {
 public:
  DNDarray() = default;
  /// Wraps this rank's shard, which must have the partition's local shape. Not collective.
  DNDarray(Tensor local, Partition partition, Communicator comm);
  DNDarray(const DNDarray&) = default;
  DNDarray(DNDarray&&) = default;
  ~DNDarray() = default;

  /// Assigning to a variable rebinds it; assigning to a view, as in `x[0] = y`, writes elements.
  DNDarray& operator=(const DNDarray&) & = default;
  DNDarray& operator=(DNDarray&&) & = default;
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const DNDarray& values) && { copy_(values); }
  void operator=(const Scalar& value) && { fill_(value); }
  // NOLINTEND(misc-unconventional-assign-operator)

  /// This rank's shard. `local` is the same.
  const Tensor& larray() const { return local_; }
  const Tensor& local() const { return local_; }
  const Partition& partition() const { return partition_; }
  const Communicator& comm() const { return comm_; }

  const Shape& shape() const { return partition_.shape(); }
  Index shape(int axis) const;
  const Shape& gshape() const { return shape(); }
  const Shape& lshape() const { return local_.shape(); }
  /// Every rank's local shape. Not collective.
  std::vector<Shape> lshape_map() const;
  std::optional<int> split() const { return partition_.split(); }
  bool is_balanced() const { return partition_.is_balanced(); }
  int ndim() const { return shape().size(); }
  Index size() const;
  DType dtype() const { return local_.dtype(); }
  Device device() const { return local_.device(); }

  // These keep the cut and are not collective. The first two alias if nothing is to change.
  DNDarray astype(DType dtype) const;
  DNDarray to(Device device) const;
  DNDarray copy() const;

  /// The only element, on every rank. Collective if split.
  template <Element T>
  T item() const {
    return item().to<T>();
  }
  Scalar item() const;
  explicit operator bool() const { return item<bool>(); }

  /// All elements in row order, converted; collective if split. With `keepsplit`, this rank's only.
  template <Element T>
  std::vector<T> tolist(bool keepsplit = false) const {
    return (keepsplit ? local_ : gather(*this)).template tolist<T>();
  }

  /// Indexing gives a view, split along the same data, and is not collective. The exceptions are an
  /// integer on the split axis (the result is replicated) and a negative step on it (the default
  /// cut): these copy, collectively. Writing in place to such a copy still reaches this array.
  DNDarray operator[](Index position) const { return index({position}); }
  DNDarray operator[](const Slice& slice) const { return index({slice}); }
  DNDarray operator[](std::initializer_list<Indexer> key) const { return index(key); }
  DNDarray index(const Indexers& key) const;

  // Views, whose split follows its axis. Not collective.
  DNDarray permute(const Shape& axes) const;
  DNDarray transpose(int axis0, int axis1) const;

  /// One extent may be -1. By default the split follows its axis if that stays whole or takes in
  /// the axes after it; the result is then a view where the strides allow. Otherwise it is a copy
  /// with the default cut along `new_split`, or the same axis number, or the last. Collective if
  /// split.
  DNDarray reshape(const Shape& shape, std::optional<int> new_split = std::nullopt) const;

  /// A copy with the default cut along `axis`, or replicated without one. Collective if split.
  DNDarray resplit(std::optional<int> axis = std::nullopt) const;
  /// A copy with the default cut along the same axis. Collective if split.
  DNDarray balance() const { return resplit(split()); }
  /// The same for this variable, with no copy if it is cut so already. Other handles and views keep
  /// the old elements.
  DNDarray& resplit_(std::optional<int> axis = std::nullopt);
  DNDarray& balance_() { return resplit_(split()); }

  // In place. The source broadcasts, is converted, may overlap the target and may be cut in any
  // way; the call is collective if it is cut differently.
  const DNDarray& copy_(const DNDarray& source) const;
  const DNDarray& fill_(const Scalar& value) const;

 private:
  friend struct detail::ArrayAccess;

  Tensor local_;
  Partition partition_;
  Communicator comm_;
  std::shared_ptr<const detail::IndexOrigin> origin_;  // Set where indexing had to copy.
};

/// Prints as NumPy does, and gives the same text on every rank. Collective if split: to print once,
/// call `to_string` on all ranks and write the text on one. Only what is shown is gathered.
std::string to_string(const DNDarray& x);
std::ostream& operator<<(std::ostream& out, const DNDarray& x);

}  // namespace hearth
