#include "backend/cuda/updater.hpp"

namespace hearth::detail::cuda {
namespace {

UpdateTensor tensor_of(const UpdateSlot& slot, const UpdateDtypes& dtypes, Index first_block) {
  const auto is_aligned = [](const void* data, DType dtype) {
    return reinterpret_cast<std::uintptr_t>(data) % (update_width * itemsize(dtype)) == 0;
  };
  UpdateTensor tensor{slot.weight,
                      slot.gradient,
                      {},
                      slot.copy,
                      slot.size,
                      slot.terms,
                      static_cast<unsigned>(first_block),
                      is_aligned(slot.weight, dtypes.weight) &&
                          is_aligned(slot.gradient, dtypes.gradient) &&
                          is_aligned(slot.copy, dtypes.copy.value_or(dtypes.weight))};
  for (int i = 0; i < ops::max_update_states; ++i) {
    tensor.state[i] = slot.state[i];
    tensor.aligned = tensor.aligned && is_aligned(slot.state[i], dtypes.state);
  }
  return tensor;
}

}  // namespace

Buffer Updater::upload(Buffer source, std::size_t bytes) {
  while (!uploads_.empty() && uploads_.front().done->done()) uploads_.pop_front();
  Buffer table(gpu_.context().memory(), bytes);
  gpu_.stream().copy(table.data(), source.data(), bytes);
  uploads_.push_back({std::move(source), gpu_.stream().record()});
  return table;
}

template <class Rule>
void Updater::apply(const Rule& rule, const UpdateCall& call) {
  const UpdateDtypes& dtypes = call.dtypes;
  const Kernel& kernel = gpu_.kernel(
      kernels::update,
      {TemplateArgument::op_struct(Rule::traits.name), ops::state_count(rule), dtypes.weight,
       dtypes.gradient, dtypes.state, dtypes.copy ? 1 : 0, dtypes.copy.value_or(dtypes.weight)});

  const auto count = static_cast<int>(call.slots.size());
  const bool is_inline = count <= max_inline_tensors;
  // Searching a table, and sharing sums within a block, take time that longer blocks make up for.
  const int rounds = !is_inline || Rule::traits.makes_totals || Rule::traits.reads_totals ? 4 : 1;
  UpdateArguments<Rule> arguments{rule,
                                  call.gradient_factor,
                                  call.shares_totals,
                                  {nullptr, count, rounds, nullptr, call.totals, {}}};
  const std::size_t table_bytes = is_inline ? 0 : count * sizeof(UpdateTensor);
  Buffer table(gpu_.context().staging_memory(), table_bytes);
  UpdateTensor* next = is_inline ? arguments.tensors.inline_tensors : table.data<UpdateTensor>();
  Index blocks = 0;
  for (const UpdateSlot& slot : call.slots) {
    *next++ = tensor_of(slot, dtypes, blocks);
    blocks += ceil_div(slot.size, Index{rounds} * block_size * update_width);
  }
  if (!is_inline) table = upload(std::move(table), table_bytes);
  const Buffer partials(gpu_.context().memory(),
                        Rule::traits.makes_totals ? blocks * ops::update_sums * sizeof(double) : 0);
  arguments.tensors.table = table.data<UpdateTensor>();
  arguments.tensors.partials = partials.data<double>();

  gpu_.launch(kernel, blocks, &arguments);
  if (Rule::traits.makes_totals)
    gpu_.launch(gpu_.kernel(kernels::update_totals, {}), count, &arguments.tensors);
}

void Updater::update(const UpdateCall& call) {
  std::visit([&](const auto& rule) { apply(rule, call); }, call.rule);
}

}  // namespace hearth::detail::cuda
