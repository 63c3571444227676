#include "state/gradient_buckets.hpp"

#include "autograd/node.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {
namespace {

/// Each gradient starts on a cache line.
Index padded_size(const Tensor& x) { return round_up(x.size(), 64 / itemsize(x.dtype())); }

/// Between nodes a large matrix goes out in panels, so that the link need not wait for all of it.
/// Each is cut again for the nodes, so many nodes get fewer panels, or messages would be crumbs.
Index panel_rows_for(const Tensor& x, const Communicator& comm, Index bucket_bytes) {
  constexpr Index most_panels = 8;
  constexpr Index least_rows = 64;
  if (comm.node_count() == 1 || x.ndim() != 2 || x.nbytes() < bucket_bytes) return 0;
  const Index panels =
      std::clamp<Index>(8 * x.nbytes() / bucket_bytes / comm.node_count(), 1, most_panels);
  const Index rows = round_up(ceil_div(x.shape(0), panels), least_rows);
  return rows < x.shape(0) ? rows : 0;
}

/// `last` is the bucket's last parameter.
void cut_into_pieces(GradientBuckets::Bucket& bucket, const Tensor& last) {
  const Index offset = bucket.flat.size() - padded_size(last);
  Index start = 0;
  for (Index row = bucket.panel_rows; row > 0 && row < last.shape(0); row += bucket.panel_rows) {
    const Index end = offset + row * last.shape(1);
    bucket.pieces.push_back(bucket.flat.narrow(0, start, end - start));
    start = end;
  }
  bucket.pieces.push_back(bucket.flat.narrow(0, start, bucket.flat.size() - start));
}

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
    const Tensor& last = parameters[bucket.slots.back()];
    bucket.panel_rows = panel_rows_for(last, comm, bucket_bytes);
    cut_into_pieces(bucket, last);
  }
}

GradientBuckets::GradientBuckets(const std::vector<std::vector<int>>& slots, std::size_t parameters)
    : places_(parameters) {
  for (const std::vector<int>& members : slots) {
    for (const int slot : members) places_[slot].bucket = static_cast<int>(buckets_.size());
    buckets_.push_back({{}, members, {Tensor()}});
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
