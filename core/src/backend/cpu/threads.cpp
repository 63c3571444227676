#include "backend/cpu/threads.hpp"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "base/check.hpp"

namespace hearth {
namespace {

std::atomic<int> chosen_count = 0;
std::atomic<int> default_count = 0;

}  // namespace

int get_num_threads() {
  const int wanted = chosen_count > 0 ? chosen_count : default_count;
  // oneDNN and OpenBLAS read OpenMP's count, which each thread has its own copy of.
  if (wanted > 0 && wanted != omp_get_max_threads()) omp_set_num_threads(wanted);
  return omp_get_max_threads();
}

void set_num_threads(int count) {
  if (count < 1) detail::fail<ValueError>("set_num_threads: expected 1 or more, got {}", count);
  chosen_count = count;
  get_num_threads();
}

namespace detail {

void set_default_num_threads(int count) {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  if (setting == nullptr || *setting == '\0') default_count = std::max(count, 1);
  get_num_threads();
}

namespace host {

int threads_for(Index work) {
  constexpr Index work_per_thread = 16384;
  if (work < 2 * work_per_thread || omp_in_parallel() != 0) return 1;
  return static_cast<int>(std::min<Index>(get_num_threads(), work / work_per_thread));
}

void parallel(int parts, FunctionRef<void(int)> body) {
  if (parts == 1) return body(0);
  std::exception_ptr error;
#pragma omp parallel for schedule(static)
  for (int part = 0; part < parts; ++part) {
    try {
      body(part);
    } catch (...) {
#pragma omp critical
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
}

void parallel_for(Index count, Index cost, FunctionRef<void(Index, Index)> body) {
  const int parts = static_cast<int>(std::min<Index>(threads_for(count * cost), count));
  if (parts <= 1) return body(0, count);
  parallel(parts, [&](int part) { body(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace host
}  // namespace detail
}  // namespace hearth
