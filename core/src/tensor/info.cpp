#include <hearth/core/info.hpp>

namespace hearth::info {

std::vector<Device> devices() {
  std::vector<Device> found{cpu};
  for (int index = 0; index < gpu_count(); ++index) found.push_back({gpu.type, index});
  return found;
}

std::vector<DType> dtypes() { return {std::begin(all_dtypes), std::end(all_dtypes)}; }

std::vector<DType> dtypes(const DTypeKind& kind) { return dtypes({kind}); }

std::vector<DType> dtypes(std::initializer_list<DTypeKind> kinds) {
  std::vector<DType> found = dtypes();
  std::erase_if(found, [&](DType dtype) { return !isdtype(dtype, kinds); });
  return found;
}

}  // namespace hearth::info
