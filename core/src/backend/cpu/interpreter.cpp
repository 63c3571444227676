// Runs an elementwise program over blocks that stay in the first-level cache, so that a whole
// expression reads and writes main memory once.

#include "backend/cpu/interpreter.hpp"

#include <algorithm>
#include <cstring>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/loops.hpp"
#include "backend/cpu/streaming.hpp"
#include "backend/cpu/strided.hpp"
#include "backend/cpu/threads.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::host {
namespace {

constexpr Index block = 1024;
/// Zen 4 runs so far ahead that with blocks this short, all of a program's reads and writes
/// overlap.
constexpr Index short_block = 128;
/// A result of this many bytes has left the cache before it is read again.
constexpr Index beyond_cache = Index{32} << 20;

enum class Access : std::uint8_t { linear, uniform, rows, strided };

Access access_of(const Shape& shape, const Shape& strides) {
  if (std::all_of(strides.begin(), strides.end(), [](Index s) { return s == 0; })) {
    return Access::uniform;
  }
  if (strides.back() != 1) return Access::strided;
  return shape.size() == 1 || strides == row_major_strides(shape) ? Access::linear : Access::rows;
}

/// Whether a program reads several arrays, and does next to nothing with them.
bool only_waits_for_memory(const MapCall& call) {
  constexpr Op cheap[] = {Op::input, Op::constant, Op::add, Op::subtract, Op::multiply, Op::divide};
  const auto is_cheap = [&](const Instruction& instruction) {
    return std::ranges::count(cheap, instruction.op) > 0;
  };
  const auto is_linear = [&](const MapOperand& input) {
    return access_of(call.shape, input.strides) == Access::linear;
  };
  return call.inputs.size() > 1 && call.program.code.size() <= 2 * std::ssize(call.inputs) + 2 &&
         std::ranges::all_of(call.inputs, is_linear) &&
         std::ranges::all_of(call.program.code, is_cheap);
}

class Interpreter {
 public:
  explicit Interpreter(const MapCall& call) : call_(call), code_(call.program.code) {
    int widest = 1;
    for (const Instruction& instruction : code_) {
      steps_.push_back(prepare(instruction));
      widest = std::max(widest, itemsize(instruction.dtype));
    }
    for (const MapOperand& out : call.outputs)
      outputs_.push_back(access_of(call.shape, out.strides));
    capacity_ = std::min(block, round_up(product(call.shape), granule));
    // The extra line keeps registers from all falling into the same cache sets.
    register_bytes_ = capacity_ * widest + 64;
    assign_registers();
    const auto is_output = [&](const MapOperand& input) {
      return input.data == call.outputs[0].data;
    };
    writes_afresh_ = outputs_.size() == 1 && std::ranges::none_of(call.inputs, is_output);
    const Index bytes = product(call.shape) * itemsize(code_[call.program.results[0]].dtype);
    bypasses_cache_ = writes_afresh_ && outputs_[0] == Access::linear && bytes >= beyond_cache;
    if (bypasses_cache_ && is_amd && best_vector_bytes() == 64 && only_waits_for_memory(call)) {
      block_ = short_block;
    }
  }

  Index scratch_bytes() const { return register_bytes_ * registers_; }

  void run(Index begin, Index end, char* scratch) const {
    SmallVector<const void*, 16> values;
    values.resize(code_.size());
    for (int i = 0; i < code_.size(); ++i) {
      if (steps_[i].access != Access::uniform) continue;
      const Index source = code_[i].args[0];
      const void* element =
          code_[i].op == Op::constant ? call_.constants[source].bytes : call_.inputs[source].data;
      repeat(element, itemsize(code_[i].dtype), capacity_, register_of(i, scratch));
      values[i] = register_of(i, scratch);
    }
    const Index row = call_.shape.back();
    const bool may_repeat = writes_afresh_ && call_.shape.size() == 1 && end - begin >= granule;
    while (begin < end) {
      // Computing some elements twice is faster than padding the last few.
      if (may_repeat) begin = std::min(begin, end - granule);
      Index count = std::min(block_, end - begin);
      // Long rows are worked on where they lie; short ones are packed together.
      const bool within_row = row >= 4 * granule || call_.shape.size() == 1;
      if (within_row) count = std::min(count, row - begin % row);
      if (count > granule) count -= count % granule;
      run_block(begin, count, within_row, values.data(), scratch);
      begin += count;
    }
    if (bypasses_cache_) finish_streaming();
  }

 private:
  struct Step {
    Loop loop = nullptr;
    Access access = Access::strided;
    int register_number = 0;
  };

  Step prepare(const Instruction& instruction) const {
    const int first = instruction.args[0];
    switch (instruction.op) {
      case Op::input: return {.access = access_of(call_.shape, call_.inputs[first].strides)};
      case Op::constant: return {.access = Access::uniform};
      case Op::position: return {};
      case Op::cast: return {cast_loop(code_[first].dtype, instruction.dtype)};
      case Op::where: return {where_loop(instruction.dtype)};
      default: return {op_loop(instruction.op, code_[first].dtype)};
    }
  }

