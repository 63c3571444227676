#pragma once

#include <bit>
#include <unordered_map>

#include "backend/cuda/compiler/kernel_source.hpp"
#include "backend/cuda/kernels/arguments.hpp"
#include "backend/cuda/recorder.hpp"
#include "base/shapes.hpp"

namespace hearth::detail::cuda {

struct KeyHash {
  std::size_t operator()(const KernelKey& key) const {
    std::uint64_t hash = 0;
    for (const std::uint64_t word : key) hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15U;
    return hash;
  }
};

template <class Value>
using KeyedCache = std::unordered_map<KernelKey, Value, KeyHash>;

template <class... Values>
KernelKey make_key(Values... values) {
  return {static_cast<std::uint64_t>(values)...};
}

struct Kernel {
  CUfunction function;
  Index resident_blocks;  ///< How many blocks the GPU runs at once.
};

// The caller makes the GPU current.
Kernel load_kernel(Context& context, const KernelSource& source);
void launch_kernel(const Kernel& kernel, Index blocks, const void* arguments, CudaStream& stream,
                   bool starts_early);

/// Compiles kernels at their first use, and queues them on the GPU's main stream. Its user makes
/// the GPU current, and calls from one thread at a time.
class Launcher {
 public:
  explicit Launcher(Context& context);

  Context& context() { return context_; }
  CudaStream& stream() { return recorder_.stream(); }
  CudaRecorder& recorder() { return recorder_; }

  KernelClock::Span time(const char* name) {
    const bool runs_now = timeline::is_on() && !recorder_.is_recording();
    return {context_.clock(), name, runs_now ? stream_.handle() : nullptr};
  }

  const Kernel& kernel(const KernelTemplate& which, TemplateArguments arguments);
  const Kernel& kernel(const Program& program, const MapVariant& variant);

  /// `arguments` points to the kernel's one argument.
  void launch(const Kernel& kernel, Index blocks, const void* arguments) {
    const bool starts_early =
        context_.architecture() >= 90 && (graphs_start_early_ || !recorder_.is_recording());
    launch_kernel(kernel, blocks, arguments, stream(), starts_early);
  }

  /// For `count` blocks to each result, which are all resident at once. `partials` is theirs.
  Splits splits(Index count, const Buffer& partials) const {
    return {static_cast<int>(count), partials.data(), tickets_.data<unsigned>()};
  }

  LabelFault* label_fault() const { return label_fault_.data<LabelFault>(); }

 private:
  void report_label_fault() const;

  Context& context_;
  Buffer tickets_;
  Buffer label_fault_;
  CudaStream stream_;
  CudaRecorder recorder_;
  bool graphs_start_early_;
  KeyedCache<Kernel> kernels_;
};

inline Divisor make_divisor(Index value) {
  const auto wide = static_cast<std::uint64_t>(value);
  const auto shift = static_cast<unsigned>(std::bit_width(wide - 1));
  if (shift > 31) return {value, 0, 0};
  const std::uint64_t excess = (std::uint64_t{1} << shift) - wide;
  return {value, static_cast<unsigned>((excess << 32) / wide + 1), shift};
}

/// The largest power of two, up to `limit`, that divides all the addresses and byte counts.
template <class... Values>
int common_alignment(int limit, Values... values) {
  const auto bits =
      (static_cast<std::uint64_t>(limit) | ... | std::bit_cast<std::uint64_t>(values));
  return 1 << std::countr_zero(bits);
}

/// The smallest power of two that reaches `count`, or else `limit`.
inline int lanes_for(Index count, int limit) {
  return count >= limit ? limit : static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
}

}  // namespace hearth::detail::cuda
