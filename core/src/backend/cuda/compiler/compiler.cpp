#include "backend/cuda/compiler/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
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
  return cached_on_disk(folder, source.entry, cache_key(source, architecture),
                        [&] { return compile(source, architecture); });
}

}  // namespace hearth::detail::cuda
