// Keys that hold masks or index arrays. The rest of the key gives a view, and the arrays select
// from neighbouring axes of that.

#include <hearth/core/selection.hpp>

#include "array/access.hpp"
#include "array/capacity.hpp"
#include "array/index_origin.hpp"
#include "array/layout.hpp"
#include "array/selection.hpp"
#include "autograd/node.hpp"
#include "base/check.hpp"
#include "tensor/map.hpp"

namespace hearth {
namespace detail {
namespace {

bool is_mask(const DNDarray& array) { return array.dtype() == bool_; }

/// The axes of the indexed array that an entry uses up, with none for an ellipsis.
int axes_named(const ArrayIndexer& entry) {
  if (const auto* array = std::get_if<DNDarray>(&entry)) return is_mask(*array) ? array->ndim() : 1;
  const auto& basic = std::get<Indexer>(entry);
  return std::holds_alternative<Index>(basic) || std::holds_alternative<Slice>(basic) ? 1 : 0;
}

/// A key, taken apart.
struct Parts {
  struct Array {
    DNDarray values;
    int source_axis, view_axis;
  };

  Parts(const ArrayIndexers& key, int ndim) {
    int unnamed = ndim;
    for (const ArrayIndexer& entry : key) unnamed -= axes_named(entry);
    int source_axis = 0;
    int view_axis = 0;
    bool in_group = false;
    for (const ArrayIndexer& entry : key) {
      const auto* plain = std::get_if<Indexer>(&entry);
      // Beside an array, NumPy counts an integer as one.
      const bool selects = plain == nullptr || std::holds_alternative<Index>(*plain);
      if (selects && !in_group) ++groups;
      in_group = selects;
      if (plain == nullptr) {
        view_axis += add_array(std::get<DNDarray>(entry), source_axis, view_axis);
      } else if (std::holds_alternative<Ellipsis>(*plain)) {
        source_axis += unnamed;
        view_axis += unnamed;
      } else if (!selects) {
        ++view_axis;
      }
      if (plain != nullptr) basic.push_back(*plain);
      source_axis += axes_named(entry);
    }
  }

  /// Returns how many axes of the view it selects from.
  int add_array(const DNDarray& array, int source_axis, int view_axis) {
    // A mask without axes keeps or drops a new one.
    const bool adds_axis = is_mask(array) && array.ndim() == 0;
    arrays.push_back({adds_axis ? array.reshape({1}) : array, source_axis, view_axis});
    const int count = axes_named(arrays.back().values);
    for (int i = 0; i < count; ++i) {
      basic.push_back(adds_axis ? Indexer(newaxis) : Indexer(Slice{}));
      view_axes.push_back(view_axis + i);
    }
    return count;
  }

  Indexers basic;  ///< The key with whole slices in place of the arrays.
  std::vector<Array> arrays;
  Shape view_axes;  ///< Those that the arrays select from.
  int groups = 0;   ///< Runs of neighbouring arrays and integers.
};

/// A checked key with at least one array, applied to `x`.
class Selection {
 public:
  Selection(const DNDarray& x, const Parts& key)
      : view_(x.index(key.basic)), axes_{static_cast<int>(key.view_axes[0]), key.view_axes.size()} {
    check_dense_capacity("index", view_);
    for (const Parts::Array& array : key.arrays) check(array);
    for (const Parts::Array& array : key.arrays) {
      if (is_mask(array.values) &&
          (key.arrays.size() > 1 || array.values.shape() != extents_under(array))) {
        for (DNDarray& indices : nonzero(array.values)) arrays_.push_back(std::move(indices));
      } else {
        arrays_.push_back(array.values);
      }
    }
    if (key.groups == 1) return;
    // Arrays that stand apart have no one place in the result, so theirs is the front.
    Shape order = key.view_axes;
    for (int axis = 0; axis < view_.ndim(); ++axis) {
      if (std::count(key.view_axes.begin(), key.view_axes.end(), axis) == 0) order.push_back(axis);
    }
    view_ = view_.permute(order);
    axes_.first = 0;
  }

  DNDarray read() const {
    return is_mask(arrays_[0]) ? take_masked(view_, axes_, arrays_[0])
                               : take_points("index", view_, axes_, arrays_);
  }

  void write(const DNDarray& values) const {
    // A shard of one entry does not show that its array is broadcast.
    const auto check_target = [&] { check_writable("assign", view_.local()); };
    view_.split() ? view_.comm().fail_together(check_target) : check_target();
    write_in_place("assign", view_, Write::updates, [&] {
      is_mask(arrays_[0]) ? put_masked(view_, axes_, arrays_[0], values)
                          : put_points("assign", view_, axes_, arrays_, values);
    });
  }

