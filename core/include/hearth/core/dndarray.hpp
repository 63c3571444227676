#pragma once

#include <hearth/core/communicator.hpp>
#include <hearth/core/elementwise.hpp>
#include <hearth/core/partition.hpp>

namespace hearth {

class DNDarray;

namespace detail {
struct ArrayAccess;
struct IndexOrigin;

/// If `x` is what a mask or index arrays selected, writes its values back to their places.
void store_selection(const DNDarray& x);
}  // namespace detail

/// One entry of `x[{mask, 0, Slice{1}, indices}]`. An array is bool or holds integers.
using ArrayIndexer = std::variant<Indexer, DNDarray>;
using ArrayIndexers = std::vector<ArrayIndexer>;

/// The whole array, on every rank. Collective if `x` is split, and otherwise its own shard.
Tensor gather(const DNDarray& x);

/// An array spread over the ranks of a communicator: a local Tensor and a Partition. Copies share
/// their elements. Every rank makes the same calls, with the same arguments.
class DNDarray {
 public:
  /// Undefined. Like any array, it needs a live Environment.
  DNDarray() = default;
  /// Wraps this rank's shard, which must have the partition's local shape. Not collective.
  DNDarray(Tensor local, Partition partition, Communicator comm);
  DNDarray(const DNDarray&) = default;
  DNDarray(DNDarray&&) noexcept = default;
  ~DNDarray() = default;

  /// Assigning to a variable rebinds it; assigning to `x[key]` writes elements.
  DNDarray& operator=(const DNDarray&) & = default;
  DNDarray& operator=(DNDarray&&) & noexcept = default;
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const DNDarray& values) && { detail::store_selection(copy_(values)); }
  void operator=(const Scalar& value) && { detail::store_selection(fill_(value)); }
  // NOLINTEND(misc-unconventional-assign-operator)

  bool defined() const { return local_.defined(); }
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
  DNDarray operator[](Index position) const { return index(Indexers{position}); }
  DNDarray operator[](const Slice& slice) const { return index(Indexers{slice}); }
  DNDarray index(const Indexers& key) const;

  /// A key that holds a mask or index arrays gives a copy, as in NumPy, and is collective if any
  /// array is split. `x[key] = y` and `x[key] += y` write to this array; no other write does.
  DNDarray operator[](const DNDarray& key) const;
  DNDarray operator[](std::initializer_list<ArrayIndexer> key) const;
  DNDarray index(std::initializer_list<ArrayIndexer> key) const;
  DNDarray index(const ArrayIndexers& key) const;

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

  // Autograd, as for a Tensor. A gradient is cut as its array is, so that of a replicated array is
  // complete on every rank.
  bool requires_grad() const { return local_.requires_grad(); }
  const DNDarray& requires_grad_(bool required = true) const;
  /// Undefined until a backward pass reaches this array.
  DNDarray grad() const;
  void zero_grad() const { local_.set_grad({}); }
  DNDarray detach() const;
  /// `gradient` may be cut in any way. Collective if any array behind this one is split.
  void backward(const DNDarray& gradient = {}, bool retain_graph = false) const;

 private:
  friend struct detail::ArrayAccess;

  Tensor local_;
  Partition partition_;
  Communicator comm_;
  std::shared_ptr<const detail::IndexOrigin> origin_;  // Set where indexing had to copy.
};

// `x[mask] += y` and its like. Any other temporary is updated as a variable would be.
#define HEARTH_UPDATE_SELECTION(op)                        \
  template <class B>                                       \
    requires detail::Operands<DNDarray, B>                 \
  const DNDarray& operator op(DNDarray&& target, B&& b) {  \
    detail::store_selection(target op std::forward<B>(b)); \
    return target;                                         \
  }
HEARTH_UPDATE_SELECTION(+=)
HEARTH_UPDATE_SELECTION(-=)
HEARTH_UPDATE_SELECTION(*=)
HEARTH_UPDATE_SELECTION(/=)
HEARTH_UPDATE_SELECTION(%=)
HEARTH_UPDATE_SELECTION(&=)
HEARTH_UPDATE_SELECTION(|=)
HEARTH_UPDATE_SELECTION(^=)
HEARTH_UPDATE_SELECTION(<<=)
HEARTH_UPDATE_SELECTION(>>=)
#undef HEARTH_UPDATE_SELECTION

/// Prints as NumPy does, and gives the same text on every rank. Collective if split: to print once,
/// call `to_string` on all ranks and write the text on one. Only what is shown is gathered.
std::string to_string(const DNDarray& x);
std::ostream& operator<<(std::ostream& out, const DNDarray& x);

}  // namespace hearth
