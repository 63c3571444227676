#include <hearth/core/dndarray.hpp>
#include <hearth/core/dtype_functions.hpp>

#include "array/capacity.hpp"

namespace hearth {

DNDarray astype(const DNDarray& x, DType dtype, const AsTypeOptions& options) {
  if (options.copy || dtype != x.dtype() || options.device) {
    detail::check_capacity("astype", x.partition(), dtype, options.device.value_or(x.device()),
                           x.comm());
  }
  Tensor shard = astype(x.local(), dtype, options);
  if (shard.is(x.local())) return x;
  return {std::move(shard), x.partition(), x.comm()};
}

}  // namespace hearth
