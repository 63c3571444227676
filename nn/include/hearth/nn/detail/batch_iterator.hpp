#pragma once

#include <cstddef>
#include <hearth/core/tensor.hpp>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace hearth::detail {

class LoaderPass;

/// The iterator of every loader: a step of one pass over an epoch.
class BatchIterator {
 public:
  using value_type = std::vector<Tensor>;
  using difference_type = std::ptrdiff_t;

  BatchIterator() = default;
  /// An end has no pass.
  BatchIterator(std::shared_ptr<LoaderPass> pass, Index step)
      : pass_(std::move(pass)), step_(step) {}

  const value_type& operator*() const;
  const value_type* operator->() const { return &**this; }
  BatchIterator& operator++();
  void operator++(int) { ++*this; }
  bool operator==(const BatchIterator& other) const { return step_ == other.step_; }

 private:
  LoaderPass& pass() const;

  std::shared_ptr<LoaderPass> pass_;
  Index step_ = 0;
  mutable std::optional<value_type> kept_;
};

}  // namespace hearth::detail
