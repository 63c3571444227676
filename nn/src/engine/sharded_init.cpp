#include "engine/sharded_init.hpp"

#include <hearth/nn/sharding.hpp>

#include "zero/absent_parameter.hpp"

namespace hearth {
namespace {

thread_local const Communicator* sharding_ranks = nullptr;

}  // namespace

void detail::shard_if_asked(const std::string& name, const Tensor& parameter) {
  if (sharding_ranks == nullptr || shards_of(parameter) != nullptr) return;
  const Communicator& comm = *sharding_ranks;
  const Partition cut({parameter.size()}, 0, comm.size());
  const Tensor own =
      Tensor::empty({cut.count(comm.rank())}, {parameter.dtype(), parameter.device()});
  comm.scatterv(parameter.detach().reshape(cut.shape()), own, cut.counts());
  make_absent(parameter, name, {own, cut, comm}, parameter.device());
}

namespace nn {

ShardedInit::ShardedInit(Communicator comm)
    : comm_(std::move(comm)), outer_(std::exchange(sharding_ranks, &comm_)) {}

ShardedInit::~ShardedInit() { sharding_ranks = outer_; }

GatheredParameters::GatheredParameters(const std::vector<Tensor>& parameters) {
  for (const Tensor& x : parameters) {
    if (const DNDarray* shards = detail::shards_of(x)) {
      held_.push_back(std::make_shared<detail::Presence>(x, gather(*shards).to(x.device())));
    }
  }
}

}  // namespace nn
}  // namespace hearth
