#include <hearth/hearth.hpp>

#include "cases.hpp"
#include "gpt/model.hpp"
#include "train/models.hpp"

namespace bench {
namespace {

namespace ht = hearth;

struct Recipe {
  const char* model;
  ht::Shape sample;  ///< An image, or a row of tokens.
  ht::Index classes;
  ht::Index batch_size;
  bool bf16 = false;

  bool reads_text() const { return sample.size() == 1; }
};

const std::vector<Recipe>& recipes() {
  static const std::vector<Recipe> all{{"lenet", {1, 28, 28}, 10, 64},
                                       {"mlp", {1, 28, 28}, 10, 64},
                                       {"resnet20", {3, 32, 32}, 10, 64},
                                       {"resnet18", {3, 32, 32}, 10, 256, true},
                                       {"resnet50", {3, 224, 224}, 1000, 128, true},
                                       {"gpt", {1024}, 50257, 16, true}};
  return all;
}

ht::Tensor random_inputs(const Recipe& recipe) {
  ht::Shape shape = recipe.sample;
  shape.insert_at(0, recipe.batch_size);
  return (recipe.reads_text() ? ht::random::randint(0, recipe.classes, shape, {.is_split = 0})
                              : ht::random::randn(shape, {.is_split = 0}))
      .larray();
}

ht::Tensor random_labels(const Recipe& recipe) {
  const ht::Index count = recipe.batch_size * (recipe.reads_text() ? recipe.sample[0] : 1);
  return ht::random::randint(0, recipe.classes, {count}, {.is_split = 0}).larray();
}

std::unique_ptr<ht::nn::Module> make_net(const Recipe& recipe) {
  if (recipe.reads_text()) return std::make_unique<example::gpt::Model>();
  return example::make_model(recipe.model, recipe.sample, recipe.classes);
}

std::unique_ptr<ht::optim::Optimizer> make_optimizer(const Recipe& recipe,
                                                     const ht::nn::Module& net) {
  if (recipe.reads_text()) {
    return std::make_unique<ht::optim::AdamW>(net.parameters(),
                                              ht::optim::AdamWOptions{.lr = 1e-4});
  }
  return std::make_unique<ht::optim::SGD>(net.parameters(),
                                          ht::optim::SGDOptions{.lr = 0.01, .momentum = 0.9});
}

/// Steps on one random batch.
class Training {
 public:
  Training(const Recipe& recipe, bool captures, const Options& options)
      : bf16_(recipe.bf16),
        captures_(captures),
        inputs_(random_inputs(recipe)),
        labels_(random_labels(recipe)),
        net_(make_net(recipe)),
        local_(make_optimizer(recipe, *net_)),
        optimizer_(*local_),
        model_(*net_, ht::Communicator::world(), optimizer_,
               {.blocking_parameter_updates = options.blocking}),
        captured_([this](const ht::Tensor& x, const ht::Tensor& y) { return step_on(x, y); }),
        first_loss_(mean_over_ranks(step())) {}

  ht::Tensor step() { return captures_ ? captured_(inputs_, labels_) : step_on(inputs_, labels_); }

  bool has_learnt_in_step() {
    bool right = mean_over_ranks(step()) < first_loss_;
    for (const ht::Tensor& parameter : net_->parameters()) {
      const ht::Tensor everyones = model_.comm().allgather(parameter.detach());
      right = ht::all(everyones == everyones[0]) && right;
    }
    return right;
  }

 private:
  ht::Tensor step_on(const ht::Tensor& inputs, const ht::Tensor& labels) {
    const auto precision = ht::autocast(ht::bfloat16, bf16_);
    optimizer_.zero_grad();
    ht::Tensor loss = ht::nn::functional::cross_entropy(model_(inputs).flatten(0, -2), labels);
    loss.backward();
    optimizer_.step();
    return loss;
  }

  double mean_over_ranks(const ht::Tensor& loss) const {
    return ht::mean(model_.comm().allgather(loss.detach())).item<double>();
  }

  bool bf16_, captures_;
  ht::Tensor inputs_;
  ht::Tensor labels_;
  std::unique_ptr<ht::nn::Module> net_;
  std::unique_ptr<ht::optim::Optimizer> local_;
  ht::optim::DataParallelOptimizer optimizer_;
  ht::nn::DataParallel model_;
  ht::Captured<std::function<ht::Tensor(const ht::Tensor&, const ht::Tensor&)>> captured_;
  double first_loss_;
};

}  // namespace

bool needs_gpu(const std::string& name) {
  return name.ends_with("-captured") || std::ranges::any_of(recipes(), [&](const Recipe& recipe) {
           return recipe.bf16 && recipe.model == name;
         });
}

Cases training_cases() {
  Cases cases;
  for (const Recipe& usual : recipes()) {
    for (const bool captures : {false, true}) {
      cases[std::string(usual.model) + (captures ? "-captured" : "")] =
          [=](const Options& options) {
            Recipe recipe = usual;
            recipe.batch_size = options.batch_size.value_or(usual.batch_size);
            const auto training = std::make_shared<Training>(recipe, captures, options);
            return Workload{[=] { training->step(); },
                            [=] { return training->has_learnt_in_step(); }, recipe.batch_size};
          };
    }
  }
  return cases;
}

}  // namespace bench
