#pragma once

#include "backend/cuda/kernels/common.cuh"
#include "backend/cuda/kernels/layer_arguments.hpp"

namespace hearth::detail::cuda {

/// `Lanes` threads hold a row in registers, `Packs` packs each. What lies past its end is 0.
template <int Lanes, int Packs>
struct RowShare {
  static constexpr int size = Packs * row_pack;
  static constexpr int block_rows = block_size / Lanes;
  float values[size];

  static int column(int i) {
    return (i / row_pack * Lanes + threadIdx.x % Lanes) * row_pack + i % row_pack;
  }

  float& operator[](int i) { return values[i]; }
  float operator[](int i) const { return values[i]; }

  template <class T>
  static RowShare load(const void* array, Index row, int width) {
    RowShare share;
#pragma unroll
    for (int i = 0; i < size; i += row_pack) {
      const T* from = static_cast<const T*>(array) + row * width + column(i);
      const auto pack = column(i) < width ? Pack<T, row_pack>::load(from) : Pack<T, row_pack>{};
#pragma unroll
      for (int k = 0; k < row_pack; ++k) share[i + k] = float(pack[k]);
    }
    return share;
  }

  /// Of a parameter, which may be null or unaligned.
  static RowShare parameter(const float* array, int width, float otherwise) {
    RowShare share;
#pragma unroll
    for (int i = 0; i < size; ++i) {
      share[i] = array != nullptr && column(i) < width ? array[column(i)] : otherwise;
    }
    return share;
  }

  template <class T>
  void store(void* array, Index row, int width) const {
#pragma unroll
    for (int i = 0; i < size; i += row_pack) {
      Pack<T, row_pack> pack;
#pragma unroll
      for (int k = 0; k < row_pack; ++k) pack[k] = T(values[i + k]);
      if (column(i) < width) pack.store(static_cast<T*>(array) + row * width + column(i));
    }
  }
};

struct TotalPair {
  float first, second;

  void merge(const TotalPair& other) {
    first += other.first;
    second += other.second;
  }
};

/// The blocks take turns at the rows. Threads past the last row have one of width 0.
template <class T, class Y, int Lanes, int Packs, bool Centered>
struct RowNormForward {
  using Arguments = RowNormArguments;
  using Row = RowShare<Lanes, Packs>;

  static void run(const Arguments& a) {
    const Row weight = Row::parameter(a.weight, a.width, 1);
    const Row bias = Row::parameter(a.bias, a.width, 0);
    for (Index first = Index(blockIdx.x) * Row::block_rows; first < a.rows;
         first += gridDim.x * Row::block_rows) {
      const Index row = first + threadIdx.x / Lanes;
      const int width = row < a.rows ? a.width : 0;
      Row x = Row::template load<T>(a.x, row, width);
      float mean = 0;
      if constexpr (Centered) {
#pragma unroll
        for (int i = 0; i < Row::size; ++i) mean += x[i];
        mean = merge_lanes(Total<float>{mean}, Lanes).value / float(a.width);
      }
      Total<float> squares{0};
#pragma unroll
      for (int i = 0; i < Row::size; ++i) {
        x[i] = Row::column(i) < width ? x[i] - mean : 0;
        squares.value += x[i] * x[i];
      }
      const float inverse = 1 / sqrtf(merge_lanes(squares, Lanes).value / float(a.width) + a.eps);
#pragma unroll
      for (int i = 0; i < Row::size; ++i) x[i] = x[i] * inverse * weight[i] + bias[i];
      x.template store<Y>(a.out, row, width);
      if (width > 0 && threadIdx.x % Lanes == 0) {
        a.statistics[row] = mean;
        a.statistics[a.rows + row] = inverse;
      }
    }
  }
};

/// Each block also leaves its part of the parameters' gradients.
template <class T, class Y, int Lanes, int Packs, bool Centered>
struct RowNormBackward {
  using Arguments = RowNormArguments;
  using Row = RowShare<Lanes, Packs>;

  static void run(const Arguments& a) {
    const Row weight = Row::parameter(a.weight, a.width, 1);
    Row dweight{};
    Row dbias{};
    for (Index first = Index(blockIdx.x) * Row::block_rows; first < a.rows;
         first += gridDim.x * Row::block_rows) {
      const Index row = first + threadIdx.x / Lanes;
      const int width = row < a.rows ? a.width : 0;
      Row z = Row::template load<T>(a.x, row, width);
      Row g = Row::template load<Y>(a.dy, row, width);
      const Row addend = Row::template load<T>(a.addend, row, a.addend != nullptr ? width : 0);
      const float mean = width > 0 ? a.statistics[row] : 0;
      const float inverse = width > 0 ? a.statistics[a.rows + row] : 0;
      TotalPair sums{0, 0};
#pragma unroll
      for (int i = 0; i < Row::size; ++i) {
        z[i] = (z[i] - mean) * inverse;
        dweight[i] += g[i] * z[i];
        dbias[i] += g[i];
        g[i] *= weight[i];
        sums.merge({g[i], g[i] * z[i]});
      }
      sums = merge_lanes(sums, Lanes);
      const float shift = Centered ? sums.first / float(a.width) : 0;
      const float tilt = sums.second / float(a.width);
#pragma unroll
      for (int i = 0; i < Row::size; ++i) g[i] = (g[i] - shift - z[i] * tilt) * inverse + addend[i];
      g.template store<T>(a.out, row, width);
    }
#pragma unroll
    for (int i = 0; i < Row::size; ++i) {
      const TotalPair sums = merge_lanes(TotalPair{dweight[i], dbias[i]}, Row::block_rows, Lanes);
      dweight[i] = sums.first;
      dbias[i] = sums.second;
    }
    if (threadIdx.x >= Lanes) return;
    dweight.template store<float>(a.partials, 2 * blockIdx.x, a.width);
    dbias.template store<float>(a.partials, 2 * blockIdx.x + 1, a.width);
  }
};

}  // namespace hearth::detail::cuda
