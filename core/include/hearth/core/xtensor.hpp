#pragma once

// Shards as xtensor expressions, and arrays from them. Opt-in: hearth.hpp does not include this,
// and only its users need xtensor.

#include <hearth/core/creation.hpp>

#if __has_include(<xtensor/containers/xadapt.hpp>)
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/core/xnoalias.hpp>
#include <xtensor/views/xstrided_view.hpp>
#else
#include <xtensor/xexpression_traits.hpp>
#include <xtensor/xtensor_config.hpp>

#if XTENSOR_VERSION_MAJOR == 0 && XTENSOR_VERSION_MINOR < 25
/// Under C++20 these versions take the inline capacity of a dynamic shape for a number of axes, so
/// a 2-D expression evaluates to four. This must precede any evaluation: include this header first.
template <>
struct xt::detail::xtype_for_shape<xt::dynamic_shape<std::size_t>> {
  template <class T, xt::layout_type L>
  using type = xt::xarray<T, L>;
};
#endif

#include <xtensor/xadapt.hpp>
#include <xtensor/xnoalias.hpp>
#include <xtensor/xstrided_view.hpp>
#endif

namespace hearth {

/// A host tensor's elements, with any strides, as an xtensor expression that can be assigned to.
/// It aliases them and keeps them alive. `T` must match the dtype. Autograd sees nothing of it.
template <Element T>
auto xtensor_view(const Tensor& x) {
  if (!x.device().is_cpu()) {
    throw DeviceError("xtensor_view: the elements are on " + to_string(x.device()) +
                      "; move them with to(cpu) first");
  }
  xt::dynamic_shape<std::size_t> shape(x.shape().begin(), x.shape().end());
  xt::dynamic_shape<std::ptrdiff_t> strides(x.strides().begin(), x.strides().end());
  // The span of memory around the first element; negative strides reach below it.
  Index below = 0;
  Index above = 0;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    // xtensor broadcasts an axis of length 1 by its stride of 0.
    if (shape[axis] == 1 || x.size() == 0) strides[axis] = 0;
    const Index reach = strides[axis] * (x.shape(axis) - 1);
    (reach < 0 ? below : above) += std::abs(reach);
  }
  const std::vector<std::size_t> span{static_cast<std::size_t>(below + above + 1)};
  // A view of its own, since `set_data` can give `x` other memory.
  auto memory =
      xt::adapt_smart_ptr(x.data<T>() - below, span, std::make_shared<Tensor>(x.detach()));
  return xt::strided_view(std::move(memory), std::move(shape), std::move(strides),
                          static_cast<std::size_t>(below), xt::layout_type::dynamic);
}

/// The same for this rank's shard. Not collective.
template <Element T>
auto xtensor_view(const DNDarray& x) {
  return xtensor_view<T>(x.local());
}

/// A new array with the values of an expression, by default of its type. With `split`, each rank
/// evaluates its own part only. With `is_split` the expression is this rank's piece, and the call
/// is collective.
template <class E>
DNDarray from_xtensor(const xt::xexpression<E>& expression, const ArrayOptions& options = {}) {
  using T = std::remove_cv_t<typename E::value_type>;
  const E& values = expression.derived_cast();
  const Device device = sanitize_device(options.device);
  const DNDarray host = empty(Shape(values.shape().begin(), values.shape().end()),
                              {options.split, options.is_split, dtype_of<T>, cpu, options.comm});
  if (host.local().size() > 0) {
    auto shard = xtensor_view<T>(host);
    if (const auto split = host.split(); split && options.split) {
      const std::ptrdiff_t first = host.partition().offset(host.comm().rank());
      xt::xstrided_slice_vector key(host.ndim(), xt::all());
      key[*split] = xt::range(first, first + host.lshape()[*split]);
      xt::noalias(shard) = xt::strided_view(values, key);
    } else {
      xt::noalias(shard) = values;
    }
  }
  return host.astype(options.dtype.value_or(dtype_of<T>)).to(device);
}

}  // namespace hearth
