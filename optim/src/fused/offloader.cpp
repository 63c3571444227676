#include "fused/offloader.hpp"

#include <algorithm>

#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

/// Long enough for a copy to reach the link's speed, and short enough for the pipeline to fill
/// fast.
constexpr Index stage_size = Index{1} << 22;

/// Elements of a tensor without gaps, in the order of its memory.
Tensor flat_part(const Tensor& x, Index begin, Index size) {
  return x.defined() ? strided_view(x, {size}, {1}, begin) : x;
}

void copy(Stream& stream, const Tensor& to, const Tensor& from) {
  stream.copy(to.raw_data(), from.raw_data(), from.nbytes());
}

/// Makes `twin` a host tensor like `x`, unless it is one. Returns whether it is new.
bool mirror(Tensor& twin, const Tensor& x, bool pinned) {
  if (twin.defined() && twin.shape() == x.shape() && twin.dtype() == x.dtype() &&
      twin.strides() == x.strides()) {
    return false;
  }
  const Tensor memory = pinned ? empty_staging({x.size()}, x.dtype(), x.device())
                               : Tensor::empty({x.size()}, {x.dtype(), cpu});
  twin = strided_view(memory, x.shape(), x.strides());
  return true;
}

}  // namespace

Offloader::Offloader(Device gpu, const optim::HybridDeviceOptimizerOptions& options)
    : gpu_(gpu),
      options_(options),
      downloads_(backend_for(gpu).make_stream()),
      uploads_(backend_for(gpu).make_stream()) {}

Offloader::~Offloader() {
  try {
    // Copies may still use the mirrors.
    lane(downloads_).record()->synchronize();
    lane(uploads_).record()->synchronize();
  } catch (const DeviceError& error) {
    warn(error.what());
  }
}

Stream& Offloader::lane(const std::unique_ptr<Stream>& own) const {
  return options_.overlap_cpu_optimizer_d2h_h2d ? *own : backend_for(gpu_).stream();
}

Offloader::Transit Offloader::open_transit(const Job& job) {
  const Tensor& parameter = job.update.parameter;
  const Shape strides = strides_like(parameter);
  const auto dense = [&](const Tensor& x) {
    return strided_view(with_strides(x, strides), x.shape(), strides);
  };
  Mirror& own = mirrors_[&impl(parameter)];
  const Tensor weight = dense(parameter);
  const Tensor gradient = dense(job.update.gradient);
  const bool is_new = mirror(own.weight, weight, options_.pin_cpu_params);
  mirror(own.gradient, gradient, options_.pin_cpu_grads);
  // Someone else may have written to the parameter, as loading a state does.
  if (is_new || own.stamp != stamp_of(parameter)) own.weight.copy_(weight);
  return {job, own, weight, gradient, {own.weight, own.gradient, {}, job.update.state}};
}

void Offloader::add_to_stages(std::size_t number) {
  const Job& job = transits_[number].job;
  const Index size = job.update.parameter.size();
  for (Index begin = 0; begin < size;) {
    if (stages_.empty() || stages_.back().size >= stage_size ||
        &transits_[stages_.back().pieces[0].transit].job.plan != &job.plan) {
      stages_.emplace_back();
    }
    Stage& stage = stages_.back();
    const Index length =
        job.plan.recipe.needs_whole_tensors() ? size : std::min(size - begin, stage_size);
    stage.pieces.push_back({number, begin, length});
    stage.size += length;
    begin += length;
  }
}

void Offloader::start(const std::vector<Job>& jobs) {
  transits_.clear();
  stages_.clear();
  for (const Job& job : jobs) {
    transits_.push_back(open_transit(job));
    add_to_stages(transits_.size() - 1);
  }
  // This also puts the downloads, and so the host's writes, behind the last step's uploads.
  Stream& stream = lane(downloads_);
  stream.wait(*backend_for(gpu_).stream().record());
  for (Stage& stage : stages_) {
    for (const auto& [number, begin, size] : stage.pieces) {
      const Transit& transit = transits_[number];
      copy(stream, flat_part(transit.mirror.gradient, begin, size),
           flat_part(transit.gpu_gradient, begin, size));
    }
    stage.downloaded = stream.record();
  }
}

void Offloader::update_stage(const Stage& stage) {
  stage.downloaded->synchronize();
  FusedUpdate fused;
  for (const auto& [number, begin, size] : stage.pieces) {
    FusedUpdate::Operands part = transits_[number].operands;
    for (Tensor* x : {&part.weight, &part.gradient, &part.copy}) *x = flat_part(*x, begin, size);
    for (Tensor& x : part.states) x = flat_part(x, begin, size);
    fused.add(part);
  }
  transits_[stage.pieces[0].transit].job.plan.run_passes(fused);
}

void Offloader::upload_stage(const Stage& stage) {
  for (const auto& [number, begin, size] : stage.pieces) {
    const Transit& transit = transits_[number];
    copy(lane(uploads_), flat_part(transit.gpu_weight, begin, size),
         flat_part(transit.mirror.weight, begin, size));
  }
}

void Offloader::finish() {
  const bool overlaps = options_.overlap_cpu_optimizer_d2h_h2d;
  for (Transit& transit : transits_) transit.operands = transit.job.plan.prepare(transit.on_host);
  if (!overlaps) backend_for(gpu_).stream().record()->synchronize();
  for (const Stage& stage : stages_) {
    update_stage(stage);
    if (overlaps) upload_stage(stage);
  }
  if (!overlaps)
    std::for_each(stages_.begin(), stages_.end(), [&](const Stage& stage) { upload_stage(stage); });
  backend_for(gpu_).stream().wait(*lane(uploads_).record());

  for (const Transit& transit : transits_) {
    const ParameterUpdate& update = transit.job.update;
    transit.job.plan.finish(transit.on_host);
    if (transit.gpu_weight.raw_data() != update.parameter.raw_data())
      update.parameter.copy_(transit.gpu_weight);
    if (update.output.defined()) {
      // The master has more digits than the parameter, and is worth a second upload only for those.
      const bool from_master =
          transit.operands.copy.defined() && update.output.dtype() != update.parameter.dtype();
      update.output.copy_(from_master ? transit.operands.weight : update.parameter);
    }
    mark_modified(update.parameter);
  }
  // Apart, since parameters may share their memory's version.
  for (const Transit& transit : transits_)
    transit.mirror.stamp = stamp_of(transit.job.update.parameter);
  transits_.clear();
  stages_.clear();
}

}  // namespace hearth::detail
