#include "base/check.hpp"
#include "config/foreign_keys.hpp"
#include "config/readers.hpp"

namespace hearth::detail {
namespace {

constexpr std::string_view stage3_prefix = "stage3_";

nn::OffloadConfig read_offload(ConfigBlock& zero, const std::string& name,
                               const std::string& old_name) {
  nn::OffloadConfig offload;
  if (const auto old = zero.take_value(old_name)) {
    if (zero.take(name)) old->refuse(fmt::format("is the old form of {}; give only one", name));
    offload.enabled = old->flag();
    old->note(fmt::format(R"(is the old form of "{}": {{"device": "{}"}})", name,
                          offload.enabled ? "cpu" : "none"));
    zero.entry().reading().lines[key_path(zero.entry().path(), name)] = old->json().line;
    return offload;
  }
  ConfigBlock block = zero.block(name);
  if (const auto device = block.take_value("device")) {
    if (device->word() == "nvme") {
      device->refuse(R"(asks for offload to nvme, which Hearth lacks; use "cpu")");
    }
    offload.enabled = device->word() == "cpu";
    if (!offload.enabled && device->word() != "none") device->expected(R"("cpu" or "none")");
  }
  block.read({{"pin_memory", &offload.pin_memory}});
  block.finish(foreign_keys::offload());
  return offload;
}

void read_field(ConfigBlock& block, const Field& field, int stage) {
  const std::string name = field.name;
  if (name.starts_with(stage3_prefix)) {
    block.alias(name.substr(stage3_prefix.size()), name);
    if (const auto entry = block.take(name); entry && stage < 3) {
      if (entry->has_value()) entry->store(field);
      entry->note("has no effect below stage 3");
      return;
    }
  }
  block.read({field});
}

}  // namespace

nn::ZeroConfig read_zero(ConfigBlock& top) {
  nn::ZeroConfig zero;
  if (const auto old = top.take("zero_optimization");
      old && old->json().kind == Json::Kind::Boolean) {
    zero.stage = old->flag() ? 1 : 0;
    old->note(fmt::format(R"({} is the old form of {{"stage": {}}})", old->flag(), zero.stage));
    return zero;
  }
  ConfigBlock block = top.block("zero_optimization");
  // The stage is the first field.
  for (const Field& field : fields_of(zero)) read_field(block, field, zero.stage);

  block.alias("cpu_offload_params", "cpu_offload_param");
  zero.offload_optimizer = read_offload(block, "offload_optimizer", "cpu_offload");
  zero.offload_param = read_offload(block, "offload_param", "cpu_offload_param");
  if (const auto old = block.take_value("cpu_offload_use_pin_memory")) {
    zero.offload_optimizer.pin_memory = zero.offload_param.pin_memory = old->flag();
    old->note("is the old form of pin_memory in offload_optimizer and offload_param");
  }
  block.finish(foreign_keys::zero_optimization());
  return zero;
}

}  // namespace hearth::detail
