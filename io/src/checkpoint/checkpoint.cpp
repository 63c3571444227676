// Joins the parts of a run into one StateDict, and deals it out again.

#include <algorithm>
#include <array>
#include <filesystem>
#include <hearth/core/random.hpp>
#include <hearth/io/checkpoint.hpp>

#include "base/check.hpp"
#include "files/file_task.hpp"

namespace hearth::io {
namespace {

using detail::fail;

/// Each part has a number under this prefix, since its state may be empty.
const std::string part_list = "hearth/parts/";
const std::string random_entry = "hearth/random";

/// Seed, shared position, local position.
using RandomRow = std::array<std::uint64_t, 3>;

Replicas random_rows(const Communicator& comm) {
  const random::State own = random::get_state();
  RandomRow row{own.seed, static_cast<std::uint64_t>(own.shared_position),
                static_cast<std::uint64_t>(own.local_position)};
  return {DNDarray(Tensor::from_memory(row.data(), {1, 3}, uint64).clone(),
                   Partition({comm.size(), 3}, 0, comm.size()), comm)};
}

/// On another number of ranks, all go on from the furthest positions, so no number comes twice.
random::State own_random_state(const DNDarray& rows) {
  if (rows.ndim() != 2 || rows.shape(0) == 0 || rows.shape(1) != 3) {
    fail<ValueError>("Checkpoint: \"{}\" cannot have the shape {}", random_entry, rows.shape());
  }
  const auto words = rows.tolist<std::uint64_t>();
  const auto state_of = [&](Index rank) {
    return random::State{words[3 * rank], static_cast<Index>(words[3 * rank + 1]),
                         static_cast<Index>(words[3 * rank + 2])};
  };
  if (rows.shape(0) == rows.comm().size()) return state_of(rows.comm().rank());
  random::State state = state_of(0);
  for (Index rank = 1; rank < rows.shape(0); ++rank) {
    state.shared_position = std::max(state.shared_position, state_of(rank).shared_position);
    state.local_position = std::max(state.local_position, state_of(rank).local_position);
  }
  return state;
}

Tensor host_copy(const Tensor& x) {
  return x.device().is_cpu() ? x.detach().clone() : x.detach().to(cpu);
}

DNDarray host_copy(const DNDarray& x) { return {host_copy(x.local()), x.partition(), x.comm()}; }
Replicas host_copy(const Replicas& x) { return {host_copy(x.stacked)}; }
Scalar host_copy(const Scalar& x) { return x; }

/// Entries alias the live state, which loading overwrites.
StateDict snapshot(const StateDict& state) {
  StateDict copy;
  for (const auto& entry : state) {
    std::visit([&](const auto& x) { copy.set(entry.name, host_copy(x)); }, entry.value);
  }
  return copy;
}

template <class Array>
const Array& matching_value(const StateDict& state, const Array& own) {
  const auto* saved = std::get_if<Array>(&state.at("value"));
  if (saved == nullptr) fail<TypeError>("it was saved as another kind of value");
  if (saved->shape() != own.shape() || saved->dtype() != own.dtype()) {
    fail<ValueError>("it is {} of shape {}, and was saved as {} of shape {}", own.dtype(),
                     own.shape(), saved->dtype(), saved->shape());
  }
  return *saved;
}

}  // namespace

Checkpoint::Checkpoint(std::string path, CheckpointOptions options)
    : path_(std::move(path)), options_(std::move(options)) {
  if (path_.empty()) fail<ValueError>("Checkpoint: the path is empty");
}

Checkpoint& Checkpoint::add(const std::string& name, std::function<StateDict()> get,
                            std::function<void(const StateDict&)> set) {
  if (name.empty() || name == "." || name == "hearth" || name.find('/') != std::string::npos) {
    fail<ValueError>(R"(Checkpoint: a part cannot be named "{}"; use a word without "/")", name);
  }
  if (std::ranges::count(parts_, name, &Part::name) > 0) {
    fail<ValueError>("Checkpoint: there is a part \"{}\" already", name);
  }
  parts_.push_back({name, std::move(get), std::move(set)});
  return *this;
}

Checkpoint& Checkpoint::add_value(const std::string& name, std::function<StateDict::Value()> get,
                                  std::function<void(const StateDict&)> set) {
  const auto get_state = [get = std::move(get)] {
    StateDict state;
    state.set("value", get());
    return state;
  };
  return add(name, get_state, std::move(set));
}

Checkpoint& Checkpoint::add(const std::string& name, Tensor& tensor) {
  return add_value(
      name, [&tensor] { return tensor; },
      [&tensor](const StateDict& state) { tensor.detach().copy_(matching_value(state, tensor)); });
}

Checkpoint& Checkpoint::add(const std::string& name, DNDarray& array) {
  return add_value(
      name, [&array] { return array; },
      [&array](const StateDict& state) {
        array.copy_(matching_value(state, array).to(array.device()));
      });
}

void Checkpoint::save() const {
  StateDict state;
  for (const Part& part : parts_) {
    options_.comm.fail_together([&] {
      const StateDict entries = part.get();
      state.merge(part.name + '/', entries);
      state.set(part_list + part.name, Scalar(entries.size()));
    });
  }
  state.set(random_entry, random_rows(options_.comm));
  save_checkpoint(state, path_, options_);
}

void Checkpoint::load() const {
  const Communicator& comm = options_.comm;
  const StateDict state = load_checkpoint(path_, options_);
  comm.fail_together([&] {
    for (const Part& part : parts_) {
      if (state.contains(part_list + part.name)) continue;
      std::string names;
      for (const auto& entry : state.section(part_list)) {
        names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", entry.name);
      }
      fail<ValueError>(R"(Checkpoint: "{}" has no part "{}"; it has {})", path_, part.name,
                       names.empty() ? "none" : names);
    }
  });
  const random::State random_state = own_random_state(state.replicas(random_entry).stacked);

  // All before any is loaded, since parts may overlap, as an optimizer and its schedule do.
  std::vector<StateDict> previous;
  for (const Part& part : parts_) {
    comm.fail_together([&] { previous.push_back(snapshot(part.get())); });
  }
  for (const Part& part : parts_) {
    try {
      comm.fail_together([&] { part.set(state.section(part.name + '/')); });
    } catch (const std::exception& error) {
      for (std::size_t i = 0; i < parts_.size(); ++i) {
        comm.fail_together([&] { parts_[i].set(previous[i]); });
      }
      if (dynamic_cast<const ValueError*>(&error) == nullptr &&
          dynamic_cast<const TypeError*>(&error) == nullptr) {
        throw;
      }
      fail<ValueError>(R"(Checkpoint: "{}" does not fit the part "{}": {})", path_, part.name,
                       error.what());
    }
  }
  random::set_state(random_state);
}

bool Checkpoint::resume() const {
  bool exists = false;
  detail::FileTask{"Checkpoint", path_, options_.comm}.together([&] {
    // A file that cannot be looked at may well be there, and must not be started over.
    std::error_code error;
    exists = std::filesystem::exists(path_, error);
    if (error) fail<IOError>("cannot look for it: {}", error.message());
  });
  // If only some ranks see it, loading says so.
  options_.comm.allreduce(Tensor::from_memory(&exists, {}, bool_), Reduce::Or);
  if (exists) load();
  return exists;
}

}  // namespace hearth::io
