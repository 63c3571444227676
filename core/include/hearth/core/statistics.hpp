#pragma once

// Statistics beyond the standard's. All but `cov` and `corrcoef` are reductions, split and
// collective as those of array_functions.hpp. Means and moments of integers are float32.

#include <hearth/core/dndarray.hpp>
#include <hearth/core/reduction_options.hpp>

namespace hearth {

/// The weighted mean. The weights have the shape of `x`, or the extents of `axes` in their order.
/// Weights that add up to 0 are a ValueError, so the call is collective if either is split.
DNDarray average(const DNDarray& x, const DNDarray& weights, const Axes& axes = {},
                 const ReduceOptions& options = {});
Tensor average(const Tensor& x, const Tensor& weights, const Axes& axes = {},
               const ReduceOptions& options = {});
/// Without weights, it is `mean`.
DNDarray average(const DNDarray& x, const Axes& axes = {}, const ReduceOptions& options = {});
Tensor average(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

struct SkewOptions {
  bool keepdims = false;
  bool unbiased =
      true;  ///< Corrects for the sample's size, from 3 values on. SciPy's `bias=False`.
};

struct KurtosisOptions {
  bool keepdims = false;
  bool unbiased = true;  ///< As for `skew`, from 4 values on.
  bool fisher = true;    ///< Subtracts 3, so that a normal distribution has 0.
};

// Of real values. NaN where they are all equal.
DNDarray skew(const DNDarray& x, const Axes& axes = {}, const SkewOptions& options = {});
Tensor skew(const Tensor& x, const Axes& axes = {}, const SkewOptions& options = {});
DNDarray kurtosis(const DNDarray& x, const Axes& axes = {}, const KurtosisOptions& options = {});
Tensor kurtosis(const Tensor& x, const Axes& axes = {}, const KurtosisOptions& options = {});

struct CovarianceOptions {
  bool rowvar = true;  ///< Whether a matrix has a variable in each row, or in each column.
  bool bias = false;   ///< Makes the default of `ddof` 0 instead of 1.
  std::optional<double> ddof =
      std::nullopt;  ///< The divisor is the number of observations less this.
};

struct CorrelationOptions {
  bool rowvar = true;
};

// A row and a column for each variable of `x` and then of `y`; a vector is one variable. Collective
// if either is split, and the rows of the result are then split. A lone variable gives shape ().
DNDarray cov(const DNDarray& x, const CovarianceOptions& options = {});
DNDarray cov(const DNDarray& x, const DNDarray& y, const CovarianceOptions& options = {});
DNDarray corrcoef(const DNDarray& x, const CorrelationOptions& options = {});
DNDarray corrcoef(const DNDarray& x, const DNDarray& y, const CorrelationOptions& options = {});

// Reductions that leave NaN out. Of nothing else, the sum is 0, the product 1, and the others NaN.
#define HEARTH_NAN_REDUCTIONS(Array)                                                        \
  Array nansum(const Array& x, const Axes& axes = {}, const SumOptions& options = {});      \
  Array nanprod(const Array& x, const Axes& axes = {}, const SumOptions& options = {});     \
  Array nanmean(const Array& x, const Axes& axes = {}, const ReduceOptions& options = {});  \
  Array nanvar(const Array& x, const Axes& axes = {}, const VarianceOptions& options = {}); \
  Array nanstd(const Array& x, const Axes& axes = {}, const VarianceOptions& options = {}); \
  Array nanmin(const Array& x, const Axes& axes = {}, const ReduceOptions& options = {});   \
  Array nanmax(const Array& x, const Axes& axes = {}, const ReduceOptions& options = {});
HEARTH_NAN_REDUCTIONS(DNDarray)
HEARTH_NAN_REDUCTIONS(Tensor)
#undef HEARTH_NAN_REDUCTIONS

// A slice of only NaN is a ValueError, so these are collective along any axis of split floats.
DNDarray nanargmin(const DNDarray& x, std::optional<int> axis = {},
                   const ReduceOptions& options = {});
Tensor nanargmin(const Tensor& x, std::optional<int> axis = {}, const ReduceOptions& options = {});
DNDarray nanargmax(const DNDarray& x, std::optional<int> axis = {},
                   const ReduceOptions& options = {});
Tensor nanargmax(const Tensor& x, std::optional<int> axis = {}, const ReduceOptions& options = {});

}  // namespace hearth
