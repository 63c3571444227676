// Gives a checkpointed function's second run the state that its first one saw.

#include <hearth/core/activation_checkpoint.hpp>
#include <hearth/core/autocast.hpp>
#include <hearth/core/random.hpp>

#include "autograd/recomputation.hpp"

namespace hearth {
namespace {

using Tensors = std::vector<Tensor>;
using Arrays = std::vector<DNDarray>;

/// Puts the random streams back to an earlier state while it lives.
class Rewind {
 public:
  explicit Rewind(const random::State& earlier) { random::set_state(earlier); }
  ~Rewind() { random::set_state(latest_); }
  Rewind(const Rewind&) = delete;
  Rewind& operator=(const Rewind&) = delete;

 private:
  random::State latest_ = random::get_state();
};

/// Arrays without their shards.
using Layouts = std::vector<std::pair<Partition, Communicator>>;

Tensors shards_of(const Arrays& arrays, Layouts& layouts) {
  Tensors shards;
  layouts.clear();
  for (const DNDarray& x : arrays) {
    shards.push_back(x.local());
    layouts.emplace_back(x.partition(), x.comm());
  }
  return shards;
}

Arrays arrays_of(const Tensors& shards, const Layouts& layouts) {
  Arrays arrays;
  for (std::size_t k = 0; k < shards.size(); ++k) {
    arrays.emplace_back(shards[k], layouts[k].first, layouts[k].second);
  }
  return arrays;
}

}  // namespace

bool is_recomputing() { return detail::Recomputation::is_repeating(); }

Tensors checkpoint(const std::function<Tensors(const Tensors&)>& function, const Tensors& inputs) {
  if (!is_grad_enabled()) return function(inputs);
  const auto again = [function, streams = random::get_state(),
                      precision = get_autocast_dtype()](const Tensors& same_inputs) {
    const Rewind rewind(streams);
    const Autocast scope(precision.value_or(float16), precision.has_value());
    return function(same_inputs);
  };
  return detail::Recomputation::run(function, again, inputs);
}

Arrays checkpoint(const std::function<Arrays(const Arrays&)>& function, const Arrays& inputs) {
  Layouts of_inputs;
  const Tensors shards = shards_of(inputs, of_inputs);
  const auto of_outputs = std::make_shared<Layouts>();
  const auto on_shards = [function, of_inputs, of_outputs](const Tensors& own) {
    return shards_of(function(arrays_of(own, of_inputs)), *of_outputs);
  };
  return arrays_of(checkpoint(on_shards, shards), *of_outputs);
}

}  // namespace hearth
