// cuDNN recognises attention by the pattern of its steps, and runs it as one kernel that never
// stores the scores. So the steps here keep to the order that its manual gives.

#include <hearth/core/device.hpp>
#include <limits>

#include "backend/cuda/cudnn.hpp"
#include "base/check.hpp"

namespace hearth::detail::cuda {
namespace {

using namespace dnn;

/// The tensors that have memory.
enum Id : std::uint8_t {
  q_id = 1,
  k_id,
  v_id,
  out_id,
  statistics_id,
  scale_id,
  masked_id,
  one_id,
  dq_id,
  dk_id,
  dv_id,
  dout_id,
  row_sums_id,
  dq_sums_id,
  first_virtual_id
};

struct Value {
  cudnnBackendDescriptor_t handle;
  Shape shape;
};

Shape last_two_swapped(const Shape& shape) { return {shape[0], shape[1], shape[3], shape[2]}; }

Shape column_of(Shape shape) {
  shape[3] = 1;
  return shape;
}

class AttentionGraph {
 public:
  AttentionGraph(const AttentionCall& call, bool backward)
      : call_(call),
        type_(data_type(call.dtype)),
        queries_{call.batch, call.heads, call.queries, call.width},
        keys_{call.batch, call.heads, call.keys, call.width},
        scores_{call.batch, call.heads, call.queries, call.keys},
        q_(heads(q_id, queries_, call.q)),
        k_transposed_(heads(k_id, keys_, call.k, true)),
        out_(heads(out_id, queries_, call.out)),
        statistics_(floats(statistics_id, column_of(queries_))),
        scale_(number(scale_id)) {
    backward ? add_backward() : add_forward();
  }

  const Graph& graph() const { return graph_; }

 private:
  void add_forward() {
    const Value scores = masked(scaled_scores());
    const Value largest = reduce(CUDNN_REDUCE_TENSOR_MAX, scores);
    const Value terms = apply(CUDNN_POINTWISE_EXP, {apply(CUDNN_POINTWISE_SUB, {scores, largest})});
    const Value sum = reduce(CUDNN_REDUCE_TENSOR_ADD, terms);
    apply(CUDNN_POINTWISE_ADD, {largest, apply(CUDNN_POINTWISE_LOG, {sum})}, statistics_);
    const Value weights = apply(CUDNN_POINTWISE_DIV, {terms, sum}, inner(scores_, type_));
    multiply(weights, heads(v_id, keys_, call_.v), out_);
  }

  void add_backward() {
    const Value dout = heads(dout_id, queries_, call_.out);
    const Value row_sums = apply(
        CUDNN_POINTWISE_MUL,
        {reduce(CUDNN_REDUCE_TENSOR_ADD, apply(CUDNN_POINTWISE_MUL, {dout, out_})), number(one_id)},
        floats(row_sums_id, column_of(queries_)));
    const Value weights = apply(
        CUDNN_POINTWISE_EXP, {masked(apply(CUDNN_POINTWISE_SUB, {scaled_scores(), statistics_}))});
    multiply(transposed(weights), dout, heads(dv_id, keys_, call_.v));

    const Value dweights = multiply(dout, heads(v_id, keys_, call_.v, true), inner(scores_));
    const Value centered = apply(CUDNN_POINTWISE_SUB, {dweights, row_sums});
    const Value dscores =
        apply(CUDNN_POINTWISE_MUL, {apply(CUDNN_POINTWISE_MUL, {centered, weights}), scale_});
    multiply(transposed(dscores), q_, heads(dk_id, keys_, call_.k));

    const Value k =
        reshape(k_transposed_, make({next_id_++, CUDNN_DATA_FLOAT, keys_, strides_of(call_.k), 0}));
    const Value dq = heads(dq_id, queries_, call_.q);
    // Giving the sums of dq memory lets cuDNN add to them atomically.
    if (is_deterministic()) {
      multiply(dscores, k, dq);
    } else {
      apply(CUDNN_POINTWISE_IDENTITY, {multiply(dscores, k, floats(dq_sums_id, queries_))}, dq);
    }
  }

  Value scaled_scores() {
    return apply(CUDNN_POINTWISE_MUL, {multiply(q_, k_transposed_, inner(scores_)), scale_});
  }

  Value masked(const Value& scores) {
    if (!call_.causal) return scores;
    const auto position = [&](Index axis) {
      return apply(CUDNN_POINTWISE_GEN_INDEX, {scores}, inner(scores_, CUDNN_DATA_INT32),
                   CUDNN_DATA_INT32, axis);
    };
    const Value visible = apply(CUDNN_POINTWISE_CMP_GE, {position(2), position(3)},
                                inner(scores_, CUDNN_DATA_BOOLEAN), CUDNN_DATA_BOOLEAN);
    return apply(CUDNN_POINTWISE_BINARY_SELECT, {scores, number(masked_id), visible});
  }

  static Shape strides_of(const Heads& x) { return {x.strides[0], x.strides[1], x.strides[2], 1}; }

  Value make(const TensorSpec& spec) { return {graph_.tensor(spec), spec.shape}; }
  Value heads(Id id, const Shape& shape, const Heads& x, bool transposes = false) {
    return transposes ? make({id, type_, last_two_swapped(shape), last_two_swapped(strides_of(x))})
                      : make({id, type_, shape, strides_of(x)});
  }
  Value floats(Id id, const Shape& shape) {
    return make({id, CUDNN_DATA_FLOAT, shape, row_major_strides(shape)});
  }
  Value number(Id id) {
    return make({id, CUDNN_DATA_FLOAT, {1, 1, 1, 1}, {1, 1, 1, 1}, pack_bytes, true});
  }
  Value inner(const Shape& shape, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return make({next_id_++, type, shape, row_major_strides(shape), 0});
  }

