// Chooses how an elementwise program runs: as one loop, in tiles, in strips, or as it is.

#include <algorithm>
#include <vector>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/interpreter.hpp"
#include "backend/cpu/loops.hpp"
#include "backend/cpu/threads.hpp"
#include "backend/cpu/transpose.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

constexpr Index longest_lone_op = 8192;

/// Runs one op on short contiguous operands, for which an interpreter takes longer to set up than
/// to run. Says whether the call is such a one.
bool run_lone_op(const MapCall& call) {
  const auto& code = call.program.code;
  const Instruction& last = code.back();
  const Index size = call.shape[0];
  if (call.shape.size() != 1 || size < granule || size > longest_lone_op ||
      call.outputs.size() != 1 || code.size() != std::ssize(call.inputs) + 1 ||
      last.op <= Op::where || call.outputs[0].strides[0] != 1) {
    return false;
  }
  auto* out = static_cast<char*>(call.outputs[0].data);
  const char* operands[2] = {};
  for (int k = 0; k < 2; ++k) {
    const Instruction& source = code[last.args[last.args[k] < 0 ? 0 : k]];
    if (source.op != Op::input) return false;
    const MapOperand& input = call.inputs[source.args[0]];
    if (input.strides[0] != 1 || input.data == out) return false;
    operands[k] = static_cast<const char*>(input.data);
  }
  const DType dtype = code[last.args[0]].dtype;
  const Loop loop = op_loop(last.op, dtype);
  loop(out, operands[0], operands[1], nullptr, size / granule);
  if (size % granule == 0) return true;
  const Index skipped = (size - granule) * itemsize(dtype);
  loop(out + (size - granule) * itemsize(last.dtype), operands[0] + skipped, operands[1] + skipped,
       nullptr, 1);
  return true;
}

constexpr Index strip = 64;

void fetch_runs(const std::uint32_t* first, Index runs, Index step, Index length) {
  constexpr Index per_line = cache_line / sizeof *first;
  for (Index run = 0; run < runs; ++run) {
    for (Index i = 0; i < length; i += per_line) __builtin_prefetch(first + run * step + i, 0, 2);
  }
}

/// Runs a plain copy of four-byte values that changes their innermost axis, as between the layouts
/// of an image. Says whether the call is such a one.
bool copy_in_tiles(const MapCall& call) {
  constexpr Index least_side = 8;
  const auto& code = call.program.code;
  if (code.size() != 1 || code[0].op != Op::input || itemsize(code[0].dtype) != 4 ||
      call.outputs.size() != 1)
    return false;
  const MapOperand& from = call.inputs[code[0].args[0]];
  const MapOperand& to = call.outputs[0];
  const int last = call.shape.size() - 1;
  const int inner = static_cast<int>(std::ranges::find(from.strides, 1) - from.strides.begin());
  if (inner >= last || to.strides[last] != 1 ||
      std::min(call.shape[inner], call.shape[last]) < least_side)
    return false;

  const auto side = [&](int axis) { return axis == inner || axis == last ? strip : 1; };
  Shape tiles = call.shape;
  for (const int axis : {inner, last}) tiles[axis] = ceil_div(tiles[axis], strip);
  const Index count = product(tiles);
  parallel_for(count, product(call.shape) / count, [&](Index first, Index end) {
    for (Index tile = first; tile < end; ++tile) {
      const auto* source = static_cast<const std::uint32_t*>(from.data);
      auto* target = static_cast<std::uint32_t*>(to.data);
      Shape extents = tiles;
      Index rest = tile;
      for (int axis = last; axis >= 0; rest /= tiles[axis--]) {
        const Index start = rest % tiles[axis] * side(axis);
        source += start * from.strides[axis];
        target += start * to.strides[axis];
        extents[axis] = std::min(strip, call.shape[axis] - start);
      }
      // The runs are too short for the processor to follow.
      fetch_runs(source, extents[last], from.strides[last], extents[inner]);
      fetch_runs(target, extents[inner], to.strides[inner], extents[last]);
      transpose(source, from.strides[last], target, to.strides[inner], extents[last],
                extents[inner]);
    }
  });
  return true;
}

/// Whether an input is read down its columns, along rows too long for their lines to stay cached.
bool is_long_transpose(const MapCall& call) {
  if (call.shape.size() < 2 || call.shape.back() < 4 * strip) return false;
  return std::any_of(call.inputs.begin(), call.inputs.end(), [](const MapOperand& input) {
    return input.data != nullptr && std::abs(input.strides.back()) >= 16 &&
           std::count(input.strides.begin(), input.strides.end(), 1) > 0;
  });
}

/// Runs the call on `count` strips of `width` columns from `first`, one strip after the other.
void interpret_strips(const MapCall& call, Index first, Index count, Index width) {
  const auto cut = [&](MapOperand array, DType dtype) {
    const Index step = array.strides.back();
    array.origin += first * step;
    if (array.data != nullptr) {
      array.data = static_cast<char*>(array.data) + first * step * itemsize(dtype);
    }
    array.strides.insert_at(0, width * step);
    return array;
  };
  const auto& code = call.program.code;
  std::vector<MapOperand> inputs(call.inputs.size());
  for (const Instruction& instruction : code) {
    if (instruction.op != Op::input && instruction.op != Op::position) continue;
    inputs[instruction.args[0]] = cut(call.inputs[instruction.args[0]], instruction.dtype);
  }
  std::vector<MapOperand> outputs(call.outputs.size());
  for (int k = 0; k < call.program.results.size(); ++k) {
    outputs[k] = cut(call.outputs[k], code[call.program.results[k]].dtype);
  }
  Shape shape = call.shape;
  shape.back() = width;
  shape.insert_at(0, count);
  interpret({call.program, shape, inputs, outputs, call.constants});
}

}  // namespace

void map(const MapCall& call) {
  if (run_lone_op(call) || copy_in_tiles(call)) return;
  if (!is_long_transpose(call)) return interpret(call);
  const Index row = call.shape.back();
  interpret_strips(call, 0, row / strip, strip);
  if (row % strip != 0) interpret_strips(call, row - row % strip, 1, row % strip);
}

}  // namespace hearth::detail::host
