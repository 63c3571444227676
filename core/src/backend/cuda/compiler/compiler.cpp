#include "backend/cuda/compiler/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <random>
#include <sstream>
#include <vector>

#include "base/check.hpp"

namespace hearth::detail::cuda {
namespace {

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail<DeviceError>("gpu: NVRTC: {}", nvrtcGetErrorString(result));
}

/// The newest architecture that NVRTC knows and the GPU can run.
int known_architecture(int architecture) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  const auto newer = std::upper_bound(known.begin(), known.end(), architecture);
  if (newer == known.begin() || architecture < 70) {
    fail<DeviceError>("gpu: compute capability {}.{} is too old for this build", architecture / 10,
                      architecture % 10);
  }
  return *(newer - 1);
}

std::vector<std::string> options_for(const KernelSource& source, int architecture) {
  const int known = known_architecture(architecture);
  return {"--std=c++20", "--device-as-default-execution-space",
          fmt::format("--gpu-architecture={}_{}", known == architecture ? "sm" : "compute", known),
          fmt::format("--fmad={}", source.contract)};
}

std::string output_of(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                      nvrtcResult (*get)(nvrtcProgram, char*)) {
  std::size_t size = 0;
  check(get_size(program, &size));
  std::string output(size, '\0');
  if (size > 0) check(get(program, output.data()));
  return output;
}

/// FNV-1a, which unlike std::hash is the same in every build.
std::uint64_t checksum(std::string_view bytes, std::uint64_t hash = 0xcbf29ce484222325U) {
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return hash;
}

/// All that the compiled code depends on.
std::string cache_key(const KernelSource& source, int architecture) {
  static const std::string toolchain = [] {
    int major = 0;
    int minor = 0;
    check(nvrtcVersion(&major, &minor));
    std::uint64_t headers = checksum("");
    for (const EmbeddedHeader& header : embedded_headers()) {
      headers = checksum(header.text, checksum(header.name, headers));
    }
    return fmt::format("NVRTC {}.{}, headers {:016x},", major, minor, headers);
  }();
  std::string key = toolchain;
  for (const std::string& option : options_for(source, architecture)) key += " " + option;
  return key + "\n" + source.text;
}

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

/// Failing to write only costs the next run a compilation, so it is not reported.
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

std::string compile(const KernelSource& source, int architecture) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const EmbeddedHeader& header : embedded_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  const std::vector<std::string> options = options_for(source, architecture);
  std::vector<const char*> arguments;
  arguments.reserve(options.size());
  for (const std::string& option : options) arguments.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.text.c_str(), "kernel.cu",
                           static_cast<int>(names.size()), texts.data(), names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            nvrtcDestroyProgram);
  const nvrtcResult result =
      nvrtcCompileProgram(program, static_cast<int>(arguments.size()), arguments.data());
  if (result != NVRTC_SUCCESS) {
    fail<DeviceError>("gpu: cannot compile {}: {}\n{}", source.entry, nvrtcGetErrorString(result),
                      output_of(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str());
  }
  std::string code = output_of(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
  return code.empty() ? output_of(program, nvrtcGetPTXSize, nvrtcGetPTX) : code;
}

std::string compile_cached(const KernelSource& source, int architecture,
                           const std::string& folder) {
  if (folder.empty()) return compile(source, architecture);
  const std::string key = cache_key(source, architecture);
  const auto path =
      std::filesystem::path(folder) / fmt::format("{}-{:016x}", source.entry, checksum(key));
  std::string code = read_entry(path, key);
  if (code.empty()) {
    code = compile(source, architecture);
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
