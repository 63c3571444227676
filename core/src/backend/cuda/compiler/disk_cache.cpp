#include "backend/cuda/compiler/disk_cache.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

namespace hearth::detail::cuda {
namespace {

// An entry is its key, the code, and the code's checksum.
constexpr std::size_t seal_size = 16;

std::string entry_for(const std::string& key, const std::string& code) {
  return key + code + fmt::format("{:016x}", checksum(code));
}

/// Empty unless the entry is there and sound.
std::string read_entry(const std::filesystem::path& path, const std::string& key) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  const std::string entry = contents.str();
  if (entry.size() < key.size() + seal_size) return {};
  std::string code = entry.substr(key.size(), entry.size() - key.size() - seal_size);
  return entry == entry_for(key, code) ? code : std::string();
}

/// Failing to write only costs the next run some time, so it is not reported.
void write_entry(const std::filesystem::path& path, const std::string& entry) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  // Rename into place: other ranks, also on other nodes, may be reading or writing this entry.
  const std::string draft = fmt::format("{}.{:08x}", path.string(), std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  file << entry;
  file.close();
  if (file) std::filesystem::rename(draft, path, error);
  if (!file || error) std::filesystem::remove(draft, error);
}

}  // namespace

std::uint64_t checksum(std::string_view bytes, std::uint64_t hash) {
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return hash;
}

std::string cached_on_disk(const std::string& folder, const std::string& name,
                           const std::string& key, FunctionRef<std::string()> make) {
  if (folder.empty()) return make();
  const auto path = std::filesystem::path(folder) / fmt::format("{}-{:016x}", name, checksum(key));
  std::string code = read_entry(path, key);
  if (code.empty()) {
    code = make();
    write_entry(path, entry_for(key, code));
  }
  return code;
}

std::string kernel_cache_folder() {
  if (const char* chosen = std::getenv("HEARTH_KERNEL_CACHE")) return chosen;
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != '\0') {
    return fmt::format("{}/hearth/kernels", cache);
  }
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? fmt::format("{}/.cache/hearth/kernels", home) : "";
}

}  // namespace hearth::detail::cuda
