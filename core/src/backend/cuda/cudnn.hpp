#pragma once

#include "backend/cuda/cudnn_graph.hpp"
#include "backend/cuda/libraries.hpp"
#include "backend/layer_kernels.hpp"

namespace hearth::detail::cuda {

class Cudnn {
 public:
  explicit Cudnn(Launcher& gpu) : library_(gpu) {}

  void conv(const ConvPassCall& call);
  bool attends(const AttentionCall& call, bool with_backward);
  void attention(const AttentionCall& call);
  void attention_backward(const AttentionCall& call);

 private:
  const std::optional<dnn::Plan>& attention_plan(const AttentionCall& call, bool backward);
  void run_attention(const AttentionCall& call, bool backward);

  dnn::Library library_;
  KeyedCache<dnn::Plan> conv_plans_;
  KeyedCache<std::optional<dnn::Plan>> attention_plans_;
};

}  // namespace hearth::detail::cuda
