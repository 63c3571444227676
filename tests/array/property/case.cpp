#include "array/property/case.hpp"

#include <algorithm>

namespace hearth::test::property {
namespace {

const char* class_of(const std::exception& error) {
  if (dynamic_cast<const ValueError*>(&error) != nullptr) return "ValueError";
  if (dynamic_cast<const TypeError*>(&error) != nullptr) return "TypeError";
  if (dynamic_cast<const IndexError*>(&error) != nullptr) return "IndexError";
  return "another error";
}

/// Waits for all ranks. If this one threw alone, its barriers meet the collectives of the others,
/// which fails both, until they have come here too.
void regroup() {
  for (int attempts = 100;; --attempts) {
    try {
      return Communicator().barrier();
    } catch (const CommError&) {
      if (attempts == 0) throw;
    }
  }
}

void compare(const Reference& actual, const Reference& expected) {
  if (actual.shape != expected.shape || actual.dtype != expected.dtype) {
    throw Violation(fmt::format("the result is {} {}, not {} {}", actual.dtype, actual.shape,
                                expected.dtype, expected.shape));
  }
  for (Index i = 0; i < actual.size(); ++i) {
    if (accepts(expected.values[i], actual[i], actual.dtype)) continue;
    throw Violation(fmt::format("element {} is {}, not {} to within {:.3g}", i, text(actual[i]),
                                text(expected[i]), static_cast<double>(expected.values[i].slack)));
  }
}

}  // namespace

const Operand& Case::add(Operand operand, const char* origin) {
  const Reference& value = operand.value;
  history_ += fmt::format("  {}: {}, strides {}:", origin, layout_of(operand.array),
                          operand.array.local().strides());
  constexpr Index shown = 24;
  for (Index i = 0; i < std::min(value.size(), shown); ++i) history_ += ' ' + text(value[i]);
  history_ += value.size() > shown ? " ...\n" : "\n";
  return operands_.emplace_back(std::move(operand));
}

const Operand& Case::add(const Reference& value, std::optional<int> repeated) {
  const Partition partition = some_partition(*this, value.shape, Communicator().size());
  return add({place(value, partition, *this, repeated), value}, "operand");
}

const Operand& Case::operand(const Reference& value) { return add(value, std::nullopt); }

const Operand& Case::operand(const Shape& shape, DType dtype) {
  if (shape.empty() || !one_in(10)) return operand(values(shape, dtype));
  note_broadcast();
  const auto repeated = static_cast<int>(below(shape.size()));
  const Reference entry = values(with(shape, repeated, 1), dtype);
  return add(picked(entry, repeated, shape[repeated], [](Index) { return 0; }), repeated);
}

const Operand& Case::subject(int least_axes, int most_axes, Kind highest) {
  constexpr Index most_elements = 1500;
  std::optional<Operand> last = std::exchange(last_, std::nullopt);
  if (last && last->value.ndim() >= least_axes && last->value.ndim() <= most_axes &&
      last->value.size() <= most_elements && kind_of(last->value.dtype) <= highest) {
    return add(std::move(*last), "last result");
  }
  is_writable_ = true;
  const Shape extents = shape(least_axes, most_axes);
  return operand(extents, dtype(Kind::boolean, highest));
}

const Operand& Case::target() {
  if (last_ && is_writable_ && last_->value.size() <= 1000 && last_->value.ndim() <= 4) {
    return subject();
  }
  last_.reset();
  is_writable_ = true;
  const Shape extents = shape(0, 4);
  return operand(values(extents, dtype()));
}

/// The error that all ranks got, if any.
std::string Case::attempt(const std::function<void()>& work) {
  std::string outcome;
  try {
    work();
  } catch (const std::exception& error) {
    outcome = fmt::format("{}: {}", class_of(error), error.what());
  }
  const bool may_write = outcome.empty();
  for (const Operand& operand : operands_) {
    if ((&operand == written_ && may_write) || holds_part(operand.array, operand.value)) continue;
    outcome = fmt::format("a change to the operand {}. {}", layout_of(operand.array), outcome);
  }
  regroup();
  const std::vector<std::string> outcomes = from_all_ranks(outcome);
  for (int rank = 1; rank < std::ssize(outcomes); ++rank) {
    if (outcomes[rank] == outcomes[0]) continue;
    throw Violation(fmt::format(R"(rank 0 ended with "{}", but rank {} with "{}")", outcomes[0],
                                rank, outcomes[rank]));
  }
  return outcome;
}

Arrays Case::check_all(const std::string& call, const std::function<Arrays()>& work,
                       const std::function<References()>& expect) {
  history_ += call + '\n';
  References expected;
  std::string refusal;
  try {
    expected = expect();
  } catch (const Refusal& refused) {
    refusal = fmt::format("{}: {}: ", refused.error, call.substr(0, call.find_first_of("( ")));
  }
  Arrays results;
  const std::string outcome = attempt([&] { results = work(); });
  if (outcome.empty() != refusal.empty() || !outcome.starts_with(refusal)) {
    throw Violation(fmt::format("it ended with {}, not with {}",
                                outcome.empty() ? "a result" : outcome,
                                refusal.empty() ? "a result" : refusal + "..."));
  }
  if (results.size() != expected.size()) {
    throw Violation(fmt::format("{} results, not {}", results.size(), expected.size()));
  }
  const Index carried = below(std::max<Index>(std::ssize(results), 1));
  for (Index k = 0; k < std::ssize(results); ++k) {
    Reference actual = observe(results[k]);
    compare(actual, expected[k]);
    // The chain goes on from the values that came out, so that no slack adds up.
    if (k == carried) last_ = Operand{results[k], std::move(actual)};
  }
  // Operations still refer to their operands when they check a cut.
  finished_ = std::exchange(operands_, {});
  written_ = nullptr;
  return results;
}

std::optional<DNDarray> Case::check(const std::string& call, const std::function<DNDarray()>& work,
                                    const std::function<Reference()>& expect) {
  const Arrays results = check_all(
      call, [&] { return Arrays{work()}; }, [&] { return References{expect()}; });
  return results.empty() ? std::nullopt : std::optional(results[0]);
}

void Case::check_write(const std::string& call, const Operand& target,
                       const std::function<void()>& work,
                       const std::function<Reference()>& expect) {
  written_ = &target;
  const Partition cut = target.array.partition();
  const auto write = [&] {
    work();
    return target.array;
  };
  check_cut(check(call, write, expect), cut);
}

void Case::check_cut(const std::optional<DNDarray>& result, const Partition& expected) {
  if (!result || result->partition() == expected) return;
  throw Violation(fmt::format("the result is {}, which is not the cut that the manual gives",
                              layout_of(*result)));
}

std::string text(const Axes& axes) { return axes.is_all() ? "all" : to_string(axes.list()); }

std::string text(std::optional<Index> value) { return value ? std::to_string(*value) : "none"; }

std::string text(std::optional<DType> dtype) { return dtype ? to_string(*dtype) : "none"; }

}  // namespace hearth::test::property
