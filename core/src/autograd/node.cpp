#include "autograd/node.hpp"

#include <algorithm>
#include <unordered_set>

#include "autograd/recomputation.hpp"
#include "base/check.hpp"
#include "tensor/reduce.hpp"

namespace hearth {
namespace {

thread_local bool grad_enabled = true;

}  // namespace

bool is_grad_enabled() { return grad_enabled; }
NoGrad::NoGrad() : was_enabled_(std::exchange(grad_enabled, false)) {}
NoGrad::~NoGrad() { grad_enabled = was_enabled_; }

namespace detail {

WithGrad::WithGrad() : was_enabled_(std::exchange(grad_enabled, true)) {}
WithGrad::~WithGrad() { grad_enabled = was_enabled_; }

std::uint64_t next_sequence() {
  static std::atomic<std::uint64_t> next = 0;
  return next.fetch_add(1, std::memory_order_relaxed);
}

AutogradMeta& autograd_meta(const Tensor& x) {
  auto& meta = impl(x).autograd;
  if (!meta) meta = std::make_shared<AutogradMeta>();
  return *meta;
}

std::shared_ptr<Lender> lender_of(const Loan& loan) {
  auto lender = loan.lender.lock();
  if (!lender) fail<ValueError>("backward: the Engine of the forward pass has been destroyed");
  return lender;
}

SavedTensor::SavedTensor(const Tensor& x) {
  Recomputation* checkpoint = Recomputation::current();
  if (checkpoint != nullptr && checkpoint->drops()) {
    dropped_ = checkpoint->drop(x);
    return;
  }
  loan_ = impl(x).storage->loan;
  if (loan_) {
    offset_ = impl(x).data - loan_->start;
    version_ = lender_of(*loan_)->version();
    value_ = make_tensor(nullptr, nullptr, x.shape(), x.strides(), x.dtype(), x.device());
  } else {
    version_ = impl(x).storage->version;
    value_ = x.detach();
  }
  if (checkpoint != nullptr) checkpoint->restore(x, *this);
}

std::shared_ptr<const StorageRecipe> offer_recipe(const Tensor& result,
                                                  std::function<Tensor()> compute) {
  // Below this, the launch costs more than the memory is worth.
  constexpr Index least_elements = Index{1} << 22;
  if (result.size() < least_elements || Recomputation::current() != nullptr) return nullptr;
  Storage& storage = *impl(result).storage;
  auto recipe =
      std::make_shared<const StorageRecipe>(StorageRecipe{std::move(compute), storage.version});
  storage.recipe = recipe;
  return recipe;
}

SavedTensor SavedTensor::sparingly(const Tensor& x) {
  const Storage& storage = *impl(x).storage;
  SavedTensor saved;
  saved.recipe_ = storage.recipe.lock();
  if (!saved.recipe_ || saved.recipe_->version != storage.version ||
      Recomputation::current() != nullptr) {
    return SavedTensor(x);
  }
  saved.offset_ = impl(x).data - storage.buffer.data<std::byte>();
  saved.value_ = make_tensor(nullptr, nullptr, x.shape(), x.strides(), x.dtype(), x.device());
  return saved;
}

bool SavedTensor::is_alone() const {
  return !dropped_ && !loan_ && !recipe_ && is_sole_owner(value_);
}

Tensor SavedTensor::get(const char* op) const {
  if (dropped_) return Recomputation::value_of(*dropped_).get(op);
  const auto place_in = [&](const Tensor& block) {
    return make_tensor(impl(block).storage, impl(block).data + offset_, value_.shape(),
                       value_.strides(), value_.dtype(), value_.device());
  };
  if (recipe_) return place_in(recipe_->compute());
  const std::shared_ptr<Lender> lender = loan_ ? lender_of(*loan_) : nullptr;
  if ((lender ? lender->version() : impl(value_).storage->version.load()) != version_) {
    fail<ValueError>(
        "backward: a tensor of shape {} that {} needs was changed in place after the forward pass",
        value_.shape(), op);
  }
  return lender ? place_in(lender->values(loan_->block)) : value_;
}

Tensor& ResultGradients::operator[](int output) {
  if (output > std::ssize(others)) others.resize(output);
  return output == 0 ? first : others[output - 1];
}

bool BackwardContext::needs(int input) const {
  return node_.inputs[input].node != nullptr || node_.inputs[input].leaf.defined();
}

Tensor BackwardContext::saved(const SavedTensor& x) const { return x.get(node_.name); }

Tensor BackwardContext::allocate_gradient(int input) {
  const Node::Input& source = node_.inputs[input];
  if (source.leaf.defined()) {
    const AutogradMeta& meta = autograd_meta(source.leaf);
    if (meta.grad_home.defined() && !meta.grad.defined() && meta.uses_left == 1 &&
        meta.grad_home.is_contiguous()) {
      return meta.grad_home;
    }
  }
  return Tensor::empty(source.shape, {source.dtype, source.device});
}

void BackwardContext::set_gradient(int input, Tensor value) {
  if (!needs(input)) return;
  Node::Input& source = node_.inputs[input];
  if (value.shape() != source.shape) {
    const int lead = value.ndim() - source.shape.size();
    AxisMask broadcast = 0;
    for (int axis = 0; axis < value.ndim(); ++axis) {
      if (axis < lead || source.shape[axis - lead] == 1) broadcast |= AxisMask{1} << axis;
    }
    value = reduce("backward", ReduceKind::sum, value, broadcast, source.dtype)
                .value.reshape(source.shape);
  }
  source.gradient = value.dtype() == source.dtype ? std::move(value) : value.astype(source.dtype);
}

std::shared_ptr<LeafObserver> BackwardContext::eager_observer(int input) const {
  const Tensor& leaf = node_.inputs[input].leaf;
  if (!leaf.defined() || !leaf.requires_grad() || node_.inputs[input].scale != 1) return nullptr;
  const AutogradMeta& meta = autograd_meta(leaf);
  return meta.hooks.empty() && meta.rescale == 1 ? meta.observer.lock() : nullptr;
}

void BackwardContext::compute_gradient(int input,
                                       FunctionRef<void(const Tensor& rows, Index first)> compute) {
  if (!needs(input)) return;
  Tensor whole = allocate_gradient(input);
  const auto observer = eager_observer(input);
  const AutogradMeta* meta = observer ? &autograd_meta(node_.inputs[input].leaf) : nullptr;
  const Index panel =
      observer && whole.is(meta->grad_home) ? observer->panel_rows(meta->observer_slot) : 0;
  if (panel == 0) compute(whole, 0);
  for (Index first = 0; panel > 0 && first < whole.shape(0); first += panel) {
    compute(whole.narrow(0, first, std::min(panel, whole.shape(0) - first)), first);
    observer->on_panel_done(meta->observer_slot);
  }
  set_gradient(input, std::move(whole));
}

void BackwardContext::release_gradient(int input) {
  if (!eager_observer(input)) return;
  node_.inputs[input].delivered = true;
  pass_.deliver_early(node_, input);
}

Node::Node(const char* name, std::span<const Tensor> sources)
    : name(name), sequence(next_sequence()), inputs(sources.size()) {
  Recomputation* checkpoint = Recomputation::current();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Tensor& x = sources[i];
    if (!x.defined()) continue;
    const std::shared_ptr<const Loan>& loan = impl(x).storage->loan;
    if (loan && (loans.empty() || loans.back() != loan)) loans.push_back(loan);
    if (checkpoint != nullptr) checkpoint->watch(x);
    if (!x.requires_grad()) continue;
    const AutogradMeta& meta = autograd_meta(x);
    inputs[i] = {meta.node, meta.node ? Tensor() : x, x.shape(), x.dtype(), x.device(), {}};
    inputs[i].output = meta.output;
  }
}

// Nodes hold earlier ones through their inputs and their rules. The outermost destructor frees all
// those in a loop, since recursion would overflow the stack on a long chain.
Node::~Node() {
  struct Remains {
    std::vector<Input> inputs;
    BackwardRule rule;
  };
  thread_local std::vector<Remains>* pending = nullptr;
  if (pending != nullptr) {
    pending->push_back({std::move(inputs), std::exchange(rule, nullptr)});
    return;
  }
  std::vector<Remains> list;
  pending = &list;
  inputs.clear();
  rule = nullptr;
  while (!list.empty()) {
    const Remains last = std::move(list.back());
    list.pop_back();
  }
  pending = nullptr;
}

bool needs_recording(std::span<const Tensor> inputs) {
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const Tensor& x) { return needs_recording(x); });
}

