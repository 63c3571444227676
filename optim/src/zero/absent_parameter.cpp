#include "zero/absent_parameter.hpp"

#include "base/check.hpp"
#include "base/shapes.hpp"

namespace hearth::detail {
namespace {

struct Shards : Absence {
  std::string name;
  DNDarray values;
};

const Shards* record_of(const Storage& storage) {
  return dynamic_cast<const Shards*>(storage.absence.get());
}

}  // namespace

void make_absent(const Tensor& parameter, const std::string& name, const DNDarray& shards,
                 Device device) {
  const auto record = std::make_shared<Shards>();
  record->name = name;
  record->values = shards;
  record->explanation = fmt::format(
      "the parameter \"{}\" of shape {} is sharded, and has its values only while an Engine's "
      "model "
      "calls the module that it belongs to; for another module's forward pass use "
      "Engine::register_external_parameter, and elsewhere nn::GatheredParameters",
      name, parameter.shape());
  auto storage = std::make_shared<Storage>();
  storage->absence = record;
  parameter.set_grad({});
  parameter.set_data(make_tensor(std::move(storage), nullptr, parameter.shape(),
                                 row_major_strides(parameter.shape()), shards.dtype(), device));
}

const DNDarray* shards_of(const Tensor& x) {
  const Shards* record = record_of(*impl(x).storage);
  return record != nullptr ? &record->values : nullptr;
}

void convert_absent(const Tensor& parameter, DType dtype, Device device) {
  const Shards record = *record_of(*impl(parameter).storage);
  make_absent(parameter, record.name, record.values.astype(dtype).to(device),
              sanitize_device(device));
}

Presence::Presence(const Tensor& parameter, const Tensor& whole)
    : parameter_(parameter),
      whole_(whole),
      absent_(std::exchange(impl(parameter).storage, impl(whole).storage)),
      version_(impl(whole).storage->version) {
  impl(parameter).data = impl(whole).data;
}

Presence::~Presence() {
  // Whoever gave it other memory meanwhile has taken it over.
  if (impl(parameter_).storage != impl(whole_).storage) return;
  if (impl(whole_).storage->version != version_) {
    const DNDarray& shards = record_of(*absent_)->values;
    const Index first = shards.partition().offset(shards.comm().rank());
    shards.local().copy_(whole_.flatten().narrow(0, first, shards.local().size()));
  }
  impl(parameter_).storage = absent_;
  impl(parameter_).data = nullptr;
}

}  // namespace hearth::detail
