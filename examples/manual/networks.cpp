// The snippets on gradients, layers and optimizers.

#include "manual.hpp"

namespace manual {
namespace {

ht::Tensor random_tensor(const ht::Shape& shape) { return ht::random::randn(shape).larray(); }

void gradients() {
  const ht::Tensor x = ht::Tensor::zeros({3});
  // [backward]
  auto w = ht::Tensor::ones({3}).requires_grad_();
  ht::sum(ht::tanh(x * w)).backward();
  ht::Tensor gradient = w.grad();  // Undefined until a pass reaches it.
  // [/backward]
  expect(array_equal(gradient, x));

  const auto u = ht::ones({7}, {.split = 0});
  const auto observed = 3 * u;
  // [split-backward]
  auto k = ht::full({}, 0.2).requires_grad_();  // Replicated.
  ht::mean(square(k * u - observed)).backward();
  ht::optim::SGD(std::vector{k.larray()}, {.lr = 0.5}).step();
  // [/split-backward]
  expect(allclose(k, ht::full({}, 3.0)));
}

void module_on_split_array() {
  ht::nn::Linear net(3, 1);
  const auto x = random_rows({7, 3});
  const auto y = net(x).detach() - 1;
  // [module-backward]
  ht::mean(square(net(x) - y)).backward();  // x and y are split along axis 0.
  // [/module-backward]
  expect(allclose(net.bias.grad(), ht::Tensor::full({1}, 2.0)));
}

void own_derivative() {
  const auto x = ht::Tensor::full({}, 2.0).requires_grad_();
  // [function]
  const auto forward = [](ht::FunctionContext& context, const auto& in) {
    context.save_for_backward({in[0]});
    return std::vector{in[0] * in[0] * in[0]};
  };
  const auto backward = [](const ht::FunctionContext& context, const auto& dy) {
    return std::vector{3 * square(context.saved_tensors()[0]) * dy[0]};
  };
  const ht::Function cube{.name = "cube", .forward = forward, .backward = backward};
  ht::Tensor y = cube(x);  // Or cube.apply({x}), for several outputs.
  // [/function]
  y.backward();
  expect(y.item<float>() == 8 && x.grad().item<float>() == 12);
}

void activation_checkpointing() {
  ht::nn::Linear block(3, 3);
  ht::Tensor x = random_tensor({2, 3});
  const auto run_stage = [](const ht::DNDarray& u, const ht::DNDarray& k) { return u * k; };
  auto u = ht::ones({7}, {.split = 0});
  const auto k = ht::ones({}).requires_grad_();
  const auto f = [](const std::vector<ht::Tensor>& in) { return std::vector{in[0] * in[1]}; };
  const ht::Tensor a = ht::Tensor::ones({}).requires_grad_();
  const ht::Tensor b = ht::Tensor::full({}, 5.0);
  // [recompute]
  x = ht::checkpoint(block, x);              // A module, or any callable.
  u = ht::checkpoint(run_stage, u, k);       // DNDarrays too.
  auto outputs = ht::checkpoint(f, {a, b});  // f takes and returns a vector.
  // [/recompute]
  (sum(x) + outputs[0]).backward();
  sum(u).backward();
  expect(all(block.bias.grad() == 2) && k.grad() == 7 && a.grad() == 5);
}

// [module]
class Mlp : public ht::nn::Module {
 public:
  Mlp()
      : hidden_(add<ht::nn::Linear>("hidden", 784, 256)),
        head_(add<ht::nn::Linear>("head", 256, 10)) {}
  ht::Tensor forward(const ht::Tensor& x) override { return head_(relu(hidden_(x))); }

