#pragma once

// Discrete Fourier transforms, with NumPy's conventions. A result is split along the same axis as
// its operand. If that axis is transformed, the call is collective and the result has the default
// cut; otherwise nothing is sent and the cut stays. The operand never changes.
//
// float32, complex64 and 16-bit floats are transformed in single precision, and all else in double.
// Transforms have no gradients, so a tracked operand is an error.

#include <hearth/core/dndarray.hpp>

namespace hearth::fft {

/// Which direction is divided by the number of points. `ortho` divides both by its square root.
enum class Norm : std::uint8_t { backward, ortho, forward };

struct AxisOptions {
  /// The number of points. The operand is cut short or padded with zeros to suit it.
  std::optional<Index> n = std::nullopt;
  int axis = -1;
  Norm norm = Norm::backward;
};

struct AxesOptions {
  /// The number of points along each of `axes`; -1 is the default for that axis.
  Shape s = {};
  /// By default the last `s.size()`, or without `s` all. For the functions named *2, the last two.
  Axes axes = {};
  Norm norm = Norm::backward;
};

// Complex results, of real or complex operands.
DNDarray fft(const DNDarray& x, const AxisOptions& options = {});
DNDarray ifft(const DNDarray& x, const AxisOptions& options = {});
DNDarray fft2(const DNDarray& x, const AxesOptions& options = {});
DNDarray ifft2(const DNDarray& x, const AxesOptions& options = {});
DNDarray fftn(const DNDarray& x, const AxesOptions& options = {});
DNDarray ifftn(const DNDarray& x, const AxesOptions& options = {});

// `fft` and `ifft` of a real operand, of which the last of the axes keeps its first n / 2 + 1
// terms.
DNDarray rfft(const DNDarray& x, const AxisOptions& options = {});
DNDarray ihfft(const DNDarray& x, const AxisOptions& options = {});
DNDarray rfft2(const DNDarray& x, const AxesOptions& options = {});
DNDarray ihfft2(const DNDarray& x, const AxesOptions& options = {});
DNDarray rfftn(const DNDarray& x, const AxesOptions& options = {});
DNDarray ihfftn(const DNDarray& x, const AxesOptions& options = {});

// Their inverses, with real results. From m terms they make 2 (m - 1) points by default.
DNDarray irfft(const DNDarray& x, const AxisOptions& options = {});
DNDarray hfft(const DNDarray& x, const AxisOptions& options = {});
DNDarray irfft2(const DNDarray& x, const AxesOptions& options = {});
DNDarray hfft2(const DNDarray& x, const AxesOptions& options = {});
DNDarray irfftn(const DNDarray& x, const AxesOptions& options = {});
DNDarray hfftn(const DNDarray& x, const AxesOptions& options = {});

struct FrequencyOptions {
  /// The distance between samples.
  double d = 1;
  // As in ArrayOptions. The dtype is real floating, and float32 by default.
  std::optional<int> split = std::nullopt;
  std::optional<DType> dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
  std::optional<Communicator> comm = std::nullopt;
};

// The frequency of each term of `fft` and of `rfft` on `n` points. Not collective.
DNDarray fftfreq(Index n, const FrequencyOptions& options = {});
DNDarray rfftfreq(Index n, const FrequencyOptions& options = {});

// Move the term of frequency 0 to the middle of each of `axes`, and back. These are `roll`, so they
// keep the dtype and have gradients.
DNDarray fftshift(const DNDarray& x, const Axes& axes = {});
DNDarray ifftshift(const DNDarray& x, const Axes& axes = {});

}  // namespace hearth::fft
