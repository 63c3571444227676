#include <hearth/hearth.hpp>

#include "cases.hpp"
#include "train/models.hpp"

namespace bench {
namespace {

namespace ht = hearth;

/// Steps of SGD with momentum on one random batch.
class Training {
 public:
  Training(const std::string& name, const Options& options)
      : images_(ht::random::randn({options.batch_size, 1, 28, 28}, {.is_split = 0}).larray()),
        labels_(ht::random::randint(0, 10, {options.batch_size}, {.is_split = 0}).larray()),
        net_(example::make_model(name, {1, 28, 28}, 10)),
        sgd_(net_->parameters(), {.lr = 0.01, .momentum = 0.9}),
        optimizer_(sgd_),
        model_(*net_, ht::Communicator::world(), optimizer_,
               {.blocking_parameter_updates = options.blocking}),
        first_loss_(mean_over_ranks(step())) {}

  ht::Tensor step() {
    optimizer_.zero_grad();
    ht::Tensor loss = ht::nn::functional::cross_entropy(model_(images_), labels_);
    loss.backward();
    optimizer_.step();
    return loss;
  }

  bool has_learnt_in_step() {
    bool right = mean_over_ranks(step()) < first_loss_;
    for (const ht::Tensor& parameter : net_->parameters()) {
      const ht::Tensor everyones = model_.comm().allgather(parameter.detach());
      right = ht::all(everyones == everyones[0]) && right;
    }
    return right;
  }

 private:
  double mean_over_ranks(const ht::Tensor& loss) const {
    return ht::mean(model_.comm().allgather(loss.detach())).item<double>();
  }

  ht::Tensor images_;
  ht::Tensor labels_;
  std::unique_ptr<ht::nn::Module> net_;
  ht::optim::SGD sgd_;
  ht::optim::DataParallelOptimizer optimizer_;
  ht::nn::DataParallel model_;
  double first_loss_;
};

}  // namespace

Cases training_cases() {
  Cases cases;
  for (const char* name : {"lenet", "mlp"}) {
    cases[name] = [name](const Options& options) {
      const auto training = std::make_shared<Training>(name, options);
      return Workload{[=] { training->step(); }, [=] { return training->has_learnt_in_step(); },
                      options.batch_size};
    };
  }
  return cases;
}

}  // namespace bench
