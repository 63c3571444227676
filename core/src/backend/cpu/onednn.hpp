#pragma once

#include <map>
#include <oneapi/dnnl/dnnl.hpp>

#include "base/check.hpp"

// Version 2 builds a primitive descriptor from an operation descriptor; version 3 has none.
#if DNNL_VERSION_MAJOR >= 3
#define HEARTH_DNNL_PLAN(kind, ...) dnnl::kind::primitive_desc(engine(), __VA_ARGS__)
#define HEARTH_DNNL_PLAN_WITH(attributes, kind, ...) \
  dnnl::kind::primitive_desc(engine(), __VA_ARGS__, attributes)
#define HEARTH_DNNL_BACKWARD_PLAN(kind, forward, ...) \
  dnnl::kind::primitive_desc(engine(), __VA_ARGS__, forward)
#else
#define HEARTH_DNNL_PLAN(kind, ...) \
  dnnl::kind::primitive_desc(dnnl::kind::desc(__VA_ARGS__), engine())
#define HEARTH_DNNL_PLAN_WITH(attributes, kind, ...) \
  dnnl::kind::primitive_desc(dnnl::kind::desc(__VA_ARGS__), attributes, engine())
#define HEARTH_DNNL_BACKWARD_PLAN(kind, forward, ...) \
  dnnl::kind::primitive_desc(dnnl::kind::desc(__VA_ARGS__), engine(), forward)
#endif

namespace hearth::detail::host {

inline const dnnl::engine& engine() {
  static const auto* instance = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *instance;
}

inline dnnl::stream& onednn_stream() {
  thread_local dnnl::stream stream(engine());
  return stream;
}

inline dnnl::memory wrap(const dnnl::memory::desc& layout, const void* data) {
  return {layout, engine(), const_cast<void*>(data)};
}

/// Runs `use(plan)` with the `Plan(call)` kept for `key`, since making a primitive takes about a
/// millisecond. A primitive belongs to one thread and one thread count.
template <class Plan, class Call, class Use>
void with_plan(const char* op, std::vector<Index> key, const Call& call, const Use& use) {
  constexpr std::size_t max_plans = 1024;
  thread_local std::map<std::vector<Index>, Plan> plans;
  key.push_back(get_num_threads());
  try {
    if (plans.size() >= max_plans) plans.clear();
    use(plans.try_emplace(std::move(key), call).first->second);
    onednn_stream().wait();
  } catch (const dnnl::error& error) {
    fail<DeviceError>("{}: oneDNN failed: {}", op, error.what());
  }
}

}  // namespace hearth::detail::host
