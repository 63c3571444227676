// A sample shows between which keys a place must lie, and one pass keeps the few that do (Floyd and
// Rivest, 1975). Those are sorted where they are; ranks then agree on the key a digit at a time.

#include "sorting/select.hpp"

#include <algorithm>
#include <cmath>

#include "sorting/lines.hpp"
#include "tensor/selection.hpp"
#include "tensor/take.hpp"

namespace hearth::detail {
namespace {

using Keys = std::vector<std::uint64_t>;
using Places = std::vector<Index>;

constexpr Index long_line = 32768;

template <class T>
Tensor beside(const Tensor& keys, const std::vector<T>& values, DType dtype) {
  return Tensor::from_vector(values, std::nullopt, {dtype, keys.device()});
}

Keys select_by_sorting(const Tensor& keys, const std::optional<Communicator>& comm,
                       const Places& places) {
  sort_keys(keys);
  if (!comm) return take_unchecked(keys, beside(keys, places, int64), 0).tolist<std::uint64_t>();
  constexpr int digit_bits = 4;
  constexpr std::uint64_t largest_digit = (1U << digit_bits) - 1;
  Keys found(places.size());
  for (int shift = 8 * itemsize(keys.dtype()) - digit_bits; shift >= 0; shift -= digit_bits) {
    Keys trials;
    for (const std::uint64_t key : found) {
      for (std::uint64_t digit = 1; digit <= largest_digit; ++digit)
        trials.push_back(key | digit << shift);
    }
    const Tensor below = search_keys(keys, beside(keys, trials, keys.dtype()), Side::left).to(cpu);
    comm->allreduce(below);
    for (std::size_t trial = 0; trial < trials.size(); ++trial) {
      const std::size_t i = trial / largest_digit;
      if (below.data<Index>()[trial] <= places[i]) found[i] = trials[trial];
    }
  }
  return found;
}

/// A run of the sorted sample, and which of the places should lie within it.
struct Bracket {
  Index first, last;
  std::vector<std::size_t> members;
};

std::vector<Bracket> brackets_of(const Places& places, Index length, Index samples) {
  // Four standard deviations of where the median lies in a sample.
  const auto margin = static_cast<Index>(2 * std::sqrt(static_cast<double>(samples)));
  std::vector<std::pair<Index, std::size_t>> ascending;
  ascending.reserve(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) ascending.emplace_back(places[i], i);
  std::ranges::sort(ascending);
  std::vector<Bracket> brackets;
  for (const auto& [place, member] : ascending) {
    const auto center = static_cast<Index>(
        static_cast<double>(place) / static_cast<double>(length) * static_cast<double>(samples));
    if (brackets.empty() || center - margin > brackets.back().last) {
      brackets.push_back({center - margin, 0, {}});
    }
    brackets.back().last = center + margin;
    brackets.back().members.push_back(member);
  }
  return brackets;
}

/// The keys at `places`, or nothing if one of those lies outside [low, high].
std::optional<Keys> select_between(const Line& line, std::uint64_t low, std::uint64_t high,
                                   Places places) {
  // A key below `low` wraps round.
  const Compaction inside(fuse([&](Expr key) { return key - low <= high - low; }, line.keys));
  Index counts[] = {Compaction(line.keys < low).count(), inside.count()};
  if (line.comm) line.comm->allreduce(Tensor::from_memory(counts, {2}, int64));
  for (Index& place : places) {
    place -= counts[0];
    if (place < 0 || place >= counts[1]) return std::nullopt;
  }
  if (low == high) return Keys(places.size(), low);
  return select_by_sorting(inside.select(line.keys, 0), line.comm, places);
}

std::optional<Keys> select_by_sample(const Line& line, const Places& places) {
  // A pass for each of more would take longer than a sort.
  constexpr std::size_t most_brackets = 6;
  const Index length = line.length();
  const auto samples = static_cast<Index>(8 * std::sqrt(static_cast<double>(length)));
  const std::vector<Bracket> brackets = brackets_of(places, length, samples);
  if (brackets.size() > most_brackets) return std::nullopt;
  const Tensor drawn = keys_at(line, sample_positions(length, samples));
  sort_keys(drawn);
  const Keys sample = drawn.tolist<std::uint64_t>();
  const std::uint64_t largest = ~std::uint64_t{0} >> (64 - 8 * itemsize(drawn.dtype()));
  Keys found(places.size());
  for (const auto& [first, last, members] : brackets) {
    Places own;
    for (const std::size_t member : members) own.push_back(places[member]);
    const auto keys = select_between(line, first >= 0 ? sample[first] : 0,
                                     last < samples ? sample[last] : largest, own);
    if (!keys) return std::nullopt;
    for (std::size_t i = 0; i < members.size(); ++i) found[members[i]] = (*keys)[i];
  }
  return found;
}

Tensor select_in_each(const Tensor& places, DType dtype,
                      const std::function<Line(Index)>& line_at) {
  const Tensor listed = places.to(cpu);
  Keys found;
  for (Index row = 0; row < places.shape(0); ++row) {
    const Keys own = select_in_line(line_at(row), listed[row].tolist<Index>());
    found.insert(found.end(), own.begin(), own.end());
  }
  return beside(places, found, dtype).reshape(places.shape());
}

}  // namespace

bool has_long_lines(const Tensor& matrix) {
  // Each line waits for the device several times, where a sort of all would not wait at all.
  constexpr Index lines_that_fill_a_device = 64;
  return matrix.shape(1) >= long_line * std::min(matrix.shape(0), lines_that_fill_a_device);
}

Keys select_in_line(const Line& line, const Places& places) {
  if (line.length() >= long_line) {
    if (auto found = select_by_sample(line, places)) return *std::move(found);
  }
  return select_by_sorting(line.keys, line.comm, places);
}

Tensor select_within(const Tensor& keys, const Tensor& places) {
  if (has_long_lines(keys)) {
    return select_in_each(places, keys.dtype(), [&](Index row) { return Line(keys[row]); });
  }
  sort_keys(keys);
  return take_in_lines(keys, places);
}

Tensor select_across(DNDarray keys, const Tensor& places) {
  const Communicator comm = keys.comm();
  if (comm.size() == 1) return select_within(keys.local(), places);
  if (works_line_by_line(keys)) {
    return select_in_each(places, keys.dtype(), [&](Index row) { return Line(keys, row); });
  }
  const Partition rows = keys.resplit_(0).partition();
  const Tensor own = places.narrow(0, rows.offset(comm.rank()), rows.count(comm.rank()));
  return comm.allgatherv(select_within(keys.local(), own), rows.counts());
}

}  // namespace hearth::detail
