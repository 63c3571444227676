#include <cublasLt.h>

#include <optional>
#include <utility>

#include "backend/cuda/libraries.hpp"
#include "base/dispatch.hpp"

namespace hearth::detail::cuda {
namespace {

constexpr std::uint64_t max_workspace = std::uint64_t{32} << 20;
/// cuBLAS counts a batch in 32 bits, and some of its kernels in 16.
constexpr Index max_batch = 65535;
constexpr Index narrow_pack = pack_bytes / 2;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    fail<DeviceError>("matmul: cuBLAS failed: {}", cublasLtGetStatusString(status));
  }
}

template <class Handle>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

cudaDataType_t data_type(DType dtype) {
  if (is_complex(dtype)) return dtype == complex64 ? CUDA_C_32F : CUDA_C_64F;
  if (is_16_bit_float(dtype)) return dtype == float16 ? CUDA_R_16F : CUDA_R_16BF;
  return dtype == float32 ? CUDA_R_32F : CUDA_R_64F;
}

Matrix transposed(Matrix matrix) {
  matrix.transposed = !matrix.transposed;
  return matrix;
}

/// The same product with a `c` of contiguous columns, as cuBLAS wants it. A row-major c = a b is
/// the column-major b' a', and its bias then runs down the columns.
MatmulCall in_column_order(const MatmulCall& call) {
  if (call.c.transposed) return call;
  MatmulCall swapped = call;
  std::swap(swapped.m, swapped.n);
  swapped.a = transposed(call.b);
  swapped.b = transposed(call.a);
  swapped.c = transposed(call.c);
  return swapped;
}

int alignment_of(const Matrix& matrix, DType dtype) {
  return common_alignment(pack_bytes, matrix.data, matrix.leading * itemsize(dtype),
                          matrix.batch_stride * itemsize(dtype));
}

Owner<cublasLtMatrixLayout_t> make_layout(const MatmulCall& call, const Matrix& matrix, Index rows,
                                          Index columns) {
  if (!matrix.transposed) std::swap(rows, columns);
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout, data_type(call.dtype), rows, columns, matrix.leading));
  Owner<cublasLtMatrixLayout_t> owner(layout, cublasLtMatrixLayoutDestroy);
  const auto batch = static_cast<std::int32_t>(call.batch);
  check(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                         sizeof batch));
  check(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                         &matrix.batch_stride, sizeof matrix.batch_stride));
  return owner;
}

template <class T>
void set(cublasLtMatmulDesc_t product, cublasLtMatmulDescAttributes_t name, const T& value) {
  check(cublasLtMatmulDescSetAttribute(product, name, &value, sizeof(T)));
}

Owner<cublasLtMatmulDesc_t> make_product(const MatmulCall& call) {
  // The plain compute types never round to TF32.
  const auto compute = real_dtype(call.dtype) == float64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  cublasLtMatmulDesc_t product = nullptr;
  check(cublasLtMatmulDescCreate(&product, compute, data_type(compute_dtype(call.dtype))));
  Owner<cublasLtMatmulDesc_t> owner(product, cublasLtMatmulDescDestroy);
  set(product, CUBLASLT_MATMUL_DESC_TRANSA, call.a.transposed ? CUBLAS_OP_N : CUBLAS_OP_T);
  set(product, CUBLASLT_MATMUL_DESC_TRANSB, call.b.transposed ? CUBLAS_OP_N : CUBLAS_OP_T);
  if (call.bias != nullptr) {
    set(product, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.bias);
  }
  return owner;
}

Owner<cublasLtMatmulPreference_t> make_preference(const MatmulCall& call) {
  cublasLtMatmulPreference_t preference = nullptr;
  check(cublasLtMatmulPreferenceCreate(&preference));
  Owner<cublasLtMatmulPreference_t> owner(preference, cublasLtMatmulPreferenceDestroy);
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(preference, name, &value, sizeof value));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, max_workspace);
  if (is_16_bit_float(call.dtype)) {
    // Partial sums stay in float32, so that the result is rounded once.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  }
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(call.a, call.dtype));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(call.b, call.dtype));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(call.c, call.dtype));
  prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(call.c, call.dtype));
  return owner;
}

struct Plan {
  Owner<cublasLtMatmulDesc_t> product;
  Owner<cublasLtMatrixLayout_t> a, b, c;
  std::optional<cublasLtMatmulHeuristicResult_t> choice;
};

Plan make_plan(cublasLtHandle_t library, const MatmulCall& call) {
  Plan plan{make_product(call), make_layout(call, call.a, call.m, call.k),
            make_layout(call, call.b, call.k, call.n), make_layout(call, call.c, call.m, call.n),
            std::nullopt};
  cublasLtMatmulHeuristicResult_t choice{};
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      library, plan.product.get(), plan.a.get(), plan.b.get(), plan.c.get(), plan.c.get(),
      make_preference(call).get(), 1, &choice, &found);
  if (status != CUBLAS_STATUS_NOT_SUPPORTED) check(status);
  if (status == CUBLAS_STATUS_SUCCESS && found > 0) plan.choice = choice;
  return plan;
}

KernelKey key_of(const MatmulCall& call) {
  KernelKey key = make_key(call.dtype, call.batch, call.m, call.n, call.k, call.bias != nullptr);
  for (const Matrix* matrix : {&call.a, &call.b, &call.c}) {
    for (const std::uint64_t word :
         make_key(matrix->leading, matrix->transposed, matrix->batch_stride,
                  alignment_of(*matrix, call.dtype))) {
      key.push_back(word);
    }
  }
  return key;
}

