#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

namespace hearth {

struct Device {
  enum class Type : std::uint8_t { cpu, gpu };
  /// Stands for this rank's GPU: its rank within the node, modulo the number of GPUs.
  static constexpr int own = -1;

  Type type = Type::cpu;
  int index = 0;

  constexpr bool is_cpu() const { return type == Type::cpu; }
  constexpr bool is_gpu() const { return type == Type::gpu; }
};

inline constexpr Device cpu{Device::Type::cpu, 0};
inline constexpr Device gpu{Device::Type::gpu, Device::own};

/// `gpu` equals the numbered GPU that it stands for.
bool operator==(Device a, Device b);

/// "cpu", "gpu" or "gpu:1".
std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

/// The device of new arrays that name none. It starts as `cpu`.
Device get_device();

/// Sets the device of new arrays. Without an argument, keeps the current one.
void use_device(std::optional<Device> device = std::nullopt);
void use_device(std::string_view name);

/// Returns a usable, numbered device: the current one without an argument. An unknown name is a
/// ValueError, and a GPU that cannot be used is a DeviceError that says why.
Device sanitize_device(std::optional<Device> device = std::nullopt);
Device sanitize_device(std::string_view name);

/// The number of usable GPUs. The first call loads the CUDA back end, if there is one.
int gpu_count();

/// Waits for all work queued on the device.
void synchronize(std::optional<Device> device = std::nullopt);

struct MemoryStats {
  std::size_t allocated = 0;  ///< Bytes held by tensors.
  std::size_t peak = 0;       ///< The most that `allocated` has been since the last reset.
  std::size_t cached = 0;     ///< Bytes kept for reuse.
};

MemoryStats memory_stats(std::optional<Device> device = std::nullopt);
void reset_peak_memory(std::optional<Device> device = std::nullopt);

/// Returns cached memory to the system. Running out of memory does so by itself.
void empty_cache(std::optional<Device> device = std::nullopt);

/// Whether 16-bit convolutions and attention on a GPU give the same bits in every run, as all else
/// does anyway. That is slower. It starts as HEARTH_DETERMINISTIC says, or off.
bool is_deterministic();
void set_deterministic(bool deterministic);

/// The threads that this rank computes with: OMP_NUM_THREADS, or its share of the node's cores.
int get_num_threads();
void set_num_threads(int count);

}  // namespace hearth
