#include "backend/cuda/launcher.hpp"

#include <atomic>
#include <limits>

#include "base/check.hpp"

namespace hearth::detail::cuda {
namespace {

/// One ticket for each block that can be resident.
std::size_t ticket_bytes(const Context& context) {
  constexpr std::size_t max_blocks_per_multiprocessor = 32;
  return sizeof(unsigned) * max_blocks_per_multiprocessor * context.multiprocessors();
}

int driver_version() {
  int version = 0;
  check(driver().cuDriverGetVersion(&version), "read the driver's version");
  return version;
}

}  // namespace

Kernel load_kernel(Context& context, const KernelSource& source) {
  const std::string code = compile_cached(source, context.architecture(), kernel_cache_folder());
  CUmodule module = nullptr;
  CUresult result = driver().cuModuleLoadData(&module, code.c_str());
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    context.memory().empty_cache();
    result = driver().cuModuleLoadData(&module, code.c_str());
  }
  check(result, "load a kernel");
  CUfunction function = nullptr;
  check(driver().cuModuleGetFunction(&function, module, source.entry.c_str()), "find a kernel");
  int blocks = 0;
  check(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, block_size, 0),
        "size a kernel");
  return {function, Index{blocks} * context.multiprocessors()};
}

void launch_kernel(const Kernel& kernel, Index blocks, const void* arguments, CudaStream& stream,
                   bool starts_early) {
  if (blocks > std::numeric_limits<int>::max()) {
    fail<DeviceError>("gpu: {} blocks are too many for one kernel; work on a part", blocks);
  }
  // Starting a kernel while its predecessor runs hides the gap between them. It waits by itself.
  CUlaunchAttribute early_start{};
  early_start.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early_start.value.programmaticStreamSerializationAllowed = 1;

  CUlaunchConfig config{};
  config.gridDimX = static_cast<unsigned>(blocks);
  config.blockDimX = block_size;
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.hStream = stream.handle();
  config.attrs = &early_start;
  config.numAttrs = starts_early ? 1 : 0;
  void* parameter = const_cast<void*>(arguments);
  check(driver().cuLaunchKernelEx(&config, kernel.function, &parameter, nullptr),
        "launch a kernel");
}

Launcher::Launcher(Context& context)
    : context_(context),
      tickets_(context.memory(), ticket_bytes(context)),
      label_fault_(context.staging_memory(), sizeof(LabelFault)),
      stream_(context, [this] { report_label_fault(); }),
      recorder_(context, stream_),
      graphs_start_early_(driver_version() >= 12030) {
  *label_fault() = {};
  const auto current = context.select();
  check(driver().cuMemsetD8Async(device_address(tickets_.data()), 0, ticket_bytes(context),
                                 stream_.handle()),
        "clear memory");
}

const Kernel& Launcher::kernel(const KernelTemplate& which, TemplateArguments arguments) {
  KernelKey key{reinterpret_cast<std::uintptr_t>(&which)};
  for (const TemplateArgument& argument : arguments) argument.append_to(key);
  const auto found = kernels_.find(key);
  return found != kernels_.end()
             ? found->second
             : kernels_[key] = load_kernel(context_, kernel_source(which, arguments));
}

const Kernel& Launcher::kernel(const Program& program, const MapVariant& variant) {
  KernelKey key = make_key(0, variant.rank, variant.width, variant.index, variant.repeated,
                           program.code.size());
  for (const Instruction& step : program.code) key.push_back(std::bit_cast<std::uint64_t>(step));
  for (const std::int16_t result : program.results) key.push_back(result);
  const auto found = kernels_.find(key);
  return found != kernels_.end()
             ? found->second
             : kernels_[key] = load_kernel(context_, map_source(program, variant));
}

void Launcher::report_label_fault() const {
  LabelFault& fault = *label_fault();
  if (const Index classes = std::atomic_ref(fault.classes).exchange(0); classes != 0) {
    if (fault.is_row) {
      fail<IndexError>("embedding: index {} is out of range for {} rows", fault.label, classes);
    }
    fail<IndexError>("cross_entropy: label {} is out of range for {} classes", fault.label,
                     classes);
  }
}

}  // namespace hearth::detail::cuda
