#pragma once

#include <hearth/core/dndarray.hpp>

namespace hearth::detail {

/// `matmul`, moving about `panel_elements` at a time. By default that follows from a rank's share.
DNDarray matmul_in_panels(const DNDarray& a, const DNDarray& b,
                          std::optional<Index> panel_elements = std::nullopt,
                          const char* op = "matmul");

/// `product` as autograd is to see it, where all three have as many axes, and at least two.
DNDarray with_product_gradients(const DNDarray& product, const DNDarray& a, const DNDarray& b);

}  // namespace hearth::detail
