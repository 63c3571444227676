#pragma once

namespace hearth {

/// Whether this thread records operations for autograd.
bool is_grad_enabled();

/// Stops recording on this thread until the end of the scope.
class [[nodiscard]] NoGrad {
 public:
  NoGrad();
  ~NoGrad();
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool was_enabled_;
};

/// `const auto scope = no_grad();`
inline NoGrad no_grad() { return {}; }

}  // namespace hearth
