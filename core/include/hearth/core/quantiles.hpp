#pragma once

// Exact order statistics. They are reductions: over the split axis they are collective and
// replicated, and otherwise they keep the cut. No elements give NaN, and so does a NaN among them,
// except in the `nan` forms. Autograd follows them.

#include <hearth/core/dndarray.hpp>
#include <hearth/core/reduction_options.hpp>

namespace hearth {

/// What to give between two elements. `nearest` breaks a tie towards the even position. `linear`
/// and `midpoint` give float64 for integers; the others keep the dtype.
enum class QuantileMethod : std::uint8_t { linear, lower, higher, nearest, midpoint };

struct QuantileOptions {
  bool keepdims = false;
  QuantileMethod method = QuantileMethod::linear;
};

/// One level, `0.5`, or a list, `{0.25, 0.75}`, which becomes the first axis of the result.
class Levels {
 public:
  Levels(double level) : values_{level}, is_list_(false) {}
  Levels(std::initializer_list<double> levels) : values_(levels) {}
  Levels(std::vector<double> levels) : values_(std::move(levels)) {}

  const std::vector<double>& values() const { return values_; }
  bool is_list() const { return is_list_; }

 private:
  std::vector<double> values_;
  bool is_list_ = true;
};

DNDarray median(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});
DNDarray nanmedian(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});

// Levels from 0 to 1.
DNDarray quantile(const DNDarray& x, const Levels& levels, const Axes& axes = {},
                  const QuantileOptions& options = {});
DNDarray nanquantile(const DNDarray& x, const Levels& levels, const Axes& axes = {},
                     const QuantileOptions& options = {});

// Levels from 0 to 100.
DNDarray percentile(const DNDarray& x, const Levels& levels, const Axes& axes = {},
                    const QuantileOptions& options = {});
DNDarray nanpercentile(const DNDarray& x, const Levels& levels, const Axes& axes = {},
                       const QuantileOptions& options = {});

}  // namespace hearth
