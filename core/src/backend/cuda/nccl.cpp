#include "backend/cuda/nccl.hpp"

#include "base/check.hpp"
#include "base/settings.hpp"

namespace hearth::detail::cuda {
namespace {

std::unique_ptr<GpuNetwork> without_nccl(const std::string& reason) {
  if (node_placement().world_rank == 0) {
    warn(fmt::format("GPU data travels through the host, since {}; HEARTH_NCCL=0 silences this",
                     reason));
  }
  return nullptr;
}

}  // namespace
}  // namespace hearth::detail::cuda

#ifdef HEARTH_HAS_NCCL

#include <dlfcn.h>
#include <nccl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "backend/cuda/launcher.hpp"

namespace hearth::detail::cuda {
namespace {

#define HEARTH_NCCL_FUNCTIONS(X) \
  X(ncclAllReduce)               \
  X(ncclCommDestroy)             \
  X(ncclCommGetAsyncError)       \
  X(ncclCommInitRank)            \
  X(ncclGetErrorString)          \
  X(ncclGetLastError)            \
  X(ncclGetUniqueId)             \
  X(ncclGetVersion)              \
  X(ncclGroupEnd)                \
  X(ncclGroupStart)              \
  X(ncclRecv)                    \
  X(ncclSend)

struct Nccl {
  // NOLINTNEXTLINE(bugprone-macro-parentheses)
#define HEARTH_NCCL_MEMBER(name) decltype(&::name) name;
  HEARTH_NCCL_FUNCTIONS(HEARTH_NCCL_MEMBER)
#undef HEARTH_NCCL_MEMBER

  /// `action` completes "cannot ...".
  void check(ncclResult_t result, const char* action) const {
    if (result == ncclSuccess) return;
    fail<CommError>(
        "NCCL cannot {}: {} ({}); with HEARTH_NCCL=0, GPU data travels through the host", action,
        ncclGetErrorString(result), ncclGetLastError(nullptr));
  }
};

static_assert(sizeof(ncclUniqueId) == GpuNetwork::ticket_bytes);
static_assert(WeightedSumArguments::max_inputs == WeightedSumCall::max_inputs &&
              WeightedSumArguments::max_outputs == WeightedSumCall::max_outputs);

class NcclLink final : public GpuLink {
 public:
  NcclLink(const Nccl& nccl, Context& context, const std::string& ticket, int rank, int size)
      : nccl_(nccl), context_(context), stream_(context, nullptr, CudaStream::Priority::high) {
    ncclUniqueId id;
    std::memcpy(&id, ticket.data(), sizeof id);
    const auto current = context_.select();
    nccl_.check(nccl_.ncclCommInitRank(&comm_, size, id, rank), "connect the GPUs");
  }
  NcclLink(const NcclLink&) = delete;
  NcclLink& operator=(const NcclLink&) = delete;
  ~NcclLink() override { nccl_.ncclCommDestroy(comm_); }

  Stream& stream() override { return stream_; }

  void transfer(const Parcels& outgoing, const Parcels& incoming) override {
    const auto current = context_.select();
    nccl_.check(nccl_.ncclGroupStart(), "start a transfer");
    for (const auto& [peer, data] : outgoing) {
      nccl_.check(
          nccl_.ncclSend(data.data(), data.size(), ncclUint8, peer, comm_, stream_.handle()),
          "send");
    }
    for (const auto& [peer, data] : incoming) {
      nccl_.check(
          nccl_.ncclRecv(data.data(), data.size(), ncclUint8, peer, comm_, stream_.handle()),
          "receive");
    }
    nccl_.check(nccl_.ncclGroupEnd(), "start a transfer");
  }

  void sum_over_ranks(void* data, Index count, DType dtype) override {
    const auto current = context_.select();
    nccl_.check(nccl_.ncclAllReduce(data, data, count, dtype == float32 ? ncclFloat32 : ncclFloat64,
                                    ncclSum, comm_, stream_.handle()),
                "start a sum");
  }