void attach(const Tensor& result, std::shared_ptr<Node> node, BackwardRule rule) {
  node->rule = std::move(rule);
  AutogradMeta& meta = autograd_meta(result);
  meta.requires_grad = true;
  meta.node = std::move(node);
  meta.output = 0;
}

void attach_all(std::span<const Tensor> results, const std::shared_ptr<Node>& node,
                BackwardRule rule) {
  node->rule = std::move(rule);
  for (int output = 0; output < std::ssize(results); ++output) {
    if (!results[output].defined() || !is_floating(results[output].dtype())) continue;
    AutogradMeta& meta = autograd_meta(results[output]);
    meta.requires_grad = true;
    meta.node = node;
    meta.output = output;
  }
}

BackwardRule with_zeros_for_absent(std::span<const Tensor> results, BackwardRule rule) {
  std::vector<std::optional<std::pair<Shape, TensorOptions>>> kinds(results.size());
  for (std::size_t output = 0; output < results.size(); ++output) {
    const Tensor& x = results[output];
    if (x.defined()) kinds[output] = {x.shape(), {x.dtype(), x.device()}};
  }
  return [kinds = std::move(kinds), rule = std::move(rule)](BackwardContext& context) {
    for (int output = 0; output < std::ssize(kinds); ++output) {
      if (context.gradients[output].defined() || !kinds[output]) continue;
      context.gradients[output] = Tensor::zeros(kinds[output]->first, kinds[output]->second);
    }
    rule(context);
  };
}

