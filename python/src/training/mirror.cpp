#include "training/mirror.hpp"

#include <hearth/core/activation_checkpoint.hpp>
#include <hearth/nn/normalization.hpp>
#include <hearth/nn/sharding.hpp>

#include "base/check.hpp"
#include "training/held.hpp"

namespace hearth::python {
namespace {

using Tensors = nn::Module::Tensors;

/// The Python forward pass of the next mirror that this thread calls. No mirror owns its Python
/// module, which would be a cycle that the collector cannot see.
class NextForward {
 public:
  explicit NextForward(nb::handle function)
      : function_(function), outer_(std::exchange(next, this)) {}
  ~NextForward() { next = outer_; }
  NextForward(const NextForward&) = delete;
  NextForward& operator=(const NextForward&) = delete;

  static Tensors run(const Tensors& inputs) {
    const nb::gil_scoped_acquire locked;
    NextForward& call = *next;
    call.result_ = call.function_(inputs.empty() ? Tensor() : inputs[0]);
    Tensor output;
    return load(call.result_, output) ? Tensors{output} : Tensors{};
  }
  const nb::object& result() const { return result_; }

 private:
  static inline thread_local NextForward* next = nullptr;

  nb::handle function_;
  NextForward* outer_;
  nb::object result_;
};

/// Wrappers know batch norms by their class, which is therefore the `Base` of theirs.
template <class Base>
class Reflection final : public Base {
 public:
  Reflection() = default;
  explicit Reflection(const nn::BatchNormOptions& options) : Base(1, options) {
    parameters_ = {{"weight", &this->weight}, {"bias", &this->bias}};
    buffers_ = {{"running_mean", &this->running_mean},
                {"running_var", &this->running_var},
                {"num_batches_tracked", &this->num_batches_tracked}};
  }

  Tensors forward_many(const Tensors& inputs) override { return NextForward::run(inputs); }

  void reflect(const Mirror::Members& parameters, const Mirror::Members& buffers,
               const Mirror::Children& children) {
    for (const auto& [name, child] : children) {
      const std::vector<nn::Module*> below = child.module->modules();
      if (std::find(below.begin(), below.end(), this) == below.end()) continue;
      detail::fail<ValueError>("module: the child \"{}\" holds its own parent", name);
    }
    // A C++ module never loses a child, so its base offers no way to.
    const_cast<std::vector<typename Base::NamedModule>&>(this->children()).clear();
    refill(parameters_, parameters, &Reflection::register_parameter);
    refill(buffers_, buffers, &Reflection::register_buffer);
    for (const auto& [name, child] : children) this->register_module(name, child.module);
  }

 private:
  using Places = std::map<std::string, Tensor*>;

  void refill(Places& places, const Mirror::Members& members, auto add_place) {
    for (const auto& [name, place] : places) *place = Tensor();
    for (const auto& [name, x] : members) {
      if (!places.contains(name)) places.emplace(name, &(this->*add_place)(name, Tensor()));
      *places.at(name) = x;
    }
  }

  Places parameters_;
  Places buffers_;
};

template <class Base>
Mirror new_mirror(const auto&... options) {
  const auto module = std::make_shared<Reflection<Base>>(options...);
  return {module, [&own = *module](const auto&... members) { own.reflect(members...); }};
}

/// Registering is what shards a parameter under a ShardedInit.
struct Registrar : nn::Module {
  explicit Registrar(const Mirror::Members& parameters) {
    for (auto [name, x] : parameters) {
      const bool is_trained = x.requires_grad();
      std::replace(name.begin(), name.end(), '.', ' ');
      register_parameter(name, x).requires_grad_(is_trained);
    }
  }
};

HEARTH_BINDINGS(mirror, "training", m) {
  using M = const Mirror&;
  nb::class_<Mirror>(m, "Mirror")
      .def("reflect",
           [](M mirror, const Mirror::Members& parameters, const Mirror::Members& buffers,
              const Mirror::Children& children) { mirror.reflect(parameters, buffers, children); })
      .def(
          "call",
          [](M mirror, nb::handle forward, const std::optional<Tensor>& batch) {
            return call_through(*mirror.module, forward, batch);
          },
          nb::arg("forward"), nb::arg("batch").none())
      .def("call_on_array",
           [](M mirror, nb::handle forward, const DNDarray& x) {
             const NextForward next(forward);
             const Unlocked scope;
             return (*mirror.module)(x);
           })
      .def(
          "move", [](M mirror, Device device) { mirror.module->to(sanitize_device(device)); },
          unlocked)
      .def(
          "convert", [](M mirror, DType dtype) { mirror.module->to(dtype); }, unlocked);
  m.def("new_mirror", [](const std::string& statistics) {
    const nn::BatchNormOptions bare{.affine = false, .track_running_stats = false};
    if (statistics == "own") return new_mirror<nn::BatchNorm1d>(bare);
    if (statistics == "shared") return new_mirror<nn::SyncBatchNorm>(bare);
    return new_mirror<nn::Module>();
  });
  m.def("check_present", [](const Tensor& x) { x.raw_data(); });
  m.def("outdate_recordings", &detail::outdate_recordings);

  nb::class_<TrainingScope>(m, "TrainingScope")
      .def(
          "close", [](TrainingScope& scope) { scope.open.reset(); }, unlocked);
  m.def("open_sharded_init", [](const Communicator& comm) {
    return TrainingScope{std::make_shared<nn::ShardedInit>(comm)};
  });
  m.def(
      "open_gathered",
      [](const Tensors& parameters) {
        return TrainingScope{std::make_shared<nn::GatheredParameters>(parameters)};
      },
      unlocked);
  m.def(
      "shard_if_asked", [](const Mirror::Members& parameters) { const Registrar all(parameters); },
      unlocked);
}

}  // namespace

nb::object call_through(nn::Module& module, nb::handle forward,
                        const std::optional<Tensor>& batch) {
  const NextForward next(forward);
  {
    const Unlocked scope;
    module.call(batch ? Tensors{*batch} : Tensors{});
  }
  return next.result();
}

}  // namespace hearth::python
