#pragma once

// The one argument of each kernel, compiled by both the host compiler and NVRTC.

#include "backend/portable/update_rules.hpp"

#ifdef __CUDACC_RTC__
namespace hearth {
using Index = long long;
}
#else
#include <hearth/core/shape.hpp>
#endif

namespace hearth::detail::cuda {

/// Every kernel runs on a one-dimensional grid of blocks of this many threads.
constexpr int block_size = 256;
constexpr int warp_size = 32;
/// The widest load or store.
constexpr int pack_bytes = 16;

/// Divides numbers below 2^31 by a multiplication (Granlund and Montgomery, 1994).
struct Divisor {
  Index value;
  unsigned multiplier;
  unsigned shift;
};

/// Lets `count` blocks share one result. Each leaves its part in `partials` and draws a ticket,
/// and the last one merges the parts in a fixed order. Tickets are 0 between kernels.
struct Splits {
  int count;
  void* partials;
  unsigned* tickets;
};

constexpr int max_reducer_bytes = 32;

struct ReduceArguments {
  const void* input;
  void* out;
  void* second;
  Index outer, length, inner;
  double scale;
  int lanes;  ///< The threads of a block that share one result: a power of two.
  Splits splits;
};

/// The neighbouring elements of a line that a thread scans at a time.
constexpr int scan_depth = 4;

/// Each line is cut into `chunks` of `chunk` elements. The three arrays of carries may be null.
struct ScanArguments {
  const void* input;
  void* out;
  Index outer, length, inner, out_length;
  Index chunks, chunk;
  const void* start;    ///< [outer, inner]: what comes before a line.
  const void* running;  ///< [outer, chunks, inner]: the line's value at the end of each chunk.
  void* ends;           ///< The same shape. Receives each chunk's last value.
};

/// A warp takes one `run` of the mask.
struct CompactArguments {
  const bool* mask;
  Index size, run;
  const Index* offsets;
  const void* source;
  void* out;
};

struct TakeArguments {
  const void* source;
  const Index* indices;
  void* out;
  Index total, length;
  Divisor count, entry;
};

/// out[i] = i % period * step
struct RampArguments {
  Index* out;
  Index count, period, step;
};

struct SearchArguments {
  const void* keys;
  const void* queries;
  Index* out;
  Index length, count;
};

struct TallyArguments {
  const Index* indices;
  const double* weights;
  void* totals;
  Index count, bins;
};

struct PutArguments {
  void* target;
  const Index* indices;
  const void* values;
  long long* winners;  ///< For each index in use, its last place in the list. Null if none repeats.
  Index total, length;
  Divisor count, entry;
};

struct WeightedSumArguments {
  static constexpr int max_inputs = 128;
  static constexpr int max_outputs = 2;
  static constexpr int per_thread = 4;

  Index count;
  int input_count, output_count;
  void* outputs[max_outputs];
  const void* inputs[max_inputs];
  double weights[max_inputs];
};

struct PoolArguments {
  void* image;
  void* pooled;
  int* positions;
  Index total;
  Divisor inner, image_height, image_width, pooled_height, pooled_width;
};

/// Lies in host memory. `classes` is 0 until a kernel meets a bad label.
struct LabelFault {
  Index label;
  Index classes;
  bool is_row;  ///< Of an embedding.
};

struct CrossEntropyArguments {
  const void* logits;
  const Index* labels;
  void* loss;
  void* dlogits;
  Index rows, classes, ignore_index;
  bool per_row, mean;
  int lanes;      ///< The threads that share one row: a power of two.
  Index* counts;  ///< `block_size` parts of the number of rows that count, or null.
  LabelFault* fault;
  Splits splits;
};

constexpr int max_inline_tensors = 24;
constexpr int update_width = 4;

struct UpdateTensor {
  void* weight;
  const void* gradient;
  void* state[ops::max_update_states];
  void* copy;
  Index size;
  ops::StepTerms terms;
  unsigned first_block;
  bool aligned;
};

/// A few tensors travel as the kernel's argument, and more in a table in device memory.
struct UpdateTensors {
  const UpdateTensor* table;
  int count;
  int rounds;        ///< How many times a block takes `block_size * update_width` elements.
  double* partials;  ///< `ops::update_sums` for each block.
  double* totals;
  UpdateTensor inline_tensors[max_inline_tensors];
};

template <class Rule>
struct UpdateArguments {
  Rule rule;
  double gradient_factor;
  bool shares_totals;
  UpdateTensors tensors;
};

/// The most sums that a thread keeps for the gradient of the weights.
constexpr int max_conv_sums = 64;

/// Each of the three passes reads two of `x`, `weight` and `y`, and writes the third.
struct ConvArguments {
  void* x;
  void* weight;
  void* y;
  void* bias;
  int batch, groups;
  Divisor x_height, x_width, y_height, y_width;
  Splits splits;
};

/// The steps of k that a block of the small matmul loads at once.
constexpr int matmul_depth(int tile, int itemsize) {
  return (tile == 16 ? 8192 : 16384) / itemsize / tile;
}

struct MatrixArgument {
  void* data;
  Index row_stride, column_stride, batch_stride;
};

struct MatmulArguments {
  MatrixArgument a, b, c;
  const void* bias;
  int m, n, k;
  int share;  ///< The steps of k for each of the blocks that share a tile.
  Divisor tiles, row_tiles, column_tiles;
  Splits splits;
};

}  // namespace hearth::detail::cuda
