#include "state/gradient_buckets.hpp"

#include "autograd/node.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {
namespace {

/// Each gradient starts on a cache line.
Index padded_size(const Tensor& x) { return round_up(x.size(), 64 / itemsize(x.dtype())); }

}  // namespace

GradientBuckets::GradientBuckets(const std::vector<Tensor>& parameters, const Communicator& comm,
                                 Index bucket_bytes, const GradientBuckets& previous)
    : places_(parameters.size()) {
  std::vector<Index> sizes;
  for (int slot = static_cast<int>(parameters.size()) - 1; slot >= 0; --slot) {
    const Tensor& x = parameters[slot];
    if (!x.requires_grad() && !previous.holds(slot)) continue;
    const Tensor& before = buckets_.empty() ? x : parameters[buckets_.back().slots.back()];
    if (buckets_.empty() || sizes.back() * itemsize(x.dtype()) >= bucket_bytes ||
        before.dtype() != x.dtype() || before.device() != x.device()) {
      buckets_.emplace_back();
      sizes.push_back(0);
    }
    buckets_.back().slots.push_back(slot);
    sizes.back() += padded_size(x);
  }

  for (int number = 0; number < std::ssize(buckets_); ++number) {
    Bucket& bucket = buckets_[number];
    const Tensor& first = parameters[bucket.slots[0]];
    bucket.flat = first.device().is_cpu()
                      ? comm.empty_shared({sizes[number]}, first.dtype())
                      : Tensor::empty({sizes[number]}, {first.dtype(), first.device()});
    bucket.flat.zero_();
    Index offset = 0;
    for (const int slot : bucket.slots) {
      const Tensor& x = parameters[slot];
      // In row order whatever the parameter's layout, which need not be the same on all ranks.
      places_[slot] = {number, bucket.flat.narrow(0, offset, x.size()).reshape(x.shape())};
      autograd_meta(x).grad_home = places_[slot].home;
      x.set_grad(x.grad());
      offset += padded_size(x);
    }
  }
}

bool GradientBuckets::fit(const std::vector<Tensor>& parameters) const {
  if (places_.size() != parameters.size()) return false;
  for (std::size_t slot = 0; slot < places_.size(); ++slot) {
    const Tensor& home = places_[slot].home;
    if (!home.defined() && parameters[slot].requires_grad()) return false;
    if (home.defined() && !home.is(autograd_meta(parameters[slot]).grad_home)) return false;
  }
  return true;
}

}  // namespace hearth::detail
