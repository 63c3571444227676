#include "tensor/print.hpp"

#include <hearth/core/dndarray.hpp>
#include <hearth/core/tensor_functions.hpp>
#include <ostream>

#include "base/check.hpp"

namespace hearth {
namespace {

/// The elements that are shown.
Tensor shown_part(const DNDarray& x) {
  const auto split = x.split();
  if (!split) return detail::printed_part(x.local(), x.shape());
  const Tensor thinned = detail::printed_part(x.local(), x.shape(), split).to(cpu);
  Shape shape = thinned.shape();
  shape[*split] = x.shape()[*split];
  const DNDarray rows(thinned, x.partition().same_cut(shape, *split), x.comm());
  if (!detail::is_abbreviated(x.shape(), *split)) return gather(rows);
  const auto edge = [&](const Slice& slice) {
    Indexers key(*split, Slice{});
    key.emplace_back(slice);
    return gather(rows.index(key));
  };
  const Tensor front = edge({.stop = detail::printed_edge});
  return concat({front, edge({.start = -detail::printed_edge})}, *split);
}

}  // namespace

std::string to_string(const DNDarray& x) {
  Tensor shown;
  try {
    shown = shown_part(x);
  } catch (const CommError& error) {
    // `if (rank == 0) std::cout << x` is an easy mistake.
    detail::fail<CommError>(
        "print: printing a split array is collective; call to_string(x) on every rank, and write "
        "the text on one ({})",
        error.what());
  }
  const std::string opening = "DNDarray(";
  const auto split = x.split();
  return fmt::format("{}{}, shape={}, dtype={}, device={}, split={})", opening,
                     detail::format_values(shown, x.shape(), static_cast<int>(opening.size())),
                     x.shape(), x.dtype(), x.device().is_cpu() ? "cpu" : "gpu",
                     split ? std::to_string(*split) : "none");
}

std::ostream& operator<<(std::ostream& out, const DNDarray& x) { return out << to_string(x); }

}  // namespace hearth
