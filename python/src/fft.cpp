#include <hearth/core/fft.hpp>

#include "options.hpp"

HEARTH_ENUM(fft::Norm, "backward", "ortho", "forward")
HEARTH_OPTIONS(fft::FrequencyOptions, d, split, dtype, device, comm)

namespace hearth::python {
namespace {

using X = const DNDarray&;

template <class Options>
using Named = std::initializer_list<std::pair<const char*, DNDarray (*)(X, const Options&)>>;

HEARTH_BINDINGS(fft, "fft", m) {
  for (const auto& entry : Named<fft::AxisOptions>{{"fft", fft::fft},
                                                   {"ifft", fft::ifft},
                                                   {"rfft", fft::rfft},
                                                   {"irfft", fft::irfft},
                                                   {"hfft", fft::hfft},
                                                   {"ihfft", fft::ihfft}}) {
    m.def(
        entry.first,
        [transform = entry.second](X x, std::optional<Index> n, int axis, fft::Norm norm) {
          return transform(x, {n, axis, norm});
        },
        unlocked);
  }
  for (const auto& entry : Named<fft::AxesOptions>{{"fftn", fft::fftn},
                                                   {"ifftn", fft::ifftn},
                                                   {"rfftn", fft::rfftn},
                                                   {"irfftn", fft::irfftn},
                                                   {"hfftn", fft::hfftn},
                                                   {"ihfftn", fft::ihfftn}}) {
    m.def(
        entry.first,
        [transform = entry.second](X x, MaybeAxes s, MaybeAxes axes, fft::Norm norm) {
          return transform(x, {s.value_or(Shape()), axes_of(axes), norm});
        },
        unlocked);
  }
  m.def("fftfreq", &fft::fftfreq, unlocked);
  m.def("rfftfreq", &fft::rfftfreq, unlocked);
  m.def(
      "fftshift", [](X x, MaybeAxes axes) { return fft::fftshift(x, axes_of(axes)); }, unlocked);
  m.def(
      "ifftshift", [](X x, MaybeAxes axes) { return fft::ifftshift(x, axes_of(axes)); }, unlocked);
}

}  // namespace
}  // namespace hearth::python
