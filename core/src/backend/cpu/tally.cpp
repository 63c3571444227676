#include "backend/cpu/cpu_backend.hpp"

namespace hearth::detail::host {

void tally(const TallyCall& call) {
  const auto add_up = [count = call.count, bins = call.bins, indices = call.indices](auto* totals,
                                                                                     auto amount) {
    for (Index i = 0; i < count; ++i) {
      if (const Index bin = indices[i]; bin >= 0 && bin < bins) totals[bin] += amount(i);
    }
  };
  if (call.weights == nullptr)
    return add_up(static_cast<Index*>(call.totals), [](Index) { return 1; });
  add_up(static_cast<double*>(call.totals), [&](Index i) { return call.weights[i]; });
}

}  // namespace hearth::detail::host
