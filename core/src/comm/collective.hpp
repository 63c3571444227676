#pragma once

#include "comm/call.hpp"
#include "comm/progress.hpp"

namespace hearth::detail {

/// Every collective opens with a roll call, in which the ranks compare their calls and short data
/// rides along. Only if all agree does the body run; otherwise all get the same error.
class Collective : public Operation {
 public:
  using Operation::Operation;

  std::string describe() const override { return call.describe(); }

  /// Whether the group has one rank. Then the result is made at the call, and nothing is launched.
  bool alone() const { return group->size == 1; }
  Transport& transport() const { return *group->transport; }
  /// Whether this much data from each rank fits in the roll call.
  bool is_short(Index bytes) const {
    return static_cast<std::size_t>(bytes) <= transport().payload_limit();
  }

  /// Holds the roll call, and sets `error` if a rank refuses or differs.
  Task agree();

  Call call;
  Entry entry;
  Bytes payload;
  /// This rank's reason not to take part, from `encode_error`.
  std::string refusal;
  Task body;

 private:
  Task explain_disagreement();
};

Request launch_collective(const std::shared_ptr<Collective>& collective);
/// Throws on this rank and, at their `wait`, on all others.
[[noreturn]] void refuse_collective(const std::shared_ptr<Collective>& collective,
                                    const std::exception_ptr& reason);

/// `prepare` checks the arguments and fills in the Collective. What it throws, all ranks throw.
template <class Prepare>
Request start_collective(const std::shared_ptr<Group>& group, const char* name,
                         const Prepare& prepare) {
  group->check_open(name);
  if (group->size == 1) {
    Collective collective(group);
    collective.call.name = name;
    prepare(collective);
    return {};
  }
  const auto collective = std::make_shared<Collective>(group);
  collective->call.name = name;
  try {
    prepare(*collective);
  } catch (...) {
    refuse_collective(collective, std::current_exception());
  }
  return launch_collective(collective);
}

/// The blocking form of what `start` starts.
template <class Start>
auto blocking(const Start& start) {
  const progress::Blocking scope;
  return start().wait();
}

// Checks of arguments. They name the collective in their errors.

void check_defined(const char* op, const Tensor& x);
/// The shape of one row of `x`, which must have an axis.
Shape row_shape(const char* op, const Tensor& x);
/// The sum of `counts`, which must hold a number of rows for each rank.
Index checked_total(const Collective& collective, const Counts& counts);
void check_rows(const char* op, const Tensor& x, Index expected);

inline Shape with_rows(Index rows, Shape row) {
  row.insert_at(0, rows);
  return row;
}

}  // namespace hearth::detail
