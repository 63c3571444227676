#include "state/replicas.hpp"

#include <algorithm>
#include <map>

#include "base/check.hpp"
#include "comm/agreement.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

// A tensor keeps its name. Numbers go under the first prefix. Where some ranks lack an entry, one
// of its name under the second says which have it.
constexpr std::string_view number_prefix = "numbers.";
constexpr std::string_view held_prefix = "held.";

struct Form {
  DType dtype;
  Shape shape;
};
using Forms = std::map<std::string, Form>;

/// Adds all ranks' `offered` to `known`.
void share_forms(const Forms& offered, Forms& known, const Communicator& comm) {
  std::vector<Index> words;
  for (const auto& [name, form] : offered) {
    words.insert(words.end(),
                 {std::ssize(name), form.shape.size(), static_cast<Index>(form.dtype)});
    words.insert(words.end(), name.begin(), name.end());
    words.insert(words.end(), form.shape.begin(), form.shape.end());
  }
  words = comm.allgatherv(Tensor::from_vector(words, {}, {.device = cpu})).tolist<Index>();
  for (auto header = words.begin(); header != words.end();) {
    const auto name = header + 3;
    const auto shape = name + header[0];
    const auto end = shape + header[1];
    known.try_emplace(std::string(name, shape), Form{static_cast<DType>(header[2]), {shape, end}});
    header = end;
  }
}

/// Those that any rank has. Ranks mostly have the same, so rank 0 speaks first.
Forms all_forms(const std::map<std::string, Tensor>& own, const Communicator& comm) {
  Forms known;
  for (const bool first_speaks : {true, false}) {
    Forms offered;
    for (const auto& [name, x] : own) {
      if (first_speaks != (comm.rank() == 0) || known.contains(name)) continue;
      offered.try_emplace(name, Form{x.dtype(), x.shape()});
    }
    share_forms(offered, known, comm);
  }
  return known;
}

Replicas as_replicas(const Tensor& own, const Communicator& comm) {
  Shape shape = own.shape();
  shape.insert_at(0, comm.size());
  return {DNDarray(own[{newaxis}], Partition(shape, 0, comm.size()), comm)};
}

void check_stacked(const StateDict& state, Index saved_ranks, const Communicator& comm) {
  for (const auto& [name, value] : state) {
    const DNDarray& x = state.replicas(name).stacked;
    const bool has_one_each = name.starts_with(number_prefix) || name.starts_with(held_prefix);
    if (x.ndim() == 0 || x.shape(0) != saved_ranks || (has_one_each && x.ndim() > 1)) {
      fail<ValueError>("load_state_dict: \"{}\" of shape {} does not hold {} ranks' replicas", name,
                       x.shape(), saved_ranks);
    }
    if (x.split() && (x.split() != 0 || !x.comm().same_ranks(comm))) {
      fail<ValueError>(
          "load_state_dict: \"{}\" is not split along axis 0 over the ranks that load it; save it, "
          "and read the file on these",
          name);
    }
  }
}

/// Calls `pick(stacked, holders, is_number)` for each entry, which may give an undefined tensor.
template <class Pick>
StateDict unstack(const StateDict& state, Index saved_ranks, const Communicator& comm,
                  const Pick& pick) {
  comm.fail_together([&] { check_stacked(state, saved_ranks, comm); });
  StateDict result;
  for (const auto& [name, value] : state) {
    if (name.starts_with(held_prefix)) continue;
    const std::string flags = std::string(held_prefix) + name;
    const std::vector<int> holders = state.contains(flags)
                                         ? gather(state.replicas(flags).stacked).tolist<int>()
                                         : std::vector<int>(saved_ranks, 1);
    const bool is_number = name.starts_with(number_prefix);
    const Tensor picked = pick(std::get<Replicas>(value).stacked, holders, is_number);
    if (!picked.defined()) continue;
    is_number ? result.set(name.substr(number_prefix.size()), picked.item())
              : result.set(name, picked);
  }
  return result;
}

int owner_of(const DNDarray& stacked, Index row) {
  return stacked.split() ? stacked.partition().owner(row) : 0;
}

/// For its owner.
Tensor row_of(const DNDarray& stacked, Index row) {
  return stacked
      .local()[row - (stacked.split() ? stacked.partition().offset(stacked.comm().rank()) : 0)];
}

}  // namespace