void set_zero_gradient(BackwardContext& context, int input) {
  if (context.needs(input)) context.set_gradient(input, context.allocate_gradient(input).zero_());
}

bool visit_border(Node& last, std::uint64_t start, FunctionRef<void(Node::Input&)> visit) {
  std::vector<Node*> nodes{&last};
  std::unordered_set<const Node*> seen;
  bool communicates = false;
  for (std::size_t next = 0; next < nodes.size(); ++next) {
    communicates = communicates || nodes[next]->peers != nullptr;
    for (Node::Input& input : nodes[next]->inputs) {
      if (input.node && input.node->sequence > start) {
        if (seen.insert(input.node.get()).second) nodes.push_back(input.node.get());
      } else if (input.node || input.leaf.defined()) {
        visit(input);
      }
    }
  }
  return communicates;
}

void record(const char* name, const Tensor& result, std::initializer_list<Tensor> inputs,
            BackwardRule rule) {
  attach(result, std::make_shared<Node>(name, inputs), std::move(rule));
}

bool carries_gradient(const char* name, DType result) {
  if (is_complex(result)) {
    fail<TypeError>("{}: autograd does not follow complex numbers; detach() the operand first",
                    name);
  }
  return is_floating(result);
}

Tensor without_derivative(const char* name, const char* reason, const Tensor& result,
                          std::span<const Tensor> inputs) {
  if (!needs_recording(inputs) || !carries_gradient(name, result.dtype())) return result;
  Tensor alias = result.detach();
  attach(alias, std::make_shared<Node>(name, inputs), [name, reason](BackwardContext&) {
    fail<ValueError>("backward: cannot pass through {}: {}", name, reason);
  });
  return alias;
}

}  // namespace detail
}  // namespace hearth
