// Prints the median time of a float32 allreduce, beside that of MPI's own. Not a test.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <hearth/core/environment.hpp>
#include <hearth/core/mpi.hpp>

namespace {

using namespace hearth;

/// Each rank writes its data before each call, as a backward pass does, so it is in its own cache.
double microseconds(const Tensor& x, const std::function<void()>& reduce) {
  const Index calls_per_sample = x.nbytes() < 1000 ? 100 : 1;
  std::vector<double> samples(x.nbytes() < (1 << 20) ? 1001 : 61);
  for (double& sample : samples) {
    x.zero_();
    Communicator::world().barrier();
    const auto start = std::chrono::steady_clock::now();
    for (Index call = 0; call < calls_per_sample; ++call) reduce();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    sample = time.count() / static_cast<double>(calls_per_sample);
  }
  std::sort(samples.begin(), samples.end());
  return samples[samples.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): Environment reports them.
  const Environment environment(argc, argv);
  const Communicator world;
  if (world.rank() == 0) fmt::print("     bytes        MPI   ordinary     shared (microseconds)\n");
  for (const int bytes : {8, 16 << 10, 256 << 10, 4 << 20, 23 << 20}) {
    const Tensor ordinary = Tensor::empty({bytes / 4});
    const Tensor shared = world.empty_shared({bytes / 4}, float32);
    void* data = ordinary.raw_data();
    const double raw = microseconds(ordinary, [&] {
      MPI_Allreduce(MPI_IN_PLACE, data, bytes / 4, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    });
    const double staged = microseconds(ordinary, [&] { world.allreduce(ordinary); });
    const double in_place = microseconds(shared, [&] { world.allreduce(shared); });
    if (world.rank() == 0) {
      fmt::print("{:10} {:10.2f} {:10.2f} {:10.2f}\n", bytes, raw, staged, in_place);
    }
  }
}