  /// A register is reused once its value has been read for the last time. Uniform values are
  /// written once for all blocks, so they keep theirs.
  void assign_registers() {
    SmallVector<int, 16> last_use;
    last_use.resize(code_.size(), code_.size());
    for (int i = 0; i < code_.size(); ++i) {
      for (const int arg : code_[i].args) {
        if (!code_[i].is_source() && arg >= 0) last_use[arg] = i;
      }
    }
    for (const int result : call_.program.results) last_use[result] = code_.size();
    SmallVector<int, 16> unused;
    for (int i = 0; i < code_.size(); ++i) {
      if (unused.empty() || steps_[i].access == Access::uniform) unused.push_back(registers_++);
      steps_[i].register_number = unused.back();
      unused.pop_back();
      for (const int arg : code_[i].args) {
        if (code_[i].is_source() || arg < 0 || last_use[arg] != i) continue;
        if (steps_[arg].access != Access::uniform) unused.push_back(steps_[arg].register_number);
        last_use[arg] = -1;
      }
    }
  }

  char* register_of(int i, char* scratch) const {
    return scratch + steps_[i].register_number * register_bytes_;
  }

  /// Where the block lies in the array, if a loop can work on it there.
  void* in_place(const MapOperand& array, Access access, int size, Index begin, Index count,
                 bool within_row) const {
    if (count % granule != 0) return nullptr;
    char* data = static_cast<char*>(array.data);
    if (access == Access::linear) return data + begin * size;
    if (access != Access::rows || !within_row) return nullptr;
    return data + offset_of(call_.shape, array.strides, begin) * size;
  }

  void run_block(Index begin, Index count, bool within_row, const void** values,
                 char* scratch) const {
    const Index granules = ceil_div(count, granule);
    const auto& results = call_.program.results;
    void* direct = nullptr;
    for (int i = 0; i < code_.size(); ++i) {
      const Instruction& instruction = code_[i];
      const Step& step = steps_[i];
      if (step.access == Access::uniform) continue;
      const int size = itemsize(instruction.dtype);
      void* target = register_of(i, scratch);
      // Only the last instruction may write to an output, which could be an input too.
      if (i == code_.size() - 1 && results.size() == 1 && results[0] == i && !bypasses_cache_) {
        direct = in_place(call_.outputs[0], outputs_[0], size, begin, count, within_row);
        if (direct != nullptr) target = direct;
      }
      values[i] = target;
      if (step.loop != nullptr) {
        const auto arg = [&](int k) {
          return instruction.args[k] >= 0 ? values[instruction.args[k]] : nullptr;
        };
        step.loop(target, arg(0), arg(1), arg(2), granules);
        continue;
      }
      const MapOperand& array = call_.inputs[instruction.args[0]];
      if (instruction.op == Op::position) {
        positions(call_.shape, array, begin, count, static_cast<Index*>(target));
      } else if (const void* data = in_place(array, step.access, size, begin, count, within_row)) {
        values[i] = data;
      } else {
        gather(call_.shape, array, size, begin, count, target);
      }
      // Stale bytes in the padding could be subnormals, which are slow.
      if (count % granule != 0) {
        std::memset(static_cast<char*>(target) + count * size, 0, (granule - count) * size);
      }
    }
    if (bypasses_cache_) {
      const int size = itemsize(code_[results[0]].dtype);
      return stream(static_cast<char*>(call_.outputs[0].data) + begin * size, values[results[0]],
                    count * size);
    }
    for (int k = 0; k < results.size(); ++k) {
      if (values[results[k]] == direct) continue;
      scatter(call_.shape, call_.outputs[k], itemsize(code_[results[k]].dtype), begin, count,
              values[results[k]]);
    }
  }

  const MapCall& call_;
  const SmallVector<Instruction, 16>& code_;
  SmallVector<Step, 16> steps_;
  SmallVector<Access, 4> outputs_;
  Index block_ = block;
  Index capacity_ = 0;
  Index register_bytes_ = 0;
  int registers_ = 0;
  bool writes_afresh_ = false;  // There is one output, and it is no input.
  bool bypasses_cache_ = false;
};

}  // namespace

void interpret(const MapCall& call) {
  const Interpreter interpreter(call);
  const Index size = product(call.shape);
  const int parts = threads_for(size * call.program.code.size() / 4);
  const Index share = round_up(ceil_div(size, parts), granule);
  const Index bytes = interpreter.scratch_bytes();
  alignas(64) char on_stack[32768];
  const bool fits = parts * bytes <= Index{sizeof on_stack};
  const Buffer on_heap = fits ? Buffer() : scratch<char>(parts * bytes);
  char* registers = fits ? on_stack : on_heap.data<char>();
  parallel(parts, [&](int part) {
    interpreter.run(part * share, std::min(size, (part + 1) * share), registers + part * bytes);
  });
}

}  // namespace hearth::detail::host
