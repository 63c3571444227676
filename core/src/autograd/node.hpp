#pragma once

#include <hearth/core/grad_mode.hpp>
#include <span>

#include "autograd/lender.hpp"
#include "base/function_ref.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {

class Node;
struct DroppedTensor;

/// Numbers nodes and observers in the order in which they are made.
std::uint64_t next_sequence();

/// Follows the backward passes that reach a leaf. The gradient reducer is one.
class LeafObserver {
 public:
  virtual ~LeafObserver() = default;
  /// What it wants its leaves' gradients multiplied by, from the root on: a loss scale.
  virtual double loss_scale() const = 0;
  /// Before any gradient is computed, with the slots of the observed leaves that the pass reaches,
  /// in the order in which they will be done. `last_use` is the sequence number of the latest node
  /// that used one of them.
  virtual void on_pass_start(std::span<const int> slots, std::uint64_t last_use) = 0;
  /// Before each rule that gives this leaf a gradient. The last moment to give it a home.
  virtual void on_gradient_due(int slot) = 0;
  /// Whether this pass's gradients are added to the leaves, or dropped.
  virtual bool accepts_gradients() const = 0;
  /// In how many rows at a time it would like this leaf's gradient; 0 for all at once.
  virtual Index panel_rows(int slot) const = 0;
  /// The next panel of this leaf's only gradient of the pass is in its home, and will not change.
  virtual void on_panel_done(int slot) = 0;
  /// The pass has added all that it will to this leaf.
  virtual void on_leaf_done(int slot) = 0;
  virtual void on_pass_end() = 0;
  /// An exception is leaving the pass, perhaps on this rank only, so this must not wait.
  virtual void on_pass_failed() = 0;

  /// Observers are told from the latest made to the earliest, so in the same order on all ranks.
  const std::uint64_t sequence = next_sequence();
};

struct AutogradMeta {
  bool requires_grad = false;
  std::shared_ptr<Node> node;  ///< What produced the tensor; null for a leaf.
  int output = 0;              ///< Which of that node's results it is.

  // The rest is for leaves.
  Tensor grad;
  /// If defined, the memory that `grad` lives in whenever there is one: a view into a bucket.
  Tensor grad_home;
  // In the current pass.
  int uses_left = 0;
  double rescale = 1;  ///< Turns the pass's loss scale into this leaf's.
  HookList<std::function<void(const Tensor&)>> hooks;
  std::weak_ptr<LeafObserver> observer;
  int observer_slot = 0;
};

/// Makes the tensor's record if it has none.
AutogradMeta& autograd_meta(const Tensor& x);

/// One cheap pass that gives a storage's values again, from what the graph keeps anyway.
struct StorageRecipe {
  std::function<Tensor()> compute;
  std::uint64_t version;  ///< Of the storage, when it had those values.
};

/// Lets later operations save `compute` in place of a large new `result`, while the returned
/// pointer is kept. `compute` must give the same layout.
std::shared_ptr<const StorageRecipe> offer_recipe(const Tensor& result,
                                                  std::function<Tensor()> compute);

/// A tensor kept for the backward pass, which notices if it has been changed in place since.
class SavedTensor {
 public:
  SavedTensor() = default;
  explicit SavedTensor(const Tensor& x);
  /// Saves a recipe if there is one. For an operation that costs far more than that does.
  static SavedTensor sparingly(const Tensor& x);
  Tensor get(const char* op) const;
  /// Whether nothing else refers to its memory.
  bool is_alone() const;

 private:
  Tensor value_;  ///< Without memory, if that is on loan or there is a recipe.
  std::shared_ptr<const StorageRecipe> recipe_;
  std::uint64_t version_ = 0;
  std::shared_ptr<const Loan> loan_;
  std::ptrdiff_t offset_ = 0;               ///< In the lent or recomputed block, in bytes.
  std::shared_ptr<DroppedTensor> dropped_;  ///< In place of all that, within a checkpoint.
};

/// The gradients of a node's results, undefined where none has arrived.
struct ResultGradients {
  Tensor& operator[](int output);

  Tensor first;
  std::vector<Tensor> others;
};

/// What the engine does for a rule that is running.
class PassServices {
 public:
  /// Passes an input's gradient on, as it does for all after the rule.
  virtual void deliver_early(Node& node, int input) = 0;
  virtual Tensor take_partial_gradient(const Node& node, int input) = 0;
  virtual bool retains_graph() const = 0;

 protected:
  ~PassServices() = default;
};

/// What a backward rule works with. Inputs are numbered as they were given to `record`.
class BackwardContext {
 public:
  BackwardContext(Node& node, ResultGradients& gradients, PassServices& pass)
      : gradient(gradients.first), gradients(gradients), node_(node), pass_(pass) {}

  /// The gradient of the result. Other nodes may hold it too: move it on, but never write to it.
  Tensor& gradient;
  /// Those of all results, where there are several.
  ResultGradients& gradients;