  void weighted_sum(const WeightedSumCall& call) override {
    WeightedSumArguments arguments{};
    std::copy(call.inputs.begin(), call.inputs.end(), arguments.inputs);
    std::copy(call.weights.begin(), call.weights.end(), arguments.weights);
    std::copy(call.outputs.begin(), call.outputs.end(), arguments.outputs);
    arguments.input_count = static_cast<int>(call.inputs.size());
    arguments.output_count = static_cast<int>(call.outputs.size());
    arguments.count = call.count;
    const auto current = context_.select();
    const auto kernel = kernels_.try_emplace({call.dtype, call.result}).first;
    if (kernel->second.function == nullptr) {
      kernel->second =
          load_kernel(context_, kernel_source(kernels::weighted_sum, {call.dtype, call.result}));
    }
    launch_kernel(kernel->second,
                  ceil_div(call.count, Index{block_size} * WeightedSumArguments::per_thread),
                  &arguments, stream_, false);
  }

  void check() override {
    ncclResult_t state = ncclSuccess;
    nccl_.check(nccl_.ncclCommGetAsyncError(comm_, &state), "report its state");
    nccl_.check(state, "finish a transfer");
  }

 private:
  const Nccl& nccl_;
  Context& context_;
  CudaStream stream_;
  ncclComm_t comm_ = nullptr;
  std::map<std::pair<DType, DType>, Kernel> kernels_;
};

/// As NCCL tells hosts apart.
std::string host_identity() {
  if (const char* declared = std::getenv("NCCL_HOSTID")) return declared;
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return name.data() + boot;
}

class NcclNetwork final : public GpuNetwork {
 public:
  NcclNetwork(const Nccl& nccl, Context& context)
      : nccl_(nccl),
        context_(context),
        identity_(std::hash<std::string>()(host_identity() + ' ' + context.bus_address()) | 1U) {
    int version = 0;
    nccl_.check(nccl_.ncclGetVersion(&version), "report its version");
    // The Environment turns it on, unless the user has a say.
    keeps_launch_order_ = version >= 22600 && integer_setting("NCCL_LAUNCH_ORDER_IMPLICIT") == 1;
  }

  std::uint64_t identity() const override { return identity_; }
  bool keeps_launch_order() const override { return keeps_launch_order_; }

  std::string make_ticket() override {
    const auto current = context_.select();
    ncclUniqueId id;
    nccl_.check(nccl_.ncclGetUniqueId(&id), "open a port for the other ranks");
    return {id.internal, sizeof id};
  }

  std::unique_ptr<GpuLink> connect(const std::string& ticket, int rank, int size) override {
    return std::make_unique<NcclLink>(nccl_, context_, ticket, rank, size);
  }

 private:
  Nccl nccl_;
  Context& context_;
  std::uint64_t identity_;
  bool keeps_launch_order_ = false;
};

}  // namespace

std::unique_ptr<GpuNetwork> make_nccl_network(Context& context) {
  void* library = dlopen("libnccl.so.2", RTLD_NOW);
  if (library == nullptr) return without_nccl(fmt::format("NCCL does not load ({})", dlerror()));
  Nccl nccl{};
#define HEARTH_LOAD(name)                                                   \
  nccl.name = reinterpret_cast<decltype(nccl.name)>(dlsym(library, #name)); \
  if (nccl.name == nullptr) return without_nccl("NCCL is too old to have " #name);
  HEARTH_NCCL_FUNCTIONS(HEARTH_LOAD)
#undef HEARTH_LOAD
  return std::make_unique<NcclNetwork>(nccl, context);
}

}  // namespace hearth::detail::cuda

#else

std::unique_ptr<hearth::detail::GpuNetwork> hearth::detail::cuda::make_nccl_network(
    Context& /*context*/) {
  return without_nccl("Hearth was built without NCCL");
}

#endif
