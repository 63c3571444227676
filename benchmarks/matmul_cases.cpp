#include <cmath>
#include <hearth/core/products.hpp>
#include <hearth/hearth.hpp>
#include <numeric>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;

using Split = std::optional<int>;

constexpr ht::Index side = 3000;

/// Compares the last column of `product` with plain loops, in some rows of every rank.
bool is_product(const ht::DNDarray& product, const ht::DNDarray& a, const ht::DNDarray& b) {
  const ht::Slice some{.step = std::max<ht::Index>(a.shape(0) / (256 + a.comm().size()), 1)};
  const auto rows = a[some].tolist<double>();
  const auto column = b[{ht::ellipsis, -1}].tolist<double>();
  auto row = rows.begin();
  for (const double actual : product[{some, -1}].tolist<double>()) {
    const double expected = std::inner_product(column.begin(), column.end(), row, 0.0);
    if (!(std::abs(actual - expected) <= 1e-5 * expected)) return false;
    row += side;
  }
  return true;
}

auto matmul_case(Split a_split, Split b_split) {
  return [=](const Options& options) {
    const auto a = ht::random::rand({options.rows(side), side}, options.split(a_split));
    const auto b = ht::random::rand({side, side}, options.split(b_split));
    return Workload{[=] { matmul(a, b); }, [=] { return is_product(matmul(a, b), a, b); }};
  };
}

}  // namespace

/// "matmul-0r" multiplies split 0 by replicated. It sends nothing, so it gives the local rate.
Cases matmul_cases() {
  const std::pair<std::string, Split> splits[] = {{"0", 0}, {"1", 1}, {"r", std::nullopt}};
  Cases cases;
  for (const auto& [a_name, a_split] : splits) {
    for (const auto& [b_name, b_split] : splits) {
      if (!a_split && !b_split) continue;
      cases.emplace(std::string("matmul-").append(a_name).append(b_name),
                    matmul_case(a_split, b_split));
    }
  }
  return cases;
}

}  // namespace bench
