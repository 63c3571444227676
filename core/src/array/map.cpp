// The map driver for distributed arrays: aligns the operands, and leaves the rest to Tensor's.

#include <array>

#include "array/access.hpp"
#include "array/capacity.hpp"
#include "array/layout.hpp"
#include "base/check.hpp"
#include "base/shapes.hpp"
#include "tensor/tensor_impl.hpp"

namespace hearth::detail {
namespace {

using Arrays = std::span<Operand<DNDarray>>;

/// The operands' shards as they meet in one array's cut. The usual few need no heap.
class LocalOperands {
 public:
  /// Takes the shards that are cut so already out of their arrays, which lets temporaries donate.
  LocalOperands(const char* op, Arrays operands, const Partition& target) {
    if (operands.size() > few_.size()) many_.resize(operands.size());
    shards_ = {many_.empty() ? few_.data() : many_.data(), operands.size()};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      auto* x = std::get_if<DNDarray>(&operands[i]);
      if (x == nullptr) {
        shards_[i] = std::get<Scalar>(operands[i]);
      } else if (x->partition() == target) {
        shards_[i].emplace<Tensor>(std::move(ArrayAccess::local(*x)));
      } else {
        shards_[i].emplace<Tensor>(aligned_shard(op, *x, target));
      }
    }
  }
  LocalOperands(const LocalOperands&) = delete;
  LocalOperands& operator=(const LocalOperands&) = delete;

  std::span<Operand<Tensor>> shards() const { return shards_; }

 private:
  std::array<Operand<Tensor>, 4> few_;
  std::vector<Operand<Tensor>> many_;
  std::span<Operand<Tensor>> shards_;
};

struct Survey {
  DNDarray* first = nullptr;
  bool cut_alike = true;
};

/// Refuses, before anything is sent, operands that cannot meet.
Survey survey(const char* op, Arrays operands) {
  Survey result;
  for (auto& operand : operands) {
    auto* x = std::get_if<DNDarray>(&operand);
    if (x == nullptr) continue;
    if (!x->local().defined()) fail_undefined();
    if (result.first == nullptr) {
      result.first = x;
      continue;
    }
    check_same_ranks(op, result.first->comm(), x->comm());
    check_same_device(op, result.first->local(), x->local());
    result.cut_alike = result.cut_alike && x->partition() == result.first->partition();
  }
  if (result.first == nullptr) fail<ValueError>("{}: expected at least one array", op);
  return result;
}

Shape broadcast_shape(const char* op, Arrays operands) {
  Shape shape;
  for (const auto& operand : operands) {
    if (const auto* x = std::get_if<DNDarray>(&operand)) {
      shape = broadcast_shapes(op, shape, x->shape());
    }
  }
  return shape;
}

Partition result_partition(const char* op, Arrays operands, int ranks) {
  const Shape shape = broadcast_shape(op, operands);
  checked_size(op, shape);
  std::optional<int> stretched_split;
  for (const auto& operand : operands) {
    const auto* x = std::get_if<DNDarray>(&operand);
    const auto split = x != nullptr ? x->split() : std::nullopt;
    if (!split) continue;
    const int axis = *split + shape.size() - x->ndim();
    if (x->shape()[*split] == shape[axis]) return x->partition().same_cut(shape, axis);
    if (!stretched_split) stretched_split = axis;
  }
  return {shape, stretched_split, ranks};
}

/// This rank's shard of a result that is cut as `partition`.
Tensor mapped(const Formula& formula, Arrays operands, const Partition& partition,
              const DNDarray& first) {
  const char* op = formula.name();
  if (surely_fits(partition.shape()))
    return map(formula, LocalOperands(op, operands, partition).shards());
  // The dtype of the result is known only once the formula is traced.
  const auto checked = [&, device = first.device()](std::span<Operand<Expr>> arguments) {
    const Expr result = formula(arguments);
    check_capacity(op, partition, result.dtype(), device, first.comm());
    return result;
  };
  return map(Formula(op, checked), LocalOperands(op, operands, partition).shards());
}

}  // namespace

DNDarray map(const Formula& formula, Arrays operands) {
  const char* op = formula.name();
  const auto [first, cut_alike] = survey(op, operands);
  if (cut_alike) {
    return ArrayAccess::refill(std::move(*first),
                               mapped(formula, operands, first->partition(), *first));
  }
  Partition partition = result_partition(op, operands, first->comm().size());
  return {mapped(formula, operands, partition, *first), std::move(partition), first->comm()};
}

void map_into(const Formula& formula, Arrays operands) {
  const char* op = formula.name();
  const auto [target, cut_alike] = survey(op, operands);
  if (!cut_alike) {
    if (const Shape shape = broadcast_shape(op, operands); shape != target->shape()) {
      fail<ValueError>("{}: a result of shape {} does not fit in place into shape {}", op, shape,
                       target->shape());
    }
  }
  const auto write = [&, &partition = target->partition()] {
    map_into(formula, LocalOperands(op, operands, partition).shards());
  };
  write_in_place(op, *target, Write::updates, write);
}

}  // namespace hearth::detail