 private:
  ht::nn::Linear& hidden_;  // Owned by the Module.
  ht::nn::Linear& head_;
};
// [/module]

void own_module() {
  Mlp net;
  expect(net(random_tensor({2, 784})).shape(1) == 10);
  expect(net.summary().find("203530 parameters, 203530 trainable") != std::string::npos);
}

void attention() {
  const ht::Tensor x = random_tensor({2, 5, 256});
  const ht::Tensor padding = ht::Tensor::zeros({2, 5}, {.dtype = ht::bool_});
  // [attention]
  ht::nn::TransformerEncoderLayer layer(256, 8, {.activation = "gelu", .batch_first = true});
  ht::nn::TransformerEncoder encoder(layer, 6);      // Six copies of it.
  ht::Tensor y = encoder(x, ht::Tensor(), padding);  // No mask of pairs, and one of padded keys.
  // [/attention]
  expect(y.shape() == x.shape() && encoder.parameters().size() == 6 * layer.parameters().size());
}

void convolutional_layers() {
  const ht::nn::Batch batch{random_tensor({2, 64, 8, 8})};
  // [augmentation]
  const ht::Tensor x = F::random_horizontal_flip(F::random_crop(batch[0], 4));
  // [/augmentation]
  expect(x.shape() == batch[0].shape());

  ht::nn::Conv2d conv(64, 64, 1);
  ht::nn::Embedding table(100, 8);
  // [initialisers]
  namespace init = ht::nn::init;
  init::kaiming_normal_(conv.weight,
                        {.mode = init::FanMode::fan_out, .nonlinearity = init::Nonlinearity::relu});
  init::trunc_normal_(table.weight, {.std = 0.02});
  // [/initialisers]
  expect(stddev(table.weight).item<double>() < 0.03);

  const ht::Tensor& shortcut = x;
  // [fused-norm]
  ht::nn::BatchNorm2d norm(64, {.relu = true});
  auto y = norm(conv(x), shortcut);  // relu(batch_norm(conv(x)) + shortcut), or without a shortcut.
  // [/fused-norm]
  expect(allclose(y, relu(ht::nn::BatchNorm2d(64)(conv(x)) + shortcut), {.atol = 1e-5}));
}

void schedules() {
  ht::nn::Linear net(3, 2);
  const int epochs = 2;
  // [optimizer]
  ht::optim::AdamW adam(net.parameters(), {.lr = 1e-3, .weight_decay = 0.1});
  ht::optim::CosineAnnealingLR schedule(adam, {.T_max = epochs});
  // [/optimizer]
  std::vector<ht::Tensor> half_gradients;
  std::vector<ht::Tensor> half_weights;
  for (const ht::Tensor& parameter : net.parameters()) {
    half_gradients.push_back(ht::Tensor::ones(parameter.shape(), {.dtype = ht::float16}));
    half_weights.push_back(ht::Tensor::zeros(parameter.shape(), {.dtype = ht::float16}));
  }
  // [step]
  adam.step({.grads = half_gradients, .grad_scale = 1024, .output_params = half_weights});
  // [/step]
  schedule.step();
  expect(array_equal(half_weights[0], net.weight.astype(ht::float16)));
  expect(adam.param_groups()[0].at("lr") < 1e-3);
}

void groups() {
  const ht::nn::Linear net(3, 2);
  const std::vector weights{net.weight};
  const std::vector biases{net.bias};
  // [groups]
  using ht::optim::ParamGroup;
  ht::optim::Adam adam({ParamGroup{weights}, ParamGroup{biases, {{"wd_mult", 0}}}},
                       {.weight_decay = 0.1});
  adam.param_groups()[0].at("lr") = 1e-4;
  // [/groups]
  expect(adam.param_groups()[1].at("lr") == 1e-3 && adam.param_groups()[1].at("wd_mult") == 0);
}

void offload() {
  ht::nn::Linear net(3, 2);
  // [offload]
  ht::optim::HybridDeviceOptimizer optimizer(net.parameters(), ht::optim::AdamOptions{.lr = 1e-4},
                                             {.offload_fraction = 0.5});
  // [/offload]
  const ht::Tensor before = net.bias.detach().clone();
  sum(net(random_tensor({2, 3}))).backward();
  optimizer.step();
  expect(all(net.bias < before).item<bool>());
}

}  // namespace

void run_networks() {
  gradients();
  module_on_split_array();
  own_derivative();
  activation_checkpointing();
  own_module();
  attention();
  convolutional_layers();
  schedules();
  groups();
  offload();
}

}  // namespace manual
