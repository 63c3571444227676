#pragma once

#include <deque>
#include <functional>
#include <hearth/core/hook.hpp>
#include <hearth/core/state_dict.hpp>
#include <memory>
#include <string>
#include <vector>

namespace hearth::nn {

/// A part of a network. A subclass registers its layers and parameters by name in its constructor,
/// and implements `forward`, or `forward_many` for several inputs or outputs.
///
/// Hearth's layers make their parameters on the current device, from the shared random stream, so a
/// seed gives the same weights on any number of ranks.
class Module {
 public:
  using Tensors = std::vector<Tensor>;
  /// Hooks may replace the inputs, or the outputs.
  using PreHook = std::function<void(Module&, Tensors& inputs)>;
  using PostHook = std::function<void(Module&, const Tensors& inputs, Tensors& outputs)>;

  Module() = default;
  virtual ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  virtual Tensor forward(const Tensor& x);
  virtual Tensors forward_many(const Tensors& inputs);

  /// Runs the forward pass with its hooks, and returns all outputs.
  Tensors call(Tensors inputs);

  /// The same for a module with one output.
  template <class... More>
  Tensor operator()(const Tensor& x, const More&... more) {
    return only_output(call({x, more...}));
  }

  /// Applies the module to each rank's samples. `x` is split along axis 0 or replicated, and the
  /// result is cut as it is. Not collective, but a backward pass sums the parameters' gradients.
  DNDarray operator()(const DNDarray& x);

  // Names are paths, such as "features.0.weight". A tied tensor is listed once, by its first name.
  Tensors parameters() const;
  std::vector<NamedTensor> named_parameters() const;
  std::vector<NamedTensor> named_buffers() const;
  /// Parameters and buffers, tied ones under each of their names.
  std::vector<NamedTensor> named_tensors() const;
  /// Those parameters that are registered in this module itself, and not in a child.
  Tensors own_parameters() const;
  /// This one and all below it, each once.
  std::vector<Module*> modules();

  /// All parameters and buffers, tied ones under each of their names. The entries alias them.
  StateDict state_dict() const;
  /// Copies values in. With `strict` the names must match exactly. If it throws, nothing changed.
  /// Collective if an entry is a split DNDarray.
  void load_state_dict(const StateDict& state, bool strict = true);

  /// Moves parameters, gradients and buffers. They keep their identity, so optimizers and wrappers
  /// follow.
  Module& to(Device device);
  /// Converts the floating ones in the same way.
  Module& to(DType dtype);

  Module& train(bool training = true);
  Module& eval() { return train(false); }
  bool is_training() const { return training_; }

  /// Thaws or freezes all parameters.
  Module& requires_grad_(bool required = true);
  void zero_grad();

  /// A line for each module, with the shapes of its parameters, and then their number.
  std::string summary() const;

  HookHandle register_forward_pre_hook(PreHook hook) { return pre_hooks_.add(std::move(hook)); }
  HookHandle register_forward_hook(PostHook hook) { return post_hooks_.add(std::move(hook)); }

 protected:
  /// Makes a child module, which this one owns.
  template <class Child, class... Args>
  Child& add(const std::string& name, Args&&... args) {
    const auto child = std::make_shared<Child>(std::forward<Args>(args)...);
    register_module(name, child);
    return *child;
  }

  Module& register_module(const std::string& name, std::shared_ptr<Module> child);

  /// These return the tensor's lasting place: assigning another module's parameter to it ties the
  /// two. An undefined tensor holds the place and is not listed.
  Tensor& register_parameter(const std::string& name, const Tensor& value);
  Tensor& register_buffer(const std::string& name, const Tensor& value);

  struct NamedModule {
    std::string name;
    std::shared_ptr<Module> module;
  };
  const std::vector<NamedModule>& children() const { return children_; }

 private:
  enum class Kind : std::uint8_t { parameters, buffers, both };
  using Visitor = std::function<void(const std::string& path, const NamedTensor&)>;

  static Tensor only_output(Tensors outputs);
  void check_new_name(const std::string& name) const;
  void visit(Kind kind, const std::string& path, const Visitor& visitor) const;
  std::vector<NamedTensor> distinct(Kind kind) const;
  void describe(std::string& text, const std::string& indent) const;

  std::deque<NamedTensor> parameters_;
  std::deque<NamedTensor> buffers_;
  std::vector<NamedModule> children_;
  detail::HookList<PreHook> pre_hooks_;
  detail::HookList<PostHook> post_hooks_;
  bool training_ = true;
};

/// Prints the summary.
std::ostream& operator<<(std::ostream& out, const Module& module);

/// Holds modules, which are named "0", "1" and so on. It has no forward pass.
class ModuleList : public Module {
 public:
  class Iterator {
   public:
    Module& operator*() const { return *entry_->module; }
    Iterator& operator++() { return *this = Iterator(entry_ + 1); }
    bool operator==(const Iterator&) const = default;

   private:
    friend class ModuleList;

    explicit Iterator(const NamedModule* entry) : entry_(entry) {}

    const NamedModule* entry_;
  };

  ModuleList() = default;
  ModuleList(std::initializer_list<std::shared_ptr<Module>> modules);

  template <class Child, class... Args>
  Child& append(Args&&... args) {
    return add<Child>(std::to_string(size()), std::forward<Args>(args)...);
  }
  Module& append(std::shared_ptr<Module> child);

  Index size() const { return std::ssize(children()); }
  /// Negative positions count from the end.
  Module& operator[](Index position) const;
  Iterator begin() const { return Iterator(children().data()); }
  Iterator end() const { return Iterator(children().data() + size()); }
};

/// Applies its modules in turn.
class Sequential : public ModuleList {
 public:
  using ModuleList::ModuleList;
  Tensor forward(const Tensor& x) override;
};

}  // namespace hearth::nn
