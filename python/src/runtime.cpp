// Dtypes, devices, threads and the modes of autograd.

#include <hearth/core/autocast.hpp>
#include <hearth/core/dtype_functions.hpp>
#include <hearth/core/grad_mode.hpp>
#include <hearth/core/trace_region.hpp>

#include "autograd/node.hpp"
#include "options.hpp"

HEARTH_OPTIONS(FloatInfo, bits, eps, max, min, smallest_normal, dtype)
HEARTH_OPTIONS(IntegerInfo, bits, max, min, dtype)
HEARTH_OPTIONS(MemoryStats, allocated, peak, cached)

namespace hearth::python {
namespace {

/// A C++ scope that Python ends, and not its garbage collector.
struct OpenScope {
  std::shared_ptr<void> held;
};

HEARTH_BINDINGS(runtime, "", m) {
  m.def("finfo", [](DType dtype) { return finfo(dtype); });
  m.def("iinfo", [](DType dtype) { return iinfo(dtype); });
  m.def("can_cast", [](DType from, DType to) { return can_cast(from, to); });
  m.def("is_of_kind", [](DType dtype, const std::string& kind) { return isdtype(dtype, kind); });
  m.def("promote", [](DType a, DType b) { return result_type(a, b); });
  m.def("promote_with_number", &detail::promote_with_number);

  m.def("get_device", &get_device);
  m.def(
      "use_device", [](Device device) { use_device(device); }, unlocked);
  m.def(
      "parse_device", [](const std::string& name) { return sanitize_device(name); }, unlocked);
  m.def("gpu_count", &gpu_count, unlocked);
  m.def("synchronize", &synchronize, unlocked);
  m.def("memory_stats", &memory_stats, unlocked);
  m.def("reset_peak_memory", &reset_peak_memory, unlocked);
  m.def("empty_cache", &empty_cache, unlocked);
  m.def("get_num_threads", &get_num_threads);
  m.def("set_num_threads", &set_num_threads);
  m.def("is_deterministic", &is_deterministic);
  m.def("set_deterministic", &set_deterministic);

  nb::class_<OpenScope>(m, "OpenScope").def("close", [](OpenScope& scope) { scope.held.reset(); });
  m.def("is_grad_enabled", &is_grad_enabled);
  m.def("open_no_grad", [] { return OpenScope{std::make_shared<NoGrad>()}; });
  m.def("open_with_grad", [] { return OpenScope{std::make_shared<detail::WithGrad>()}; });
  m.def("open_trace_region",
        [](const std::string& name) { return OpenScope{std::make_shared<TraceRegion>(name)}; });
  m.def("open_autocast", [](DType dtype, bool enabled) {
    return OpenScope{std::make_shared<Autocast>(dtype, enabled)};
  });
}

}  // namespace
}  // namespace hearth::python
