#pragma once

#include <functional>
#include <hearth/core/device.hpp>
#include <hearth/core/dtype.hpp>
#include <hearth/core/error.hpp>
#include <hearth/core/hook.hpp>
#include <hearth/core/indexing.hpp>
#include <hearth/core/scalar.hpp>
#include <hearth/core/shape.hpp>
#include <memory>
#include <optional>
#include <vector>

namespace hearth {

namespace detail {
struct TensorImpl;
struct TensorAccess;
}  // namespace detail

struct TensorOptions {
  std::optional<DType> dtype = std::nullopt;    ///< By default that of the values, or float32.
  std::optional<Device> device = std::nullopt;  ///< By default `get_device()`.
};

/// An array on one rank. A Tensor is a handle: copies of it are the same tensor, and `const` does
/// not protect the elements. Views share memory with their source and keep it alive.
class Tensor {
 public:
  /// No tensor at all, as an absent gradient is. Using it is a ValueError.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// Assigning to a variable rebinds it; assigning to a view, as in `x[0] = y`, writes elements.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  // NOLINTBEGIN(misc-unconventional-assign-operator)
  void operator=(const Tensor& values) && { copy_(values); }
  void operator=(const Scalar& value) && { fill_(value); }
  // NOLINTEND(misc-unconventional-assign-operator)

  static Tensor empty(const Shape& shape, const TensorOptions& options = {});
  static Tensor zeros(const Shape& shape, const TensorOptions& options = {});
  static Tensor ones(const Shape& shape, const TensorOptions& options = {});
  static Tensor full(const Shape& shape, const Scalar& value, const TensorOptions& options = {});
  /// 0, 1, ... count - 1, as int64 by default.
  static Tensor arange(Index count, const TensorOptions& options = {});

  /// Copies values in row order. Without a shape the result has one axis.
  template <Element T>
  static Tensor from_vector(const std::vector<T>& values,
                            const std::optional<Shape>& shape = std::nullopt,
                            const TensorOptions& options = {}) {
    const Tensor host = empty({static_cast<Index>(values.size())}, {dtype_of<T>, cpu});
    T* next = host.data<T>();
    for (const T value : values) *next++ = value;
    return host.reshape(shape.value_or(host.shape()))
        .astype(options.dtype.value_or(dtype_of<T>))
        .to(sanitize_device(options.device));
  }

  /// Wraps memory without a copy. `strides` count elements; empty means row order. The tensor
  /// keeps `owner` alive, and without one the caller must keep the memory alive.
  static Tensor from_memory(void* data, const Shape& shape, DType dtype, Device device = cpu,
                            const Shape& strides = {}, std::shared_ptr<void> owner = nullptr);

  bool defined() const { return impl_ != nullptr; }
  /// Whether both are handles of one tensor.
  bool is(const Tensor& other) const { return impl_ == other.impl_; }
  const Shape& shape() const;
  /// The extent of one axis; negative axes count from the end.
  Index shape(int axis) const;
  const Shape& strides() const;
  int ndim() const { return shape().size(); }
  /// The number of elements.
  Index size() const;
  Index nbytes() const { return size() * itemsize(dtype()); }
  DType dtype() const;
  Device device() const;
  /// Whether the elements lie in row order without gaps.
  bool is_contiguous() const;

  /// The first element, in the memory of `device()`.
  void* raw_data() const;
  /// The same, as the type that matches `dtype()`.
  template <Element T>
  T* data() const {
    return static_cast<T*>(checked_data(dtype_of<T>));
  }

  /// The only element, converted. Waits for the device.
  template <Element T>
  T item() const {
    return item().to<T>();
  }
  Scalar item() const;
  explicit operator bool() const { return item<bool>(); }

  /// All elements in row order, converted.
  template <Element T>
  std::vector<T> tolist() const {
    const Tensor host = detach().astype(dtype_of<T>).to(cpu).contiguous();
    return std::vector<T>(host.data<T>(), host.data<T>() + host.size());
  }

  // Views.
  Tensor operator[](Index position) const { return index({position}); }
  Tensor operator[](const Slice& slice) const { return index({slice}); }
  Tensor operator[](std::initializer_list<Indexer> key) const { return index(key); }
  Tensor index(const Indexers& key) const;
  /// `length` entries of `axis`, from `start`.
  Tensor narrow(int axis, Index start, Index length) const;
  Tensor permute(const Shape& axes) const;
  Tensor transpose(int axis0, int axis1) const;
  Tensor broadcast_to(const Shape& shape) const;
  /// A view where the strides allow, otherwise a copy. One extent may be -1.
  Tensor reshape(const Shape& shape) const;
  /// Merges the axes from `first` to `last`, as `reshape` would.
  Tensor flatten(int first = 0, int last = -1) const;

  // These return the tensor itself when there is nothing to change.
  Tensor contiguous() const;
  Tensor astype(DType dtype) const;
  Tensor to(Device device) const;

  /// A copy in row order.
  Tensor clone() const;

  // In place. The source broadcasts, and may overlap the target. `copy_` also converts the dtype
  // and crosses devices.
  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(const Scalar& value) const;
  const Tensor& zero_() const { return fill_(0); }

  // Autograd.
  bool requires_grad() const;
  /// Makes a floating tensor a leaf that collects a gradient, or freezes it.
  const Tensor& requires_grad_(bool required = true) const;
  /// Whether no recorded operation produced it.
  bool is_leaf() const;
  /// A leaf's gradient: undefined until a backward pass reaches it.
  Tensor grad() const;
  /// Replaces the gradient, or clears it with `Tensor()`.
  void set_grad(const Tensor& gradient) const;
  /// A view that autograd does not follow.
  Tensor detach() const;
  /// Adds to the gradient of every leaf behind this tensor. `gradient` may be left out when there
  /// is one element. The graph's saved tensors are freed unless `retain_graph`.
  void backward(const Tensor& gradient = {}, bool retain_graph = false) const;
  /// Calls `hook` in each backward pass, once this leaf's gradient is complete.
  HookHandle register_post_accumulate_grad_hook(std::function<void(const Tensor&)> hook) const;
  /// Gives this tensor the memory, shape, dtype and device of `source`. It keeps its identity and
  /// hooks, so modules and optimizers that hold it follow.
  void set_data(const Tensor& source) const;

 private:
  friend struct detail::TensorAccess;
  void* checked_data(DType expected) const;

  std::shared_ptr<detail::TensorImpl> impl_;
};

/// Prints as NumPy does, with the middle of a large tensor left out.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& out, const Tensor& x);

}  // namespace hearth
