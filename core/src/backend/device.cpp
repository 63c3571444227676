#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <ostream>

#include "backend/gpus.hpp"
#include "base/check.hpp"
#include "base/settings.hpp"

namespace hearth {
namespace {

using detail::fail;

std::atomic<Device> current_device = cpu;

int gpu_index(Device device) {
  if (device.index != Device::own) return device.index;
  return detail::node_placement().rank % std::max(gpu_count(), 1);
}

Device parse_device(std::string_view given) {
  std::string name(given);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name == "cpu" || name == "cpu:0") return cpu;
  const std::size_t colon = name.find(':');
  const std::string type = name.substr(0, colon);
  if (type == "gpu" || type == "cuda") {
    if (colon == std::string::npos) return gpu;
    const char* end = name.data() + name.size();
    int index = 0;
    const auto [stop, error] = std::from_chars(name.data() + colon + 1, end, index);
    if (error == std::errc() && stop == end && index >= 0) return {Device::Type::gpu, index};
  }
  fail<ValueError>(R"(unknown device "{}"; use "cpu", "gpu" or "gpu:N")", given);
}

detail::Backend& backend(std::optional<Device> device) {
  return detail::backend_for(sanitize_device(device));
}

std::atomic<bool>& deterministic_mode() {
  static std::atomic<bool> mode = detail::integer_setting("HEARTH_DETERMINISTIC").value_or(0) != 0;
  return mode;
}

}  // namespace

bool operator==(Device a, Device b) {
  return a.type == b.type && (a.is_cpu() || a.index == b.index || gpu_index(a) == gpu_index(b));
}

std::string to_string(Device device) {
  if (device.is_cpu()) return "cpu";
  return device.index == Device::own ? "gpu" : "gpu:" + std::to_string(device.index);
}

std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }

Device get_device() { return current_device.load(std::memory_order_relaxed); }
void use_device(std::optional<Device> device) { current_device = sanitize_device(device); }
void use_device(std::string_view name) { current_device = sanitize_device(name); }

Device sanitize_device(std::optional<Device> device) {
  if (!device) return get_device();
  if (device->is_cpu()) return cpu;
  const auto& gpus = detail::Gpus::get();
  if (gpus.count() == 0) fail<DeviceError>("no GPU can be used: {}", gpus.absence());
  const int index = gpu_index(*device);
  if (index < 0 || index >= gpus.count()) {
    fail<DeviceError>("there is no {}: this process sees {} GPU(s)", *device, gpus.count());
  }
  return {Device::Type::gpu, index};
}

Device sanitize_device(std::string_view name) { return sanitize_device(parse_device(name)); }

int gpu_count() { return detail::Gpus::get().count(); }

bool is_deterministic() { return deterministic_mode(); }
void set_deterministic(bool deterministic) { deterministic_mode() = deterministic; }

void synchronize(std::optional<Device> device) { backend(device).stream().synchronize(); }

MemoryStats memory_stats(std::optional<Device> device) { return backend(device).memory().stats(); }

void reset_peak_memory(std::optional<Device> device) { backend(device).memory().reset_peak(); }

void empty_cache(std::optional<Device> device) {
  backend(device).memory().empty_cache();
  backend(device).staging_memory().empty_cache();
}

}  // namespace hearth
