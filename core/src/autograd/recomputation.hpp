#pragma once

// The graph's side of activation checkpointing. The first run of a function records its graph as
// usual, so a backward pass knows all leaves, loans and collectives from the start. Only the saved
// tensors are dropped; the second run saves the same ones in the same order, and they fill the
// gaps.

#include <map>

#include "autograd/node.hpp"

namespace hearth::detail {

class Recomputation : public std::enable_shared_from_this<Recomputation> {
 public:
  using Tensors = std::vector<Tensor>;
  using Body = std::function<Tensors(const Tensors&)>;

  /// Returns the outputs of `first`. A backward pass through them calls `second`.
  static Tensors run(const Body& first, Body second, const Tensors& inputs);

  /// The innermost one that is running on this thread, or null.
  static Recomputation* current();
  /// Whether any on this thread is in its second run.
  static bool is_repeating();
  bool drops() const { return stage_ == Stage::first_run; }

  // For each tensor that is saved, in the first run and in the second.
  std::shared_ptr<DroppedTensor> drop(const Tensor& x);
  void restore(const Tensor& x, const SavedTensor& saved);
  static const SavedTensor& value_of(DroppedTensor& dropped);

  /// For each operand. The second run must find those that it does not make itself unchanged.
  void watch(const Tensor& x);
  /// The same for untracked work. What the function writes, such as a running mean, is exempt.
  static void note_access(const std::shared_ptr<Storage>& storage, bool writes);

  // A forward pass reports the blocks that it borrows, so that a second run can have them again.
  static void note_acquired(const Loan& loan);
  static void note_released(const Loan& loan);
  /// At the start of a forward pass, since an exception may have ended the last.
  static void forget_loans(const Lender& lender);

 private:
  enum class Stage : std::uint8_t { first_run, waiting, second_run, done };
  class Running;

  struct Input {
    std::optional<SavedTensor> value;
    bool requires_grad = false;
  };
  struct Gap {
    std::weak_ptr<DroppedTensor> dropped;
    Shape shape;
    DType dtype;
  };
  struct Watched {
    std::weak_ptr<const Storage> storage;
    std::uint64_t version = 0;
  };

  void end_first_run(const Tensors& outputs);
  void check_unchanged() const;
  void recompute();

  Stage stage_ = Stage::first_run;
  Recomputation* outer_ = nullptr;  // While it runs.
  Body second_;
  std::vector<Input> inputs_;
  std::vector<Gap> gaps_;
  std::size_t next_gap_ = 0;
  std::vector<Watched> watched_;
  std::map<std::weak_ptr<const Storage>, bool, std::owner_less<>> is_written_;
  std::vector<Loan> loans_;  // First those held by the callers, then those that it acquires itself.
  std::size_t held_by_callers_ = 0;
  std::vector<std::uint64_t> loan_versions_;
};

}  // namespace hearth::detail
