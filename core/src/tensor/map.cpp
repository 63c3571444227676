// The local map driver: broadcasts operands, traces the formula, finds memory for the result, and
// records the backward pass.

#include "tensor/map.hpp"

#include <algorithm>

#include "autograd/node.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "tensor/derivative.hpp"

namespace hearth::detail {
namespace {

using Tensors = SmallVector<Tensor*, 8>;

MapOperand operand_of(const Tensor& x, const Shape& shape) {
  const TensorImpl& own = impl(x);
  return {elements_of(own), broadcast_strides(own.shape, own.strides, shape)};
}

/// Runs a pruned trace. `operands` are its inputs and then its outputs, with strides for `shape`.
void launch(const Trace& trace, Device device, const Shape& shape, std::span<MapOperand> operands) {
  if (product(shape) == 0) return;
  const auto outputs = operands.last(trace.program.results.size());
  // Walk in the order of the output's memory, merging axes that every operand steps through evenly.
  Shape extents;
  Shape axes;
  for (const Index axis : memory_order(shape, outputs[0].strides)) {
    if (shape[axis] == 1) continue;
    const bool merges =
        !axes.empty() && std::all_of(operands.begin(), operands.end(), [&](auto& x) {
          return x.strides[axes.back()] == x.strides[axis] * shape[axis];
        });
    if (merges) {
      extents.back() *= shape[axis];
      axes.back() = axis;
    } else {
      extents.push_back(shape[axis]);
      axes.push_back(axis);
    }
  }
  for (MapOperand& operand : operands) {
    Shape strides;
    for (const Index axis : axes) strides.push_back(operand.strides[axis]);
    operand.strides = axes.empty() ? Shape{1} : strides;
  }
  backend_for(device).map({trace.program,
                           axes.empty() ? Shape{1} : extents,
                           operands.first(operands.size() - outputs.size()),
                           outputs,
                           {trace.constants.begin(), trace.constants.end()}});
}

/// Runs the usual case, a few tensors that all lie alike in row order, with little to prepare.
bool launch_flat(const Trace& trace, const Tensors& inputs, const Tensor& output) {
  constexpr int most_inputs = 3;
  const TensorImpl& out = impl(output);
  const Index size = product(out.shape);
  if (inputs.size() > most_inputs || size == 0 || !output.is_contiguous()) return false;
  MapOperand operands[most_inputs + 1];
  int count = 0;
  const auto add = [&](const TensorImpl& x) {
    operands[count].data = elements_of(x);
    operands[count++].strides.push_back(1);
  };
  for (const Tensor* input : inputs) {
    const TensorImpl& x = impl(*input);
    if (x.shape != out.shape || x.strides != out.strides) return false;
    add(x);
  }
  add(out);
  backend_for(out.device)
      .map({trace.program,
            Shape{size},
            {operands, operands + inputs.size()},
            {operands + inputs.size(), 1},
            {trace.constants.begin(), trace.constants.end()}});
  return true;
}

void launch(const Trace& trace, const Tensors& inputs, std::span<const Tensor> outputs) {
  if (outputs.size() == 1 && launch_flat(trace, inputs, outputs[0])) return;
  const Shape& shape = outputs[0].shape();
  std::vector<MapOperand> operands;
  operands.reserve(inputs.size() + outputs.size());
  for (const Tensor* input : inputs) operands.push_back(operand_of(*input, shape));
  for (const Tensor& output : outputs) operands.push_back(operand_of(output, shape));
  launch(trace, outputs[0].device(), shape, operands);
}

/// A formula traced over its operands.
struct Traced {
  Traced(const Formula& formula, std::span<Operand<Tensor>> operands) {
    SmallVector<Operand<Expr>, 4> arguments;
    for (auto& operand : operands) {
      auto* x = std::get_if<Tensor>(&operand);
      if (x == nullptr) {
        arguments.push_back(std::get<Scalar>(operand));
        continue;
      }
      arguments.push_back(trace.input(inputs.size(), x->dtype()));
      const TensorImpl& own = impl(*x);
      if (inputs.empty()) {
        shape = own.shape;
        device = own.device;
      } else if (own.shape != shape || own.device != device) {
        shape = broadcast_shapes(formula.name(), shape, own.shape);
        checked_size(formula.name(), shape);
        check_same_device(formula.name(), *inputs[0], *x);
      }
      inputs.push_back(x);
    }
    result = formula({arguments.begin(), arguments.end()});
  }

