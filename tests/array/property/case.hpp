#pragma once

#include <deque>

#include "array/property/shards.hpp"
#include "base/check.hpp"

namespace hearth::test::property {

struct Operand {
  DNDarray array;
  Reference value;
};

using Arrays = std::vector<DNDarray>;

/// One seeded case: a short chain of operations, each of which draws its operands and arguments
/// here, and has its result checked. That result is then the subject of the next.
class Case : public Draws {
 public:
  using Draws::Draws;

  /// The last result if it is of this sort, and otherwise a new operand.
  const Operand& subject(int least_axes = 0, int most_axes = 5, Kind highest = Kind::complex);
  /// The same, to be written to.
  const Operand& target();
  /// On any split and cut, and as any view.
  const Operand& operand(const Shape& shape, DType dtype);
  const Operand& operand(const Reference& value);

  /// `call` describes `work`, and starts with the name that its errors give. All ranks must end
  /// alike: with the result of `expect`, or with the error that it refuses with. No operand may
  /// change. Returns the result, or nothing after a refusal.
  std::optional<DNDarray> check(const std::string& call, const std::function<DNDarray()>& work,
                                const std::function<Reference()>& expect);
  Arrays check_all(const std::string& call, const std::function<Arrays()>& work,
                   const std::function<References()>& expect);
  /// `expect` gives the new values of `target`, which must keep its cut.
  void check_write(const std::string& call, const Operand& target,
                   const std::function<void()>& work, const std::function<Reference()>& expect);
  /// For what the manual says of a result's cut.
  static void check_cut(const std::optional<DNDarray>& result, const Partition& expected);

  /// Says that results from here on may repeat elements, and so cannot be written to.
  void note_broadcast() { is_writable_ = false; }

  /// The operands and calls so far.
  const std::string& history() const { return history_; }

 private:
  const Operand& add(Operand operand, const char* origin);
  const Operand& add(const Reference& value, std::optional<int> repeated);
  std::string attempt(const std::function<void()>& work);

  std::deque<Operand> operands_;  // Of the current operation.
  std::deque<Operand> finished_;
  const Operand* written_ = nullptr;
  std::optional<Operand> last_;
  bool is_writable_ = true;
  std::string history_;
};

std::string text(const Axes& axes);
std::string text(std::optional<Index> value);
inline std::string text(std::optional<int> axis) { return text(std::optional<Index>(axis)); }
std::string text(std::optional<DType> dtype);

/// Draws one call, and checks it.
using Operation = void (*)(Case&);
using Operations = std::vector<Operation>;

// One that is listed twice is drawn twice as often.
Operations creation_operations();
Operations distribution_operations();
Operations elementwise_operations();
Operations indexing_operations();
Operations joining_operations();
Operations layout_operations();
Operations ordering_operations();
Operations product_operations();
Operations rearranging_operations();
Operations reduction_operations();
Operations statistics_operations();

}  // namespace hearth::test::property
