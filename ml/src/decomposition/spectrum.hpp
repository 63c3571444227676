#pragma once

#include "samples.hpp"

namespace hearth::detail {

/// Singular values, in float64, and their right vectors in rows. The vectors may be split.
struct Spectrum {
  Tensor values;
  DNDarray vectors;
};

/// All of it, without the left vectors of a tall matrix.
Spectrum full_spectrum(const char* op, const DNDarray& centred);

/// The attributes that PCA and IncrementalPCA share, but for the mean and the noise. `squares` is
/// the sum of the squared deviations of all `samples` and features.
StateDict leading_components(const Spectrum& spectrum, Index count, Index samples, double squares);

/// Refuses samples whose total `variance` their dtype cannot hold.
void check_variance_fits(const char* op, double variance, const DNDarray& samples);

/// Refuses a count of components that a matrix cannot have.
void check_component_count(const char* op, Index count, const Shape& shape);

}  // namespace hearth::detail