  Value apply(cudnnPointwiseMode_t mode, std::initializer_list<Value> inputs) {
    return apply(mode, inputs, inner(inputs.begin()->shape));
  }

  Value apply(cudnnPointwiseMode_t mode, std::initializer_list<Value> inputs, const Value& result,
              cudnnDataType_t precision = CUDNN_DATA_FLOAT, std::optional<Index> axis = {}) {
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &mode);
    function.set_type(CUDNN_ATTR_POINTWISE_MATH_PREC, precision);
    if (axis) function.set(CUDNN_ATTR_POINTWISE_AXIS, *axis);
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set_part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                       graph_.keep(std::move(function)));
    constexpr std::array names{CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
                               CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                               CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    for (std::size_t i = 0; i < inputs.size(); ++i)
      operation.set_part(names[i], inputs.begin()[i].handle);
    const float one = 1;
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, &one);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, &one);
    return finish(std::move(operation), CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
  }

  /// Over the last axis.
  Value reduce(cudnnReduceTensorOp_t kind, const Value& x) {
    Descriptor reduction(CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    reduction.set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, &kind);
    reduction.set_type(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT);
    Descriptor operation(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
    operation.set_part(CUDNN_ATTR_OPERATION_REDUCTION_DESC, graph_.keep(std::move(reduction)));
    operation.set_part(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.handle);
    return finish(std::move(operation), CUDNN_ATTR_OPERATION_REDUCTION_YDESC,
                  inner(column_of(x.shape)));
  }

  Value multiply(const Value& a, const Value& b, const Value& result) {
    Descriptor product(CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    product.set_type(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT);
    Descriptor operation(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
    operation.set_part(CUDNN_ATTR_OPERATION_MATMUL_DESC, graph_.keep(std::move(product)));
    operation.set_part(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.handle);
    operation.set_part(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.handle);
    return finish(std::move(operation), CUDNN_ATTR_OPERATION_MATMUL_CDESC, result);
  }

  Value reshape(const Value& x, const Value& result) {
    Descriptor operation(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR);
    operation.set_part(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.handle);
    return finish(std::move(operation), CUDNN_ATTR_OPERATION_RESHAPE_YDESC, result);
  }

  Value transposed(const Value& x) {
    return reshape(x, make({next_id_++, type_, last_two_swapped(x.shape),
                            last_two_swapped(row_major_strides(x.shape)), 0}));
  }

  Value finish(Descriptor operation, cudnnBackendAttributeName_t name, const Value& result) {
    operation.set_part(name, result.handle);
    graph_.add(std::move(operation));
    return result;
  }

  const AttentionCall& call_;
  Graph graph_;
  Index next_id_ = first_virtual_id;
  cudnnDataType_t type_;
  Shape queries_, keys_, scores_;
  Value q_, k_transposed_, out_, statistics_, scale_;
};

}  // namespace

const std::optional<Plan>& Cudnn::attention_plan(const AttentionCall& call, bool backward) {
  KernelKey key = make_key(backward, is_deterministic(), call.dtype, call.batch, call.heads,
                           call.queries, call.keys, call.width, call.causal);
  for (const Heads* x : {&call.q, &call.k, &call.v, &call.out}) {
    for (const Index stride : x->strides) key.push_back(stride);
  }
  return cached_plan(library_.gpu(), attention_plans_, key, [&] {
    return library_.first_plan(AttentionGraph(call, backward).graph(), [](const Engine& engine) {
      return !is_deterministic() || !engine.has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
    });
  });
}

bool Cudnn::attends(const AttentionCall& call, bool with_backward) {
  return attention_plan(call, false) && (!with_backward || attention_plan(call, true));
}

void Cudnn::run_attention(const AttentionCall& call, bool backward) {
  // Before cuDNN 9.10, an infinity here could turn into NaN.
  const float masked = cudnnGetVersion() >= 91000 ? -std::numeric_limits<float>::infinity()
                                                  : std::numeric_limits<float>::lowest();
  const float one = 1;
  const std::optional<Plan>& plan = attention_plan(call, backward);
  if (!plan) fail<DeviceError>("attention: the deterministic mode changed after the forward pass");
  CachingAllocator& memory = library_.gpu().context().memory();
  const Index rows = backward ? call.batch * call.heads * call.queries : 0;
  const Buffer row_sums(memory, rows * sizeof(float));
  const std::size_t dq_bytes = is_deterministic() ? 0 : rows * call.width * sizeof(float);
  const Buffer dq_sums(memory, dq_bytes);
  if (dq_bytes > 0 && cudnnGetVersion() < 90600) {  // Later ones clear the sums themselves.
    check(driver().cuMemsetD8Async(device_address(dq_sums.data()), 0, dq_bytes,
                                   library_.gpu().stream().handle()),
          "clear memory");
  }
  const void* const pointers[] = {call.q.data,
                                  call.k.data,
                                  call.v.data,
                                  call.out.data,
                                  call.statistics,
                                  &call.scale,
                                  call.causal ? &masked : nullptr,
                                  backward ? &one : nullptr,
                                  call.dq,
                                  call.dk,
                                  call.dv,
                                  call.dout,
                                  row_sums.data(),
                                  dq_sums.data()};
  library_.run(*plan, pointers);
}

void Cudnn::attention(const AttentionCall& call) { run_attention(call, false); }
void Cudnn::attention_backward(const AttentionCall& call) { run_attention(call, true); }

}  // namespace hearth::detail::cuda