  /// Afterwards `inputs` are those that the program reads.
  void finish(DType dtype) {
    trace.output(result, dtype);
    const Tensors all = std::exchange(inputs, {});
    for (const int slot : trace.prune()) inputs.push_back(all[slot]);
  }

  Trace trace;
  Tensors inputs;
  Shape shape;
  Device device;
  Expr result;
};

/// Takes over a temporary's memory if it fits. Otherwise follows the layout of the first operand
/// that has the whole shape, so that a kernel's preferred layout survives elementwise steps.
Tensor make_output(const Tensors& inputs, const Shape& shape, DType dtype, Device device,
                   bool may_donate = true) {
  const Tensor* model = nullptr;
  for (const Tensor* x : inputs) {
    if (x->shape() != shape || is_broadcast(*x)) continue;
    if (may_donate && x->dtype() == dtype && is_sole_owner(*x) && is_dense(*x)) {
      impl(*x).autograd = nullptr;
      return *x;
    }
    if (model == nullptr) model = x;
  }
  return empty_strided(shape, model != nullptr ? strides_like(*model) : row_major_strides(shape),
                       dtype, device);
}

/// The backward pass of an elementwise program, as one more program.
class MapBackward {
 public:
  /// Saves the inputs that it needs, which also keeps them from being donated.
  explicit MapBackward(const Traced& forward) : result_slot_(forward.inputs.size()) {
    SmallVector<bool, 8> wanted;
    for (const Tensor* x : forward.inputs) wanted.push_back(x->requires_grad());
    trace_ = trace_derivative(forward.trace, {wanted.begin(), wanted.end()}, computed_);
    // A gradient that passes through unchanged, as in a sum, needs no kernel.
    for (int k = computed_.size() - 1; k >= 0; --k) {
      const Instruction& source = trace_.program.code[trace_.program.results[k]];
      if (source.op != Op::input || source.args[0] != result_slot_ + 1) continue;
      passed_.push_back(computed_[k]);
      computed_.erase_at(k);
      trace_.program.results.erase_at(k);
    }
    for (int input = 0; input < result_slot_; ++input) {
      const auto lists = [&](const auto& list) {
        return std::count(list.begin(), list.end(), input) > 0;
      };
      if (wanted[input] && !lists(computed_) && !lists(passed_)) flat_.push_back(input);
    }
    slots_ = trace_.prune();
    saved_.resize(result_slot_ + 1);
    for (const int slot : slots_) {
      if (slot < result_slot_) saved_[slot] = SavedTensor(*forward.inputs[slot]);
    }
  }

  void save_result(const Tensor& result) {
    if (std::count(slots_.begin(), slots_.end(), result_slot_) > 0) {
      saved_[result_slot_] = SavedTensor(result);
    }
  }

  void operator()(BackwardContext& context) const {
    for (const int input : flat_)
      context.set_gradient(input, context.allocate_gradient(input).zero_());
    for (const int input : passed_) context.set_gradient(input, context.gradient);
    if (computed_.empty()) return;
    std::vector<Tensor> held(slots_.size());
    Tensors inputs;
    for (int k = 0; k < slots_.size(); ++k) {
      if (slots_[k] <= result_slot_) held[k] = context.saved(saved_[slots_[k]]);
      inputs.push_back(slots_[k] <= result_slot_ ? &held[k] : &context.gradient);
    }
    std::vector<Tensor> outputs;
    for (const int result : trace_.program.results) {
      outputs.push_back(make_output(inputs, context.gradient.shape(),
                                    trace_.program.code[result].dtype, context.gradient.device(),
                                    computed_.size() == 1));
    }
    launch(trace_, inputs, outputs);
    for (int k = 0; k < computed_.size(); ++k)
      context.set_gradient(computed_[k], std::move(outputs[k]));
  }

