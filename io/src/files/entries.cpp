#include "files/entries.hpp"

#include "base/check.hpp"

namespace hearth::detail {
namespace {

NamedArray array_of(const FileTask& task, const StateDict::Entry& entry) {
  const auto whole = [&](const Tensor& x) { return DNDarray(x, Partition(x.shape()), task.comm); };
  if (const auto* tensor = std::get_if<Tensor>(&entry.value)) return {entry.name, whole(*tensor)};
  if (const auto* scalar = std::get_if<Scalar>(&entry.value)) {
    const Tensor value = Tensor::full({}, *scalar, {scalar->dtype(), cpu});
    return {entry.name, whole(value), scalar_mark, 1};
  }
  const auto* replicas = std::get_if<Replicas>(&entry.value);
  const DNDarray& array = replicas != nullptr ? replicas->stacked : std::get<DNDarray>(entry.value);
  if (array.split() && !array.comm().same_ranks(task.comm)) {
    fail<ValueError>("{}: \"{}\" is split over other ranks than those that save; set `comm`",
                     task.op, entry.name);
  }
  if (replicas != nullptr) return {entry.name, array, replicas_mark, 1};
  return {entry.name, array, split_mark, array.split().value_or(not_split)};
}

StateDict::Value load_entry(const FileTask& task, const Container& file, const std::string& name,
                            std::optional<Device> device) {
  std::unique_ptr<StoredArray> stored;
  bool is_scalar = false;
  bool is_replicas = false;
  std::optional<int> split;
  task.together([&] {
    stored = file.open(name);
    is_scalar = file.mark(name, scalar_mark).has_value();
    is_replicas = file.mark(name, replicas_mark).has_value();
    split = is_replicas ? 0 : file.mark(name, split_mark);
    if (split && (*split < not_split || *split >= stored->shape().size())) {
      fail<IOError>("it is damaged: \"{}\" of shape {} is marked as split along axis {}", name,
                    stored->shape(), *split);
    }
  });
  DNDarray array = load_array(task, [&] { return std::move(stored); },
                              {.split = split == not_split ? std::nullopt : split,
                               .device = is_scalar ? cpu : device,
                               .comm = task.comm});
  if (is_replicas) return Replicas{std::move(array)};
  if (split) return array;
  if (is_scalar && array.ndim() == 0) return array.local().item();
  return array.local();
}

}  // namespace

std::vector<NamedArray> arrays_of(const FileTask& task, const StateDict& state) {
  std::vector<NamedArray> arrays;
  task.comm.fail_together([&] {
    for (const auto& entry : state) arrays.push_back(array_of(task, entry));
  });
  return arrays;
}

StateDict load_entries(const FileTask& task,
                       const std::function<std::unique_ptr<Container>()>& open,
                       std::optional<Device> device) {
  std::unique_ptr<Container> file;
  std::vector<std::string> names;
  task.together([&] {
    file = open();
    names = file->names();
  });
  std::string listing;
  for (const std::string& name : names) listing += name + '\n';
  task.check_same(listing, "it holds other arrays here than on rank 0");

  StateDict state;
  for (const std::string& name : names) state.set(name, load_entry(task, *file, name, device));
  return state;
}

}  // namespace hearth::detail