/// The extent that keeps a product from the tensor cores' fast kernels, such as a vocabulary's, or
/// null. They are several times as fast, and want whole packs as well as aligned rows.
Index MatmulCall::*ragged_extent(const MatmulCall& call) {
  constexpr Index long_extent = 1024;
  if (!is_16_bit_float(call.dtype)) return nullptr;
  for (const Matrix* matrix : {&call.a, &call.b, &call.c}) {
    if (alignment_of(*matrix, call.dtype) < pack_bytes) return nullptr;
  }
  for (const auto extent : {&MatmulCall::m, &MatmulCall::n, &MatmulCall::k}) {
    if (call.*extent > long_extent && call.*extent % narrow_pack != 0) return extent;
  }
  return nullptr;
}

/// The part of a product from `first` on, along one of its extents.
MatmulCall rest_of(MatmulCall call, Index MatmulCall::*extent, Index first) {
  const Index bytes = first * itemsize(call.dtype);
  const auto skip = [&](Matrix& matrix, bool rows) {
    matrix.data =
        static_cast<char*>(matrix.data) + bytes * (rows != matrix.transposed ? matrix.leading : 1);
  };
  call.*extent -= first;
  if (extent != &MatmulCall::n) skip(call.a, extent == &MatmulCall::m);
  if (extent != &MatmulCall::m) skip(call.b, extent == &MatmulCall::k);
  if (extent != &MatmulCall::k) skip(call.c, extent == &MatmulCall::m);
  if (extent == &MatmulCall::n && call.bias != nullptr) {
    call.bias = static_cast<const char*>(call.bias) + bytes;
  }
  return call;
}

Owner<cublasLtHandle_t> start_library() {
  cublasLtHandle_t library = nullptr;
  check(cublasLtCreate(&library));
  return {library, cublasLtDestroy};
}

}  // namespace

struct Cublas::State {
  Launcher& gpu;
  Owner<cublasLtHandle_t> library;
  KeyedCache<Plan> plans;

  /// False if cuBLAS has no kernel for the call, which is in column order.
  bool run(const MatmulCall& call) {
    const Plan& plan =
        cached_plan(gpu, plans, key_of(call), [&] { return make_plan(library.get(), call); });
    if (!plan.choice) return false;
    if (call.bias != nullptr) set(plan.product.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, call.bias);
    // Each of these is also the real number in its first half.
    alignas(16) static constexpr float single_one[] = {1, 0};
    alignas(16) static constexpr double double_one[] = {1, 0};
    alignas(16) static constexpr double zero[] = {0, 0};
    const void* one = double_one;
    if (real_dtype(call.dtype) != float64) one = single_one;
    const Buffer workspace(gpu.context().memory(), plan.choice->workspaceSize);
    check(cublasLtMatmul(library.get(), plan.product.get(), one, call.a.data, plan.a.get(),
                         call.b.data, plan.b.get(), call.accumulates ? one : zero, call.c.data,
                         plan.c.get(), call.c.data, plan.c.get(), &plan.choice->algo,
                         workspace.data(), plan.choice->workspaceSize, gpu.stream().handle()));
    return true;
  }

  void multiply(MatmulCall call) {
    if (const auto extent = ragged_extent(call)) {
      const Index whole = call.*extent / narrow_pack * narrow_pack;
      // The few terms come first, so that only their small sum is rounded twice.
      multiply(rest_of(call, extent, whole));
      call.*extent = whole;
      if (extent == &MatmulCall::k) {
        call.accumulates = true;
        call.bias = nullptr;
      }
      return multiply(call);
    }
    const Matrix& c = call.c;
    // cuBLAS adds a real, aligned bias along the contiguous axis. Any other takes a pass of its
    // own.
    const bool bias_fits = call.bias != nullptr && !is_complex(call.dtype) && !c.transposed &&
                           common_alignment(pack_bytes, call.bias) == pack_bytes;
    if (bias_fits && run(in_column_order(call))) return;
    const void* bias = std::exchange(call.bias, nullptr);
    if (!run(in_column_order(call))) {
      fail<DeviceError>("matmul: cuBLAS cannot multiply {} matrices of ({}, {}) and ({}, {})",
                        call.dtype, call.m, call.k, call.k, call.n);
    }
    if (bias == nullptr) return;
    const Shape shape =
        c.transposed ? Shape{call.batch, call.n, call.m} : Shape{call.batch, call.m, call.n};
    add_bias(gpu, call.dtype, shape, {c.data, {c.batch_stride, c.leading, 1}}, bias,
             c.transposed ? 1 : 2);
  }
};

Cublas::Cublas(Launcher& gpu) : state_(new State{gpu, start_library(), {}}) {}
Cublas::~Cublas() = default;

void Cublas::matmul(const MatmulCall& call) {
  for (Index first = 0; first < call.batch; first += max_batch) {
    MatmulCall part = call;
    part.batch = std::min(max_batch, call.batch - first);
    for (Matrix* matrix : {&part.a, &part.b, &part.c}) {
      matrix->data =
          static_cast<char*>(matrix->data) + first * matrix->batch_stride * itemsize(call.dtype);
    }
    state_->multiply(part);
  }
}

}  // namespace hearth::detail::cuda
