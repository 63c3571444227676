#include <hearth/core/dndarray.hpp>
#include <hearth/core/dtype_functions.hpp>

namespace hearth {

DNDarray astype(const DNDarray& x, DType dtype, const AsTypeOptions& options) {
  Tensor shard = astype(x.local(), dtype, options);
  if (shard.is(x.local())) return x;
  return {std::move(shard), x.partition(), x.comm()};
}

}  // namespace hearth
