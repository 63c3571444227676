#include <hearth/hearth.hpp>

#include "cases.hpp"
#include "gpt/model.hpp"
#include "strategies.hpp"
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

ht::Tensor random_inputs(const Recipe& recipe, const Options& options) {
  ht::Shape shape = recipe.sample;
  shape.insert_at(0, options.global_batch(recipe.batch_size));
  return (recipe.reads_text() ? ht::random::randint(0, recipe.classes, shape, options.split(0))
                              : ht::random::randn(shape, options.split(0)))
      .larray();
}

ht::Tensor random_labels(const Recipe& recipe, const Options& options) {
  const ht::Shape shape{options.global_batch(recipe.batch_size),
                        recipe.reads_text() ? recipe.sample[0] : 1};
  return ht::random::randint(0, recipe.classes, shape, options.split(0)).larray().flatten();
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
      : comm_(options.comm),
        bf16_(recipe.bf16),
        captures_(captures),
        inputs_(random_inputs(recipe, options)),
        labels_(random_labels(recipe, options)),
        net_(make_net(recipe)),
        local_(make_optimizer(recipe, *net_)),
        strategy_(make_strategy(options.sync, *net_, *local_, comm_)),
        captured_([this](const ht::Tensor& x, const ht::Tensor& y) { return step_on(x, y); }),
        first_loss_(sum_over_ranks(step())) {
    // So that no exchange is in flight where a count of the traffic starts or ends.
    for (ht::Index done = 1; done < period(); ++done) step();
  }

  ht::Index samples() const { return inputs_.shape(0); }
  ht::Index period() const { return strategy_->period(); }

  ht::Tensor step() { return captures_ ? captured_(inputs_, labels_) : step_on(inputs_, labels_); }

  bool has_learnt_in_step() {
    bool right = false;
    // With momentum, the loss on one batch has spikes.
    for (int tries = 0; tries < 20 && !right; ++tries) right = sum_over_ranks(step()) < first_loss_;
    strategy_->finish();
    for (const ht::Tensor& parameter : net_->parameters()) {
      const ht::Tensor first = parameter.detach().clone();
      comm_.broadcast(first);
      right = ht::all(parameter.detach() == first) && right;
    }
    return right;
  }

 private:
  ht::Tensor step_on(const ht::Tensor& inputs, const ht::Tensor& labels) {
    const auto precision = ht::autocast(ht::bfloat16, bf16_);
    return strategy_->step(inputs, [&](const ht::Tensor& logits) {
      return ht::nn::functional::cross_entropy(logits.flatten(0, -2), labels);
    });
  }

  double sum_over_ranks(const ht::Tensor& loss) const {
    const ht::Tensor total = loss.detach().clone();
    comm_.allreduce(total);
    return total.item<double>();
  }

  ht::Communicator comm_;
  bool bf16_, captures_;
  ht::Tensor inputs_;
  ht::Tensor labels_;
  std::unique_ptr<ht::nn::Module> net_;
  std::unique_ptr<ht::optim::Optimizer> local_;
  std::unique_ptr<Strategy> strategy_;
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
  for (const Recipe& recipe : recipes()) {
    for (const bool captures : {false, true}) {
      cases[std::string(recipe.model) + (captures ? "-captured" : "")] =
          [=](const Options& options) {
            const auto training = std::make_shared<Training>(recipe, captures, options);
            return Workload{[=] { training->step(); },
                            [=] { return training->has_learnt_in_step(); }, training->samples(), 0,
                            training->period()};
          };
    }
  }
  return cases;
}

}  // namespace bench
