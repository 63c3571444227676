// Transforms of a few long lines that are spread over the ranks. Within this file they are the
// columns of a matrix that is split along its rows.

#include "fft/across_ranks.hpp"

#include <bit>

#include "array/access.hpp"
#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "base/dispatch.hpp"
#include "fft/roots.hpp"

namespace hearth::detail::fourier {
namespace {

/// The global number of each of this rank's rows, as a column.
Tensor row_numbers(const Partition& cut, const DNDarray& like) {
  const int rank = like.comm().rank();
  return (Tensor::arange(cut.count(rank), {int64, like.device()}) + cut.offset(rank))
      .reshape({cut.count(rank), 1});
}

/// The first `rows` rows of `x`, with zeros for those that it lacks, in the default cut.
DNDarray resized(const char* op, const DNDarray& x, Index rows, DType dtype) {
  const Communicator& comm = x.comm();
  const Partition cut({rows, x.shape(1)}, 0, comm.size());
  if (cut == x.partition()) return x.astype(dtype);
  check_capacity(op, cut, dtype, x);
  const Tensor shard = Tensor::empty(cut.local_shape(comm.rank()), {dtype, x.device()});
  if (rows > x.shape(0)) shard.zero_();
  fetch_block(x, shard, placement_of(cut));
  return {shard, cut, comm};
}

/// Bailey's four steps. With a line laid out as a matrix of `height` rows, it transforms the
/// columns, multiplies by twiddle factors, transforms the rows, and reads the result by columns.
DNDarray four_steps(const char* op, DNDarray x, Index height, Transform kind) {
  const Communicator comm = x.comm();
  const Index length = x.shape(0);
  const Index width = length / height;
  const Index lines = x.shape(1);

  x = x.reshape({height, width, lines}, 1);
  Tensor& shard = ArrayAccess::local(x);
  shard = transform_lines(std::move(shard), {kind, 0, height}).contiguous();
  apply_twiddles(shard, x.partition().offset(comm.rank()), length, kind);

  x = redistribute(x, Partition(x.shape(), 0, comm.size()), op);
  x = DNDarray(transform_and_transpose(x.local(), kind),
               x.partition().same_cut({width, height, lines}, 1), comm);
  return x.reshape({length, lines}, 0);
}

/// The first number from `least` on that has no prime factor above 7.
Index next_smooth(Index least) {
  for (;; ++least) {
    Index rest = least;
    for (const Index prime : {2, 3, 5, 7}) {
      while (rest % prime == 0) rest /= prime;
    }
    if (rest == 1) return least;
  }
}

/// Bluestein's algorithm: as 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a
/// chirp, and that can be done with transforms of any length from 2n - 1 on.
DNDarray bluestein(const char* op, DNDarray x, Transform kind) {
  const Communicator comm = x.comm();
  const DType dtype = x.dtype();
  const Index length = x.shape(0);
  const Index height = Index{1} << (std::bit_width(static_cast<std::uint64_t>(length)) / 2);
  const Index period = height * next_smooth(ceil_div(2 * length - 1, height));
  const auto times_chirp = [&](const DNDarray& y) {
    const auto product = [&](Expr value, Expr k) {
      return value * chirp(k, length, kind).astype(dtype);
    };
    return DNDarray(fuse(product, y.local(), row_numbers(y.partition(), y)), y.partition(), comm);
  };

  x = times_chirp(x);
  x = resized(op, x, period, dtype);
  x = four_steps(op, std::move(x), height, Transform::forward);
  {
    const Partition cut({period, 1}, 0, comm.size());
    const auto weight = [&](Expr k) {
      const Expr distance = minimum(minimum(k, period - k), length);
      const Expr value = conj(chirp(distance, length, kind)) * (1 / static_cast<double>(period));
      return where(distance < length, value, 0).astype(dtype);
    };
    DNDarray filter(fuse(weight, row_numbers(cut, x)), cut, comm);
    x *= four_steps(op, std::move(filter), height, Transform::forward);
  }
  x = four_steps(op, std::move(x), height, Transform::backward);
  x = resized(op, x, length, dtype);
  return times_chirp(x);
}

DNDarray transform_columns(const char* op, DNDarray x, Transform kind) {
  const Index length = x.shape(0);
  const Index height = squarest_height(length);
  // The factors are of use if each rank gets a row, or if no others could be much closer together.
  if (height >= x.comm().size() || 4 * height * height >= length) {
    return four_steps(op, std::move(x), height, kind);
  }
  return bluestein(op, std::move(x), kind);
}

/// Terms whose backward transform has the wanted real part: each stands for its mirror image too,
/// except those that are their own.
DNDarray with_mirror_images(const DNDarray& half, Index length, DType dtype) {
  const auto weighted = [&](Expr given, Expr k) {
    const Expr term = given.astype(dtype);
    return where(logical_or(k == 0, k * 2 == length), real(term).astype(dtype), term + term);
  };
  return {fuse(weighted, half.local(), row_numbers(half.partition(), half)), half.partition(),
          half.comm()};
}

}  // namespace

DNDarray transform_across_ranks(const char* op, DNDarray x, const Step& step) {
  const Communicator comm = x.comm();
  const DType dtype = spectrum_dtype(x.dtype());
  x = x.transpose(0, step.axis);
  Shape shape = x.shape();
  const Index lines = x.size() / shape[0];
  x = DNDarray(x.local().reshape({x.lshape()[0], lines}),
               x.partition().same_cut({shape[0], lines}, 0), comm);

  if (step.kind == Transform::to_real) x = with_mirror_images(x, step.length, dtype);
  x = resized(op, x, step.length, dtype);
  x = transform_columns(op, std::move(x), direction_of(step.kind));
  if (step.kind == Transform::to_real) x = real(x);
  if (step.kind == Transform::from_real) x = resized(op, x, step.out_extent(), dtype);

  shape[0] = step.out_extent();
  const Partition cut = x.partition().same_cut(shape, 0);
  return DNDarray(x.local().reshape(cut.local_shape(comm.rank())), cut, comm)
      .transpose(0, step.axis);
}

Index& small_transform_limit() {
  static Index limit = Index{1} << 14;
  return limit;
}

}  // namespace hearth::detail::fourier