  bool needs(int input) const;
  Tensor saved(const SavedTensor& x) const;
  /// Whether nothing will read `x` after this rule. Ask before `saved`.
  bool may_overwrite(const SavedTensor& x) const { return !pass_.retains_graph() && x.is_alone(); }
  /// What later operations have given an input so far, if anything. The rule must then include it
  /// in that input's gradient, which can spare a pass. It must not write to it.
  Tensor take_partial_gradient(int input) { return pass_.take_partial_gradient(node_, input); }
  /// Uninitialised memory in row order for an input's gradient. For a parameter this is its place
  /// in a bucket where possible, which saves a copy.
  Tensor allocate_gradient(int input);
  /// Hands over an input's gradient. It is summed over broadcast axes and cast, where needed.
  void set_gradient(int input, Tensor value);
  /// Sets an input's gradient by `compute(rows, first)`, which fills `rows` with those from number
  /// `first` on. A large parameter's come in several panels, if an observer can send them early.
  void compute_gradient(int input, FunctionRef<void(const Tensor& rows, Index first)> compute);
  /// Lets an observer have a parameter's gradient now, to send while the rule goes on.
  void release_gradient(int input);

 private:
  /// The input's observer, unless a hook has to see its gradient first, after the rule.
  std::shared_ptr<LeafObserver> eager_observer(int input) const;

  Node& node_;
  PassServices& pass_;
};

using BackwardRule = std::function<void(BackwardContext&)>;

/// The rule of an operation that only copies, casts or broadcasts its one input.
inline void pass_gradient_on(BackwardContext& context) {
  context.set_gradient(0, std::move(context.gradient));
}

/// The ranks that run a node together, since its rule communicates.
struct Peers {
  const void* group;    ///< Equal for the nodes of one communicator.
  std::uint64_t label;  ///< Equal on all ranks for one node.
  /// Throws on all ranks unless they give the same labels. Collective.
  std::function<void(std::span<const std::uint64_t> labels)> agree;
};

/// One recorded operation.
class Node {
 public:
  struct Input {
    std::shared_ptr<Node> node;  ///< Its producer, or
    Tensor leaf;                 ///< the leaf itself, or neither if it needs no gradient.
    Shape shape;
    DType dtype = float32;
    Device device;
    Tensor gradient;         ///< Set by the rule.
    bool delivered = false;  ///< Whether the rule has released it.
    int output = 0;          ///< Which result of the producer it is.
    double scale = 1;        ///< Multiplies a leaf's gradient.
  };

  Node(const char* name, std::span<const Tensor> inputs);
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const char* name;
  std::uint64_t sequence;  ///< Backward runs nodes from the latest to the earliest.
  std::vector<Input> inputs;
  std::vector<std::shared_ptr<const Loan>> loans;  ///< Those of its inputs, tracked or not.
  BackwardRule rule;                               ///< Empty once a backward pass has freed it.
  /// Whether the rule runs though no gradient has arrived, as it may have on other ranks.
  bool always_runs = false;
  std::unique_ptr<const Peers> peers;
  std::vector<Loan> borrowed_by_rule;  ///< What the rule will itself acquire, in that order.
};

/// Records again until the end of the scope, as within a backward pass.
class [[nodiscard]] WithGrad {
 public:
  WithGrad();
  ~WithGrad();
  WithGrad(const WithGrad&) = delete;
  WithGrad& operator=(const WithGrad&) = delete;

 private:
  bool was_enabled_;
};

/// A ValueError if it is gone.
std::shared_ptr<Lender> lender_of(const Loan& loan);

/// Whether an operation on these tensors is to be recorded. Undefined ones are passed over.
bool needs_recording(std::span<const Tensor> inputs);
template <class... Tensors>
bool needs_recording(const Tensor& first, const Tensors&... rest) {
  const auto wanted = [](const Tensor& x) { return x.defined() && x.requires_grad(); };
  return (wanted(first) || ... || wanted(rest)) && is_grad_enabled();
}

/// Makes `node` the producer of `result`, which must be a new tensor.
void attach(const Tensor& result, std::shared_ptr<Node> node, BackwardRule rule);

/// The same for several results. Those that are undefined or not floating stay untracked.
void attach_all(std::span<const Tensor> results, const std::shared_ptr<Node>& node,
                BackwardRule rule);

/// `rule`, given zeros for each of `results` whose gradient has not arrived.
BackwardRule with_zeros_for_absent(std::span<const Tensor> results, BackwardRule rule);

/// Gives an input a gradient of zeros.
void set_zero_gradient(BackwardContext& context, int input);

/// Calls `visit` with each tracked input that leads out of a part of the graph: `last`, and the
/// nodes behind it that were made after `start`. Returns whether any of those nodes communicates.
bool visit_border(Node& last, std::uint64_t start, FunctionRef<void(Node::Input&)> visit);

/// Records that `result` came from `inputs`. Call it only if `needs_recording`.
void record(const char* name, const Tensor& result, std::initializer_list<Tensor> inputs,
            BackwardRule rule);

/// Runs the backward pass from `root`, whose gradient has its shape, dtype and device.
void run_backward(const Tensor& root, Tensor gradient, bool retain_graph);

/// Whether a result of tracked operands has a gradient. A complex one is a TypeError.
bool carries_gradient(const char* name, DType result);

/// For an operation without a derivative: if any input is tracked and `result` is floating, returns
/// an alias of it that makes a backward pass fail with `reason`, rather than lose a gradient.
Tensor without_derivative(const char* name, const char* reason, const Tensor& result,
                          std::span<const Tensor> inputs);

}  // namespace hearth::detail
