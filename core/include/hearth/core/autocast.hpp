#pragma once

#include <hearth/core/dtype.hpp>
#include <optional>

namespace hearth {

/// Mixed precision on this thread, until the end of the scope. `matmul`, `linear`, convolutions and
/// attention cast their operands to `dtype`, which is float16 or bfloat16. Losses, sums, products,
/// `exp`, `log` and powers of 16-bit floats give float32. float64 is left alone, and so are
/// parameters and gradients.
class [[nodiscard]] Autocast {
 public:
  explicit Autocast(DType dtype, bool enabled = true);
  ~Autocast();
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;

 private:
  std::optional<DType> previous_;
};

/// `const auto scope = autocast(bfloat16);`
inline Autocast autocast(DType dtype, bool enabled = true) { return Autocast(dtype, enabled); }

/// The dtype of the innermost scope, unless there is none or it is not enabled.
std::optional<DType> get_autocast_dtype();

}  // namespace hearth
