#pragma once

#include <atomic>
#include <hearth/core/tensor.hpp>

#include "backend/backend.hpp"

namespace hearth::detail {

struct AutogradMeta;
struct Loan;

/// Stands in for values that are elsewhere, as those of a sharded parameter are.
struct Absence {
  virtual ~Absence() = default;
  std::string explanation;  ///< For whoever reads or writes them.
};

struct StorageRecipe;

struct Storage {
  Buffer buffer;                ///< Empty when the memory is someone else's.
  std::shared_ptr<void> owner;  ///< Keeps someone else's memory alive.
  /// Counts writes in place, so that autograd notices changes to what it saved.
  std::atomic<std::uint64_t> version = 0;
  std::shared_ptr<const Absence> absence;  ///< If set, there is no memory.
  std::shared_ptr<const Loan> loan;        ///< If set, autograd must not hold on to the memory.
  std::weak_ptr<const StorageRecipe> recipe;
};

struct TensorImpl {
  std::shared_ptr<Storage> storage;
  std::byte* data = nullptr;
  Shape shape;
  Shape strides;
  DType dtype = float32;
  Device device;
  std::shared_ptr<AutogradMeta> autograd;
};

struct TensorAccess {
  static const std::shared_ptr<TensorImpl>& handle(const Tensor& x) { return x.impl_; }
  static Tensor wrap(std::shared_ptr<TensorImpl> impl) {
    Tensor x;
    x.impl_ = std::move(impl);
    return x;
  }
};

[[noreturn]] void fail_undefined();

inline TensorImpl& impl(const Tensor& x) {
  if (!x.defined()) fail_undefined();
  return *TensorAccess::handle(x);
}

/// How many captures and checkpoints are open, on all threads. Each hears of the memory that it
/// uses.
extern std::atomic<int> memory_watchers;
void note_use(const TensorImpl& x);
void note_write(const TensorImpl& x);

/// The first element. Absent values are a ValueError.
inline std::byte* elements_of(const TensorImpl& x) {
  if (x.storage->absence) throw ValueError(x.storage->absence->explanation);
  if (memory_watchers.load(std::memory_order_relaxed) > 0) note_use(x);
  return x.data;
}

inline Backend& backend_of(const Tensor& x) { return backend_for(impl(x).device); }

/// For whoever writes to a tensor's memory directly.
inline void mark_modified(const Tensor& x) {
  impl(x).storage->version.fetch_add(1, std::memory_order_relaxed);
  if (memory_watchers.load(std::memory_order_relaxed) > 0) note_write(impl(x));
}

Tensor make_tensor(std::shared_ptr<Storage> storage, void* data, const Shape& shape,
                   const Shape& strides, DType dtype, Device device);

/// Uninitialised, with strides that leave no gaps. `device` is numbered.
Tensor empty_strided(const Shape& shape, const Shape& strides, DType dtype, Device device);

/// Gapless strides with the axes in the same memory order as those of `x`.
Shape strides_like(const Tensor& x);

/// Uninitialised, with the shape, dtype and device of `x`, and its axes in the same memory order.
Tensor empty_like(const Tensor& x);

/// Uninitialised, with `extent` entries along `axis` and otherwise like `x`.
Tensor empty_along(const Tensor& x, int axis, Index extent, std::optional<DType> dtype = {});

/// An uninitialised host tensor that `device` copies to and from asynchronously.
Tensor empty_staging(const Shape& shape, DType dtype, Device device);

/// A view of the memory of `x`, `offset` elements on, that autograd does not follow.
Tensor strided_view(const Tensor& x, const Shape& shape, const Shape& strides, Index offset = 0);

/// The same kind of view, of the main diagonals of the matrices in the last two axes.
Tensor diagonal_of(const Tensor& x);

/// Whether the strides agree on every axis longer than 1.
bool has_strides(const Tensor& x, const Shape& strides);

/// `x` if it has these gapless strides, and otherwise a copy that has, unseen by autograd.
Tensor with_strides(const Tensor& x, const Shape& strides);

/// Whether the elements fill their memory without gaps, in some order of the axes.
bool is_dense(const Tensor& x);

/// Whether the ranges of memory that they span meet.
bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether nothing else can see the memory of `x`, so that a result may overwrite it.
bool is_sole_owner(const Tensor& x);

/// Whether several elements of `x` are one place in memory, as after `broadcast_to`.
bool is_broadcast(const Tensor& x);

/// Refuses tensors on different devices. Undefined ones are passed over.
void check_same_device(const char* op, const Tensor& a, const Tensor& b);

}  // namespace hearth::detail