 private:
  Trace trace_;
  int result_slot_;
  SmallVector<int, 8> slots_;
  SmallVector<int, 8> computed_, passed_, flat_;  // Inputs, by how their gradient comes about.
  std::vector<SavedTensor> saved_;
};

bool is_tracked(std::span<Operand<Tensor>> operands) {
  return std::any_of(operands.begin(), operands.end(), [](const auto& operand) {
    const auto* x = std::get_if<Tensor>(&operand);
    return x != nullptr && needs_recording(*x);
  });
}

void store_traced(Traced& traced, const char* op, const Tensor& target) {
  if (!broadcasts_to(traced.shape, target.shape())) {
    fail<ValueError>("{}: a result of shape {} does not fit the target's {}", op, traced.shape,
                     target.shape());
  }
  traced.finish(target.dtype());
  for (Tensor* x : traced.inputs) {
    // An element may be read after another has been written, unless each is its own source.
    const bool same =
        x->raw_data() == target.raw_data() && x->dtype() == target.dtype() &&
        has_strides(target, broadcast_strides(x->shape(), x->strides(), target.shape()));
    if (!same && may_overlap(*x, target)) *x = x->detach().clone();
  }
  launch(traced.trace, traced.inputs, {&target, 1});
  mark_modified(target);
}

}  // namespace

Tensor map(const Formula& formula, std::span<Operand<Tensor>> operands) {
  Traced traced(formula, operands);
  const DType dtype = traced.result.dtype();
  traced.finish(dtype);
  std::shared_ptr<Node> node;
  std::optional<MapBackward> backward;
  if (kind_of(dtype) >= ops::kind::floating && is_tracked(operands)) {
    std::vector<Tensor> inputs;
    for (const Tensor* x : traced.inputs) inputs.push_back(*x);
    node = std::make_shared<Node>(formula.name(), inputs);
    backward.emplace(traced);
  }
  Tensor result = make_output(traced.inputs, traced.shape, dtype, traced.device);
  launch(traced.trace, traced.inputs, {&result, 1});
  if (backward) {
    backward->save_result(result);
    attach(result, std::move(node), std::move(*backward));
  }
  return result;
}

void map_into(const Formula& formula, std::span<Operand<Tensor>> operands) {
  const Tensor target = std::get<Tensor>(operands[0]);
  check_writable(formula.name(), target);
  Traced traced(formula, operands);
  if (kind_of(traced.result.dtype()) > kind_of(target.dtype())) {
    fail<TypeError>("{}: a {} result cannot be stored in {}; convert the target with astype",
                    formula.name(), traced.result.dtype(), target.dtype());
  }
  if (!is_tracked(operands) || traced.shape != target.shape()) {
    return store_traced(traced, formula.name(), target);
  }
  replace_tracked(formula.name(), target,
                  [&] { return map(formula, operands).astype(target.dtype()); });
}

void check_writable(const char* op, const Tensor& target) {
  if (is_broadcast(target)) {
    fail<ValueError>("{}: cannot write to a broadcast view; clone() it first", op);
  }
  if (needs_recording(target) && target.is_leaf()) {
    fail<ValueError>("{}: cannot write to a leaf that requires a gradient; use NoGrad or detach()",
                     op);
  }
}

void replace_tracked(const char* op, const Tensor& target, FunctionRef<Tensor()> compute) {
  TensorImpl& own = impl(target);
  if (own.storage.use_count() > 1 || (own.storage->buffer.data() == nullptr && target.size() > 0)) {
    fail<ValueError>(
        "{}: autograd cannot follow a write to memory that a view or the backward pass shares; "
        "write x = x + y, or use NoGrad",
        op);
  }
  own = impl(compute());
}

void store(const Formula& formula, const Tensor& target, std::span<Operand<Tensor>> operands) {
  Traced traced(formula, operands);
  store_traced(traced, formula.name(), target);
}

void fill(const Tensor& target, const Scalar& value) {
  Trace trace;
  trace.output(trace.constant("fill", value, target.dtype()), target.dtype());
  launch(trace, {}, {&target, 1});
  mark_modified(target);
}

void generate(const Tensor& out, const Positions& positions,
              const std::function<Expr(Expr)>& function) {
  Trace trace;
  Expr position = trace.input(0, int64, Op::position);
  if (positions.drift.defined()) position = position + trace.input(1, int64);
  trace.output(function(position), out.dtype());
  std::vector<MapOperand> operands;
  for (const int slot : trace.prune()) {
    operands.push_back(slot == 0 ? MapOperand{nullptr, positions.strides, positions.origin}
                                 : operand_of(positions.drift, out.shape()));
  }
  operands.push_back(operand_of(out, out.shape()));
  launch(trace, out.device(), out.shape(), operands);
  mark_modified(out);
}

}  // namespace hearth::detail
