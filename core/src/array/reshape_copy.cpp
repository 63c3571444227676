// `reshape` for a caller who must know whether the result is a view.

#include <hearth/core/manipulation.hpp>

#include "base/check.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth {

DNDarray reshape(const DNDarray& x, const Shape& shape, const ReshapeOptions& options) {
  DNDarray result = x.reshape(shape, options.new_split);
  if (!options.copy) return result;
  // An empty shard cannot tell.
  bool is_view = result.local().size() == 0 || detail::may_overlap(result.local(), x.local());
  if (result.split()) x.comm().allreduce(Tensor::from_memory(&is_view, {}, bool_), Reduce::And);
  if (*options.copy) return is_view ? result.copy() : result;
  if (!is_view) {
    detail::fail<ValueError>(
        "reshape: from shape {} to {} needs a copy on this layout, but copy is false", x.shape(),
        result.shape());
  }
  return result;
}

}  // namespace hearth
