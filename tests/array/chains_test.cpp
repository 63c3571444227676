// Seeded chains of operations, each step compared with the serial reference.

#include <algorithm>
#include <numeric>
#include <random>

#include "base/settings.hpp"
#include "support/serial.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(ArrayChains);

class Chain {
 public:
  explicit Chain(unsigned seed) : generator_(seed) {
    Shape shape;
    for (Index axes = 1 + below(4); axes > 0; --axes)
      shape.push_back(below(20) == 0 ? 0 : 1 + below(7));
    expected_ = digits(shape, seed);
    actual_ = spread_somehow(expected_);
  }

  /// Applies one operation to both arrays, and returns its name.
  const char* step() {
    switch (below(10)) {
      case 0: return slice();
      case 1: return assign();
      case 2: return permute();
      case 3:
      case 4: return reshape();
      case 5: return resplit();
      case 6: return take_some();
      case 7: return reduce();
      default: return subtract();
    }
  }

  testing::AssertionResult agrees() const { return holds(actual_, expected_); }

 private:
  Index below(Index limit) { return static_cast<Index>(generator_()) % limit; }
  int ndim() const { return expected_.shape.size(); }

  Split some_split(const Shape& shape) {
    return shape.empty() || below(6) == 0 ? Split() : Split(below(shape.size()));
  }

  DNDarray spread_somehow(const Serial& x) {
    const Split split = some_split(x.shape);
    return spread(x, split, int64, below(2) == 0 ? 0 : generator_());
  }

  Indexers some_key() {
    Indexers key;
    for (const Index extent : expected_.shape) {
      if (below(12) == 0) key.emplace_back(newaxis);
      const auto bound = [&] {
        return below(3) == 0 ? std::optional(below(2 * extent + 3) - extent - 1) : std::nullopt;
      };
      if (extent > 0 && below(5) == 0) {
        key.emplace_back(below(2 * extent) - extent);
      } else {
        key.emplace_back(Slice{bound(), bound(), Shape{1, 1, -1, -1, 2, -2, 3}[below(7)]});
      }
    }
    return key;
  }

  Serial broadcasting_to(const Shape& target) {
    Shape shape(target.begin() + (below(3) == 0 ? below(target.size() + 1) : 0), target.end());
    for (Index& extent : shape) extent = below(5) == 0 ? 1 : extent;
    return digits(shape, generator_());
  }

  const char* slice() {
    const Indexers key = some_key();
    actual_ = actual_.index(key);
    expected_ = sliced(expected_, key);
    // Writes through longer chains of copies are refused.
    if (++slices_ % 2 == 0) actual_ = actual_.copy();
    return "slice";
  }

  const char* assign() {
    const Indexers key = some_key();
    const Serial positions = selected_positions(expected_.shape, key);
    const Serial values = broadcasting_to(positions.shape);
    const bool adds = below(2) == 0;
    if (adds) {
      actual_.index(key) += spread_somehow(values);
    } else {
      actual_.index(key) = spread_somehow(values);
    }
    combined(positions, values, [&](double position, double value) {
      double& element = expected_.values[static_cast<std::size_t>(position)];
      return element = adds ? element + value : value;
    });
    return "assign";
  }

  const char* permute() {
    Shape axes = Shape::filled(ndim(), 0);
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), generator_);
    actual_ = actual_.permute(axes);
    expected_ = permuted(expected_, axes);
    return "permute";
  }

  const char* reshape() {
    Shape shape = Shape::filled(1 + static_cast<int>(below(4)), 1);
    Index rest = size_of(expected_.shape);
    if (rest == 0) shape[below(shape.size())] = 0;
    for (Index factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[below(shape.size())] *= factor;
    }
    actual_ = actual_.reshape(shape, below(2) == 0 ? Split() : some_split(shape));
    expected_.shape = shape;
    return "reshape";
  }

  const char* resplit() {
    actual_.resplit_(some_split(expected_.shape));
    return "resplit";
  }

  const char* take_some() {
    if (size_of(expected_.shape) == 0 || ndim() == 0) return reshape();
    const auto axis = static_cast<int>(below(ndim()));
    std::vector<Index> indices(1 + below(8));
    for (Index& index : indices) index = below(2 * expected_.shape[axis]) - expected_.shape[axis];
    const Serial list{{static_cast<Index>(indices.size())}, Values(indices.begin(), indices.end())};
    actual_ = take(actual_, spread_somehow(list), axis);
    expected_ = taken(expected_, indices, axis);
    return "take";
  }

  const char* reduce() {
    if (ndim() == 0) return reshape();
    const auto axis = static_cast<int>(below(ndim()));
    const bool keep = below(2) == 0;
    if (expected_.shape[axis] == 0 || below(2) == 0) {
      actual_ = sum(actual_, axis, {keep});
      expected_ = reduced(expected_, axis, keep, total);
      return "sum";
    }
    actual_ = argmax(actual_, axis, {keep});
    expected_ = reduced(expected_, axis, keep, first_max);
    return "argmax";
  }

  const char* subtract() {
    Shape shape = expected_.shape;
    for (Index& extent : shape) extent = extent == 1 ? 1 + below(3) : extent;
    const Serial other = broadcasting_to(shape);
    actual_ = spread_somehow(other) - std::move(actual_);
    expected_ = combined(other, expected_, std::minus<>());
    return "subtract";
  }

  std::mt19937 generator_;
  Serial expected_;
  DNDarray actual_;
  int slices_ = 0;
};

TEST_P(ArrayChains, MatchTheSerialReference) {
  const Index chains = detail::integer_setting("HEARTH_TEST_CHAINS").value_or(150);
  for (unsigned seed = 0; seed < chains; ++seed) {
    Chain chain(seed);
    std::string history;
    for (int step = 0; step < 8; ++step) {
      history += std::string(" ") + chain.step();
      EXPECT_TRUE(chain.agrees()) << "seed " << seed << ":" << history;
    }
  }
}

}  // namespace
}  // namespace hearth::test
