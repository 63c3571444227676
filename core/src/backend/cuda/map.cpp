#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backend/cuda/operations.hpp"

namespace hearth::detail::cuda {
namespace {

/// One of the kernel's arrays, in the order that MapVariant describes.
struct Array {
  const MapOperand* operand;
  int itemsize;  ///< 0 for positions.
};
using Arrays = SmallVector<Array, 8>;

Arrays arrays_of(const MapCall& call) {
  Arrays arrays;
  for (const Instruction& step : call.program.code) {
    if (step.op == Op::input) arrays.push_back({&call.inputs[step.args[0]], itemsize(step.dtype)});
    if (step.op == Op::position) arrays.push_back({&call.inputs[step.args[0]], 0});
  }
  for (int i = 0; i < call.program.results.size(); ++i) {
    arrays.push_back(
        {&call.outputs[i], itemsize(call.program.code[call.program.results[i]].dtype)});
  }
  return arrays;
}

bool holds_packs(const Array& array, int width) {
  const Shape& strides = array.operand->strides;
  const auto whole_packs = [width](Index stride) { return (stride & (width - 1)) == 0; };
  const int bytes = width * array.itemsize;
  return strides.back() == 1 && common_alignment(bytes, array.operand->data) == bytes &&
         std::all_of(strides.begin(), strides.end() - 1, whole_packs);
}

MapVariant choose_variant(const MapCall& call, const Arrays& arrays, Index count) {
  const Shape& shape = call.shape;
  int widest = 1;
  Index reach = count;
  for (const Array& array : arrays) {
    if (array.itemsize == 0) continue;
    widest = std::max(widest, array.itemsize);
    Index span = 0;
    for (int axis = 0; axis < shape.size(); ++axis) {
      span += std::abs(array.operand->strides[axis]) * (shape[axis] - 1);
    }
    reach = std::max(reach, span);
  }

  const MapVariant plain{.rank = shape.size(), .index = index_dtype(reach)};
  MapVariant packed = plain;
  packed.width = pack_bytes / widest;
  if (packed.width == 1 || (shape.size() > 1 && shape.back() % packed.width != 0)) return plain;
  const int inputs = arrays.size() - static_cast<int>(call.outputs.size());
  for (int i = 0; i < arrays.size(); ++i) {
    if (arrays[i].itemsize == 0 || holds_packs(arrays[i], packed.width)) continue;
    if (i >= std::min(inputs, 64) || arrays[i].operand->strides.back() != 0) return plain;
    packed.repeated |= std::uint64_t{1} << i;
  }
  return packed;
}

/// The bytes of a MapArguments (map.cuh).
class ArgumentWriter {
 public:
  template <class T>
  void add(const T& value) {
    static_assert(sizeof(T) % sizeof(Index) == 0);
    const int at = words_.size();
    words_.resize(at + static_cast<int>(sizeof(T) / sizeof(Index)));
    std::memcpy(&words_[at], &value, sizeof(T));
  }
  const void* data() const { return words_.data(); }

 private:
  SmallVector<Index, 64> words_;
};

}  // namespace

void map(Launcher& gpu, const MapCall& call) {
  const Index count = product(call.shape);
  const Arrays arrays = arrays_of(call);
  const MapVariant variant = choose_variant(call, arrays, count);

  ArgumentWriter arguments;
  arguments.add(count);
  for (const Index extent : call.shape) arguments.add(make_divisor(extent));
  for (const auto& [operand, itemsize] : arrays) {
    itemsize == 0 ? arguments.add(operand->origin) : arguments.add(operand->data);
    for (const Index stride : operand->strides) arguments.add(stride);
  }
  for (const Instruction& step : call.program.code) {
    if (step.op == Op::constant) arguments.add(call.constants[step.args[0]]);
  }
  arguments.add(Constant{});  // The struct has room for one even if the program has none.

  const Index per_block = Index{block_size} * variant.width * variant.packs();
  gpu.launch(gpu.kernel(call.program, variant), ceil_div(count, per_block), arguments.data());
}

void add_bias(Launcher& gpu, DType dtype, const Shape& shape, const MapOperand& data,
              const void* bias, int axis) {
  const Program program{{{Op::input, dtype, {0, -1, -1}},
                         {Op::input, dtype, {1, -1, -1}},
                         {Op::add, dtype, {0, 1, -1}}},
                        {2}};
  MapOperand inputs[] = {data, {const_cast<void*>(bias), Shape::filled(shape.size(), 0)}};
  inputs[1].strides[axis] = 1;
  map(gpu, {program, shape, inputs, {&data, 1}, {}});
}

}  // namespace hearth::detail::cuda