 private:
  Shape extents_under(const Parts::Array& mask) const {
    return AxisRun{mask.view_axis, mask.values.ndim()}.extents(view_.shape());
  }

  void check(const Parts::Array& array) const {
    check_same_ranks("index", view_.comm(), array.values.comm());
    check_dense_capacity("index", array.values);
    if (!is_mask(array.values)) {
      return check_indices("index", array.values, array.source_axis, view_.shape(array.view_axis));
    }
    const Shape extents = extents_under(array);
    // As in the standard, an extent of 0 fits any axis.
    if (!std::equal(extents.begin(), extents.end(), array.values.shape().begin(),
                    [](Index extent, Index own) { return own == extent || own == 0; })) {
      fail<IndexError>("index: a mask of shape {} does not match the extents {} from axis {}",
                       array.values.shape(), extents, array.source_axis);
    }
  }

  DNDarray view_;
  AxisRun axes_;
  std::vector<DNDarray> arrays_;  // One mask, or integer arrays.
};

/// Remembers an array without keeping its elements alive.
class WeakArray {
 public:
  explicit WeakArray(const DNDarray& x)
      : local_(TensorAccess::handle(x.local())),
        origin_(ArrayAccess::origin(x)),
        partition_(x.partition()),
        comm_(x.comm()) {}

  DNDarray lock() const {
    Tensor local = TensorAccess::wrap(local_.lock());
    if (!local.defined()) {
      fail<ValueError>(
          "assign: the indexed array or a part of its key no longer exists; write x[key] = y in "
          "one expression, or name the selection to change it alone");
    }
    return ArrayAccess::with_origin({std::move(local), partition_, comm_}, origin_.lock());
  }

 private:
  std::weak_ptr<TensorImpl> local_;
  std::weak_ptr<const IndexOrigin> origin_;
  Partition partition_;
  Communicator comm_;
};

}  // namespace

/// Weak, since it is needed only within `x[key] = y`, and a named result must not hold on to `x`.
struct SelectionTie {
  std::weak_ptr<TensorImpl> copy;  ///< Tells the result from views of it.
  WeakArray source;
  std::vector<std::variant<Indexer, WeakArray>> key;
};

void store_selection(const DNDarray& x) {
  const auto& origin = ArrayAccess::origin(x);
  if (origin == nullptr || origin->selection == nullptr) return;
  const SelectionTie& tie = *origin->selection;
  if (tie.copy.lock() != TensorAccess::handle(x.local())) return;
  const DNDarray source = tie.source.lock();
  if (needs_recording(source.local(), x.local())) {
    fail<ValueError>(
        "assign: autograd cannot follow a write through a mask or index array; use where, or "
        "NoGrad");
  }
  ArrayIndexers key;
  key.reserve(tie.key.size());
  for (const auto& entry : tie.key) {
    const auto* array = std::get_if<WeakArray>(&entry);
    key.push_back(array != nullptr ? ArrayIndexer(array->lock()) : std::get<Indexer>(entry));
  }
  Selection(source, Parts(key, source.ndim())).write(x);
}

}  // namespace detail

DNDarray DNDarray::index(const ArrayIndexers& key) const {
  const detail::Parts parts(key, ndim());
  if (parts.arrays.empty()) return index(parts.basic);
  DNDarray result = detail::Selection(*this, parts).read();

  detail::SelectionTie tie{
      detail::TensorAccess::handle(result.local_), detail::WeakArray(*this), {}};
  for (const ArrayIndexer& entry : key) {
    if (const auto* array = std::get_if<DNDarray>(&entry)) {
      tie.key.emplace_back(detail::WeakArray(*array));
    } else {
      tie.key.emplace_back(std::get<Indexer>(entry));
    }
  }
  result.origin_ = std::make_shared<detail::IndexOrigin>(
      detail::IndexOrigin{0, std::nullopt, std::make_shared<detail::SelectionTie>(std::move(tie))});
  return result;
}

DNDarray DNDarray::index(std::initializer_list<ArrayIndexer> key) const {
  return index(ArrayIndexers(key));
}

DNDarray DNDarray::operator[](std::initializer_list<ArrayIndexer> key) const { return index(key); }

DNDarray DNDarray::operator[](const DNDarray& key) const { return index({key}); }

}  // namespace hearth
