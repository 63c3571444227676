#pragma once

#include <hearth/core/random.hpp>

namespace hearth::detail {

/// With a seed, draws come from its streams until the end of the scope, and the program's own are
/// left where they were. Without one, they come from the program's.
class [[nodiscard]] SeedScope {
 public:
  explicit SeedScope(std::optional<std::uint64_t> seed) {
    if (!seed) return;
    previous_ = random::get_state();
    random::seed(*seed);
  }
  ~SeedScope() {
    if (previous_) random::set_state(*previous_);
  }
  SeedScope(const SeedScope&) = delete;
  SeedScope& operator=(const SeedScope&) = delete;

 private:
  std::optional<random::State> previous_;
};

}  // namespace hearth::detail
