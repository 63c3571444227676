#pragma once

// The nearest centers of a band of rows. Distances are compared as integers, which is quicker:
// floats that are not negative are ordered like their bits.

#include <bit>
#include <cstring>
#include <utility>

#include "backend/cpu/distance_tiles.hpp"

namespace hearth::detail::host {

/// Gives every lane the least value of all.
template <std::size_t Distance, class Vector, std::size_t... Lane>
void spread_least(Vector& values, std::index_sequence<Lane...> lanes) {
  if constexpr (Distance > 0) {
    const Vector others = __builtin_shufflevector(values, values, (Lane ^ Distance)...);
    values = others < values ? others : values;
    spread_least<Distance / 2>(values, lanes);
  }
}

/// The least of `count` distances, and its first position.
template <int Bytes, class T, std::size_t... Lane>
std::pair<T, Index> find_least(const T* values, Index count, std::index_sequence<Lane...> lanes) {
  using I = IntegerLike<T>;
  using S = Simd<I, Bytes>;
  using Vector = typename S::Vector;
  const auto* bits = reinterpret_cast<const I*>(values);
  const Vector first_places = {static_cast<I>(Lane)...};
  Vector best = S::at(bits);
  Vector places = first_places;
  for (I j = S::lanes; j < count; j += S::lanes) {
    const Vector next = S::at(bits + j);
    places = next < best ? first_places + j : places;
    best = next < best ? next : best;
  }
  Vector least = best;
  spread_least<S::lanes / 2>(least, lanes);
  places = best == least ? places : std::numeric_limits<I>::max();
  spread_least<S::lanes / 2>(places, lanes);
  return {std::bit_cast<T>(I{least[0]}), Index{places[0]}};
}

template <int Bytes, bool Manhattan, class T>
void label_among_many(const NearestCall& call, const Strips<T>& strips, Index begin, Index end) {
  T* distances = static_cast<T*>(call.distances);
  std::int32_t* labels = call.labels;
  const auto keep_nearest = [=](Index row, Index first, Index count, const T* values) {
    const auto [least, place] =
        find_least<Bytes>(values, count, std::make_index_sequence<Simd<T, Bytes>::lanes>());
    if (first > 0 && least >= distances[row]) return;
    distances[row] = least;
    labels[row] = static_cast<std::int32_t>(first + place);
  };
  visit_tiles<WideTile<T, Bytes, Manhattan>>(call.pairs, strips, begin, end, keep_nearest);
}

/// Reduces `Rows` vectors of distances to one, in which lane l has the least of row `l % Rows`
/// among its own run of `Rows` lanes, and the first place of that in the run.
template <std::size_t Rows, class S, class I, std::size_t... Lane>
void least_of_rows(const I* rows, typename S::Vector& least, typename S::Vector& places,
                   std::index_sequence<Lane...> lanes) {
  using Vector = typename S::Vector;
  if constexpr (Rows == 1) {
    least = S::at(rows);
    places = Vector{};
  } else {
    constexpr std::size_t half = Rows / 2;
    Vector found[2];
    Vector at[2];
    least_of_rows<half, S>(rows, found[0], at[0], lanes);
    least_of_rows<half, S>(rows + half * S::lanes, found[1], at[1], lanes);
    const auto pair_up = [](const Vector(&two)[2], Vector& left, Vector& right) {
      left = __builtin_shufflevector(two[0], two[1],
                                     ((Lane & half) != 0 ? S::lanes + Lane - half : Lane)...);
      right = __builtin_shufflevector(two[0], two[1],
                                      ((Lane & half) != 0 ? S::lanes + Lane : Lane + half)...);
    };
    Vector right;
    Vector right_places;
    pair_up(found, least, right);
    pair_up(at, places, right_places);
    places = right < least ? right_places + I{half} : places;
    least = right < least ? right : least;
  }
}

/// For centers that fit one vector. A search within it for each row would take as long as the
/// distances, so a vector's worth of rows is searched at once.
template <int Bytes, bool Manhattan, class T>
void label_among_few(const NearestCall& call, const Strips<T>& strips, Index begin, Index end) {
  using Tile = NarrowTile<T, Bytes, Manhattan>;
  using I = IntegerLike<T>;
  using S = Simd<I, Bytes>;
  alignas(64) T values[band_rows * S::lanes];
  const Index count = end - begin;
  for (Index row = 0; row < round_up(count, S::lanes); row += Tile::rows) {
    const T* x[Tile::rows];
    point_to_rows(call.pairs, begin + row, end, x);
    Tile::compute(x, strips.at(0), call.pairs.features, values + row * S::lanes, S::lanes);
  }
  for (Index row = 0; row < count; row += S::lanes) {
    typename S::Vector least;
    typename S::Vector places;
    least_of_rows<S::lanes, S>(reinterpret_cast<const I*>(values + row * S::lanes), least, places,
                               std::make_index_sequence<S::lanes>());
    T* distances = static_cast<T*>(call.distances) + begin + row;
    std::int32_t* labels = call.labels + begin + row;
    const auto store = [&](Index lanes) {
      std::memcpy(distances, &least, lanes * sizeof(T));
      for (Index lane = 0; lane < lanes; ++lane)
        labels[lane] = static_cast<std::int32_t>(places[lane]);
    };
    // A constant count compiles to whole stores.
    if (row + S::lanes <= count) {
      store(S::lanes);
    } else {
      store(count - row);
    }
  }
}

}  // namespace hearth::detail::host
