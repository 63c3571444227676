#pragma once

#include <hearth/core/communicator.hpp>

#include "comm/limits.hpp"
#include "support/testing.hpp"

namespace hearth::test {

/// Element `i` of a rank's data: a whole number from 0 to 4, exact in every dtype.
inline double element(int rank, Index i) {
  return static_cast<double>((i * (rank + 1) + i / 5 + i / 1021 + rank) % 5);
}

/// Elements `first` to `first + count` of a rank's data.
inline Values elements(int rank, Index count, Index first = 0) {
  Values values(count);
  for (Index i = 0; i < count; ++i) values[i] = element(rank, first + i);
  return values;
}

inline void append(Values& values, const Values& more) {
  values.insert(values.end(), more.begin(), more.end());
}

/// A copy of `x` whose rows run backwards with gaps between them.
inline Tensor strided(const Tensor& x) {
  Shape shape = x.shape();
  shape[0] *= 2;
  return Tensor::zeros(shape, {x.dtype(), x.device()})[Slice({}, {}, -2)].copy_(x);
}

/// A copy of `x` in shared memory, away from the start of it.
inline Tensor shared(const Communicator& comm, const Tensor& x) {
  const Index skipped = comm.rank() + 1;
  const Tensor memory = comm.empty_shared({x.size() + skipped}, x.dtype());
  return memory.narrow(0, skipped, x.size()).reshape(x.shape()).copy_(x);
}

/// Calls `check` with `x` in each kind of memory.
inline void in_every_memory(const Communicator& comm, const Tensor& x,
                            const std::function<void(const Tensor&)>& check) {
  check(x.clone());
  check(strided(x));
  if (!x.device().is_cpu()) return;
  check(shared(comm, x));
  const Tensor first = shared(comm, x);
  const Tensor second = shared(comm, x);
  check(comm.rank() == 1 ? x.clone() : first);
  check(comm.rank() == 1 ? first : second);
}

/// Sets the limits on all ranks until the end of the scope.
class ScopedLimits {
 public:
  explicit ScopedLimits(const detail::CommLimits& limits) { swap_in(limits); }
  ScopedLimits(const ScopedLimits&) = delete;
  ScopedLimits& operator=(const ScopedLimits&) = delete;
  ~ScopedLimits() { swap_in(previous_); }

 private:
  static void swap_in(const detail::CommLimits& limits) {
    Communicator::world().barrier();
    detail::comm_limits() = limits;
  }

  detail::CommLimits previous_ = detail::comm_limits();
};

}  // namespace hearth::test
