#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/matmul_panels.hpp"
#include "backend/cpu/onednn.hpp"

namespace hearth::detail::host {
namespace {

using Memory = dnnl::memory;

/// oneDNN's fast kernels write rows, so a transposed result is computed as c' = b' a'.
struct MatmulPlan {
  explicit MatmulPlan(const MatmulCall& call) {
    const bool flip = call.c.transposed;
    const auto layout = [&](const Matrix& matrix, Index rows, Index columns) {
      if (flip) std::swap(rows, columns);
      const bool by_column = matrix.transposed != flip;
      const Index span = matrix.leading * (by_column ? columns : rows);
      const bool shared = call.batch == 1 || matrix.batch_stride == 0;
      return Memory::desc({shared ? 1 : call.batch, rows, columns}, Memory::data_type::f32,
                          {shared ? span : matrix.batch_stride, by_column ? 1 : matrix.leading,
                           by_column ? matrix.leading : 1});
    };
    a = layout(call.a, call.m, call.k);
    b = layout(call.b, call.k, call.n);
    c = layout(call.c, call.m, call.n);
    if (call.bias != nullptr) {
      bias = Memory::desc({1, flip ? call.n : 1, flip ? 1 : call.n}, Memory::data_type::f32,
                          Memory::format_tag::abc);
    }
    dnnl::post_ops afterwards;
    if (call.accumulates) afterwards.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(afterwards);
    primitive = dnnl::matmul(
        HEARTH_DNNL_PLAN_WITH(attributes, matmul, flip ? b : a, flip ? a : b, bias, c));
  }

  Memory::desc a, b, c, bias;
  dnnl::matmul primitive;
};

/// A single row or column as a dense one, copied into `room` if it has gaps. oneDNN guesses a
/// layout from its strides, and version 3.7 on AVX-512 then reads the gaps.
Matrix dense_if_vector(const Matrix& x, Index batch, Index rows, Index columns, Buffer& room) {
  if (rows > 1 && columns > 1) return x;
  const Index length = rows * columns;
  const Index count = x.batch_stride == 0 ? 1 : batch;
  const Index step = rows == 1 ? strided(x, 0).column_step : strided(x, 0).row_step;
  Matrix dense{x.data, columns, false, count > 1 ? length : 0};
  if ((length <= 1 || step == 1) && (count == 1 || x.batch_stride == length)) return dense;
  room = scratch<float>(count * length);
  for (Index entry = 0; entry < count; ++entry) {
    const float* from = strided(x, entry).data;
    for (Index i = 0; i < length; ++i) room.data<float>()[entry * length + i] = from[i * step];
  }
  dense.data = room.data();
  return dense;
}

}  // namespace

void onednn_matmul(const MatmulCall& given) {
  MatmulCall call = given;
  Buffer rooms[2];
  call.a = dense_if_vector(given.a, call.batch, call.m, call.k, rooms[0]);
  call.b = dense_if_vector(given.b, call.batch, call.k, call.n, rooms[1]);
  std::vector<Index> key{
      call.batch, call.m, call.n, call.k, call.bias != nullptr ? 1 : 0, call.accumulates ? 1 : 0};
  for (const Matrix& matrix : {call.a, call.b, call.c}) {
    key.insert(key.end(), {matrix.leading, matrix.transposed ? 1 : 0, matrix.batch_stride});
  }
  with_plan<MatmulPlan>("matmul", std::move(key), call, [&](const MatmulPlan& plan) {
    const bool flip = call.c.transposed;
    std::unordered_map<int, Memory> args{
        {flip ? DNNL_ARG_WEIGHTS : DNNL_ARG_SRC, wrap(plan.a, call.a.data)},
        {flip ? DNNL_ARG_SRC : DNNL_ARG_WEIGHTS, wrap(plan.b, call.b.data)},
        {DNNL_ARG_DST, wrap(plan.c, call.c.data)}};
    if (call.bias != nullptr) args.emplace(DNNL_ARG_BIAS, wrap(plan.bias, call.bias));
    plan.primitive.execute(onednn_stream(), args);
  });
}

}  // namespace hearth::detail::host
