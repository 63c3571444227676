#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// The mean and spread of each feature over some samples, in float64. With a leading axis they are
/// those of several groups of samples. No samples give zeros.
struct FeatureMoments {
  Tensor weight;  ///< The samples' total. Its last axis has length 1.
  Tensor mean;
  Tensor squares;  ///< The weighted sum of squared distances from the mean.
};

/// Those of the rows of a real matrix. `weights` is a float64 vector, or undefined.
FeatureMoments feature_moments(const Tensor& rows, const Tensor& weights = {});

/// Those of the samples of both.
FeatureMoments merge_moments(const FeatureMoments& a, const FeatureMoments& b);

/// Those of all of `x`, from those of this rank's shard. Collective if `x` is split.
FeatureMoments pool_moments(const FeatureMoments& own, const DNDarray& x);

}  // namespace hearth::detail