void check_alike(const char* op, const std::vector<NamedTensor>& tensors,
                 const std::string& settings, const Communicator& comm) {
  std::string text;
  for (const auto& [name, x] : tensors) {
    text += fmt::format("\"{}\" of shape {}, {}, on a {}{}{}\n", name, x.shape(), x.dtype(),
                        x.device().is_cpu() ? "CPU" : "GPU", x.requires_grad() ? "" : ", frozen",
                        impl(x).storage->absence ? ", sharded" : "");
  }
  check_same_text(
      comm, text + "no more tensors" + settings, [&](const auto& own, const auto& first) {
        fail<ValueError>("{}: the ranks' models differ: this one has {}, where rank 0 has {}", op,
                         own, first);
      });
}

void copy_from_first_rank(const std::vector<NamedTensor>& tensors, const Communicator& comm) {
  for (const auto& [name, x] : tensors) {
    if (!impl(x).storage->absence) comm.broadcast(x.detach());
  }
}

void copy_small_from_first_rank(const std::vector<Tensor>& tensors, const Communicator& comm) {
  if (tensors.empty() || comm.size() == 1) return;
  Index total = 0;
  for (const Tensor& x : tensors) total += x.size();
  const Tensor message = Tensor::empty({total}, {float64, tensors[0].device()});
  const auto pack_or_unpack = [&] {
    Index first = 0;
    for (const Tensor& x : tensors) {
      const Tensor place = message.narrow(0, first, x.size()).reshape(x.shape());
      comm.rank() == 0 ? place.copy_(x) : x.copy_(place);
      first += x.size();
    }
  };
  if (comm.rank() == 0) pack_or_unpack();
  comm.broadcast(message);
  if (comm.rank() != 0) pack_or_unpack();
}

StateDict stack_replicas(const StateDict& own, const Communicator& comm) {
  std::map<std::string, Tensor> copies;
  comm.fail_together([&] {
    for (const auto& [name, value] : own) {
      if (const auto* number = std::get_if<Scalar>(&value)) {
        copies[std::string(number_prefix) + name] =
            Tensor::full({}, *number, {number->dtype(), cpu});
      } else {
        copies[name] = own.tensor(name).detach().clone();
      }
    }
  });
  const Forms forms = all_forms(copies, comm);
  std::vector<int> holders;
  comm.fail_together([&] {
    for (const auto& [name, form] : forms) {
      const auto found = copies.find(name);
      holders.push_back(found == copies.end() ? 0 : 1);
      if (found != copies.end() &&
          (found->second.dtype() != form.dtype || found->second.shape() != form.shape)) {
        fail<ValueError>("state_dict: the dtype or shape of \"{}\" differs between ranks", name);
      }
    }
  });
  comm.allreduce(Tensor::from_memory(holders.data(), {std::ssize(holders)}, int32));

  StateDict state;
  auto count = holders.begin();
  for (const auto& [name, form] : forms) {
    const bool held = copies.contains(name);
    state.set(name, as_replicas(held ? copies[name] : Tensor::zeros(form.shape, {form.dtype, cpu}),
                                comm));
    if (*count++ == comm.size()) continue;
    state.set(std::string(held_prefix) + name,
              as_replicas(Tensor::full({}, held, {bool_, cpu}), comm));
  }
  return state;
}

StateDict own_replica(const StateDict& stacked, const Communicator& comm) {
  const auto pick = [&](const DNDarray& x, const std::vector<int>& holders, bool /*is_number*/) {
    const Tensor own = x.split() && x.is_balanced() ? x.local()[0] : gather(x)[comm.rank()];
    return holders[comm.rank()] != 0 ? own : Tensor();
  };
  return unstack(stacked, comm.size(), comm, pick);
}

StateDict mean_replica(const StateDict& stacked, Index saved_ranks, const Communicator& comm) {
  const auto pick = [&](const DNDarray& x, const std::vector<int>& holders, bool is_number) {
    const Index count = saved_ranks - std::count(holders.begin(), holders.end(), 0);
    if (count == 0) return Tensor();
    const bool averages = !is_number && is_floating(x.dtype());
    // In float64 the mean of equal floats is exact.
    Tensor total = Tensor::zeros({x.shape().begin() + 1, x.shape().end()},
                                 {averages ? float64 : x.dtype(), cpu});
    for (Index row = 0; row < saved_ranks; ++row) {
      if (holders[row] == 0) continue;
      const bool owns = owner_of(x, row) == comm.rank();
      if (averages) {
        if (owns) total += row_of(x, row).to(cpu);
        continue;
      }
      if (owns) total.copy_(row_of(x, row));
      comm.broadcast(total, owner_of(x, row));
      return total;
    }
    comm.allreduce(total);
    return (std::move(total) / count).astype(x.dtype());
  };
  return unstack(stacked, saved_ranks, comm, pick);
}

}  // namespace hearth::detail
