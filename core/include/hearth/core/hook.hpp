#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace hearth {

namespace detail {
template <class Function>
class HookList;
}

/// Keeps a hook registered. The hook goes when its handle does.
class [[nodiscard]] HookHandle {
 public:
  HookHandle() = default;

  void remove() { hook_.reset(); }

 private:
  template <class Function>
  friend class detail::HookList;

  explicit HookHandle(std::shared_ptr<void> hook) : hook_(std::move(hook)) {}

  std::shared_ptr<void> hook_;
};

namespace detail {

/// Hooks in order of registration. Their handles own them, so either side may go first.
template <class Function>
class HookList {
 public:
  HookHandle add(Function hook) {
    std::erase_if(hooks_, [](const auto& entry) { return entry.expired(); });
    auto owned = std::make_shared<Function>(std::move(hook));
    hooks_.push_back(owned);
    return HookHandle(std::move(owned));
  }

  bool empty() const {
    return std::all_of(hooks_.begin(), hooks_.end(),
                       [](const auto& entry) { return entry.expired(); });
  }

  template <class... Args>
  void call(Args&... args) const {
    // Over a copy, since a hook may register another.
    for (const auto& entry : std::vector(hooks_)) {
      if (const auto hook = entry.lock()) (*hook)(args...);
    }
  }

 private:
  std::vector<std::weak_ptr<Function>> hooks_;
};

}  // namespace detail
}  // namespace hearth
