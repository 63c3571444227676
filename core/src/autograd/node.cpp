#include "autograd/node.hpp"

#include <algorithm>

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

SavedTensor::SavedTensor(const Tensor& x) : value_(x.detach()), version_(impl(x).storage->version) {
  const std::shared_ptr<const Loan>& loan = impl(x).storage->loan;
  if (!loan) return;
  loan_ = loan;
  offset_ = impl(x).data - loan->start;
  version_ = lender_of(*loan)->version();
  value_ = make_tensor(nullptr, nullptr, x.shape(), x.strides(), x.dtype(), x.device());
}

Tensor SavedTensor::get(const char* op) const {
  const std::shared_ptr<Lender> lender = loan_ ? lender_of(*loan_) : nullptr;
  if ((lender ? lender->version() : impl(value_).storage->version.load()) != version_) {
    fail<ValueError>(
        "backward: a tensor of shape {} that {} needs was changed in place after the forward pass",
        value_.shape(), op);
  }
  if (!lender) return value_;
  const TensorImpl& block = impl(lender->values(loan_->block));
  return make_tensor(block.storage, block.data + offset_, value_.shape(), value_.strides(),
                     value_.dtype(), value_.device());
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
  if (!leaf.defined() || !leaf.requires_grad()) return nullptr;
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
  deliver_(input);
}

Node::Node(const char* name, std::span<const Tensor> sources)
    : name(name), sequence(next_sequence()), inputs(sources.size()) {
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Tensor& x = sources[i];
    if (!x.defined()) continue;
    const std::shared_ptr<const Loan>& loan = impl(x).storage->loan;
    if (loan && (loans.empty() || loans.back() != loan)) loans.push_back(loan);
    if (!x.requires_grad()) continue;
    const auto& producer = autograd_meta(x).node;
    inputs[i] = {producer, producer ? Tensor() : x, x.shape(), x.dtype(), x.device(), {}};
  }
}

// Frees a chain in a loop, since recursion would overflow the stack on a long one.
Node::~Node() {
  std::vector<std::shared_ptr<Node>> orphans;
  const auto adopt = [&](Node& node) {
    for (Input& input : node.inputs) {
      if (input.node.use_count() == 1) orphans.push_back(input.node);
      input.node = nullptr;
    }
  };
  adopt(*this);
  while (!orphans.empty()) {
    const std::shared_ptr<Node> last = std::move(orphans.back());
    orphans.pop_back();
    adopt(*last);
  }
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
}

void record(const char* name, const Tensor& result, std::initializer_list<Tensor> inputs,
            BackwardRule rule) {
  attach(result, std::make_shared<Node>(name, inputs), std::move(rule));
}

Tensor without_derivative(const char* name, const char* reason, const Tensor& result,
                          std::span<const Tensor> inputs) {
  if (!needs_recording(inputs)) return result;
  if (is_complex(result.dtype())) {
    fail<TypeError>("{}: autograd does not follow complex numbers; detach() the operand first",
                    name);
  }
  if (!is_floating(result.dtype())) return result;
  Tensor alias = result.detach();
  attach(alias, std::make_shared<Node>(name, inputs), [name, reason](BackwardContext&) {
    fail<ValueError>("backward: cannot pass through {}: {}", name, reason);
  });
  return alias;
}

}  // namespace detail
}  // namespace hearth
