#include <algorithm>
#include <bit>
#include <cmath>
#include <hearth/hearth.hpp>
#include <numeric>

#include "cases.hpp"

namespace bench {
namespace {

namespace ht = hearth;

using Arrays = std::vector<ht::DNDarray>;
using Values = std::vector<double>;

using Operation = ht::DNDarray (*)(const Arrays&);
using Reference = Values (*)(const Values&);
/// The part of the operands, and of the result, that is checked.
using Sample = ht::DNDarray (*)(const ht::DNDarray&);

ht::DNDarray last_column(const ht::DNDarray& x) { return x[{ht::ellipsis, -1}]; }
ht::DNDarray everything(const ht::DNDarray& x) { return x; }
ht::DNDarray first_50m(const ht::DNDarray& x) { return x[ht::Slice{0, 50'000'000}]; }

auto array_case(const ht::Shape& shape, int operands, Operation operation, Reference reference,
                Sample sample = last_column) {
  return [=](const Options& options) {
    ht::Shape scaled = shape;
    scaled[0] = options.rows(shape[0]);
    Arrays arrays;
    for (int i = 0; i < operands; ++i) arrays.push_back(ht::random::rand(scaled, options.split(0)));
    const auto check = [=] {
      Values inputs;
      for (const ht::DNDarray& x : arrays) {
        const Values own = sample(x).tolist<double>();
        inputs.insert(inputs.end(), own.begin(), own.end());
      }
      const Values actual = sample(operation(arrays)).tolist<double>();
      const Values expected = reference(inputs);
      return std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(),
                        [](double a, double b) { return std::abs(a - b) <= 1e-5 * std::abs(b); });
    };
    return Workload{[=] { operation(arrays); }, check};
  };
}

double total(const Values& v) { return std::accumulate(v.begin(), v.end(), 0.0); }
double average(const Values& v) { return total(v) / static_cast<double>(v.size()); }

Values deviation(const Values& v) {
  const double center = average(v);
  Values squares;
  for (const double x : v) squares.push_back((x - center) * (x - center));
  return {std::sqrt(average(squares))};
}

Values axpy(const Values& v) { return {v[0] + v[1] * v[2]}; }

Values running_totals(const Values& v) {
  Values totals(v.size());
  std::partial_sum(v.begin(), v.end(), totals.begin());
  return totals;
}

Values upper_half(const Values& v) {
  Values chosen;
  std::copy_if(v.begin(), v.end(), std::back_inserter(chosen), [](double x) { return x > 0.5; });
  return chosen;
}

Values ascending(const Values& v) {
  Values sorted = v;
  std::ranges::sort(sorted);
  return sorted;
}

Values stable_order(const Values& v) {
  Values order(v.size());
  std::iota(order.begin(), order.end(), 0.0);
  std::ranges::stable_sort(order, {}, [&](double i) { return v[static_cast<std::size_t>(i)]; });
  return order;
}

Values middle(const Values& v) {
  const Values sorted = ascending(v);
  return {(sorted[(v.size() - 1) / 2] + sorted[v.size() / 2]) / 2};
}

/// Its check gathers nothing, so it serves at any size.
Workload moments_case(const Options& options) {
  const auto x = ht::random::rand({options.rows(20'000), 2'500}, options.split(0));
  const auto run = [=] { return ht::mean(x, 0) + ht::stddev(x, 0); };
  const auto check = [=] {
    double sums[2] = {};
    for (const double value : last_column(x).tolist<double>(true)) {
      sums[0] += value;
      sums[1] += value * value;
    }
    x.comm().allreduce(ht::Tensor::from_memory(sums, {2}, ht::float64));
    const auto rows = static_cast<double>(x.shape(0));
    const double center = sums[0] / rows;
    const double expected = center + std::sqrt(std::max(sums[1] / rows - center * center, 0.0));
    return std::abs(run()[-1].item<double>() - expected) <= 1e-5 * expected;
  };
  return {run, check};
}

/// A sum that the order of the elements does not change, and any other change does.
std::uint64_t fingerprint(const ht::DNDarray& x) {
  std::uint64_t total = 0;
  for (const float value : x.tolist<float>(true)) {
    const std::uint64_t bits = std::bit_cast<std::uint32_t>(value) * 0x9e3779b97f4a7c15U;
    total += bits ^ (bits >> 29U);
  }
  x.comm().allreduce(ht::Tensor::from_memory(&total, {}, ht::uint64));
  return total;
}

/// Its check gathers nothing either.
Workload sort_case(const Options& options) {
  const auto x = ht::random::rand({options.rows(2'000'000)}, options.split(0));
  const auto check = [=] {
    const ht::DNDarray y = ht::sort(x);
    const bool rises = ht::all(y[ht::Slice{0, -1}] <= y[ht::Slice{1}]).item<bool>();
    return rises && fingerprint(y) == fingerprint(x);
  };
  return {[=] { ht::sort(x); }, check};
}

Workload resplit_case(const Options& options) {
  const auto x = ht::random::rand({options.rows(8000), 8000}, options.split(0));
  // The same draw with the other split gives the same array.
  const auto check = [=] {
    const ht::random::State state = ht::random::get_state();
    const auto by_rows = ht::random::rand(x.shape(), options.split(0));
    ht::random::set_state(state);
    const auto by_columns = ht::random::rand(x.shape(), options.split(1));
    return ht::all(by_rows.resplit(1).local() == by_columns.local()).item<bool>();
  };
  return {[=] { x.resplit(1); }, check};
}

}  // namespace

Cases array_cases() {
  const ht::Shape large{50'000'000};
  const ht::Shape table{20'000, 2'500};
  const auto fused = [](const Arrays& x) {
    return ht::fuse([](auto a, auto b, auto c) { return a + b * c; }, x[0], x[1], x[2]);
  };
  const auto summed = [](const Values& v) { return Values{total(v)}; };
  const auto spread = [](const Arrays& x) { return ht::stddev(x[0], 0); };
  const auto same = [](const Values& v) { return v; };
  return {
      {"axpy", array_case(
                   large, 3, [](const Arrays& x) { return x[0] + x[1] * x[2]; }, axpy)},
      {"axpy-fused", array_case(large, 3, fused, axpy)},
      {"axpy-fused-large", array_case({1 << 28}, 3, fused, axpy)},
      {"exp", array_case(
                  large, 1, [](const Arrays& x) { return ht::exp(x[0]); },
                  [](const Values& v) { return Values{std::exp(v[0])}; })},
      {"sum0", array_case(
                   table, 1, [](const Arrays& x) { return ht::sum(x[0], 0); }, summed)},
      {"std0", array_case(table, 1, spread, deviation)},
      {"moments", moments_case},
      {"std0-large", array_case({20'000, 12'500}, 1, spread, deviation)},
      {"cumsum", array_case(
                     large, 1, [](const Arrays& x) { return ht::cumulative_sum(x[0]); },
                     running_totals, first_50m)},
      {"mask", array_case(
                   {10'000'000}, 1, [](const Arrays& x) { return x[0][x[0] > 0.5]; }, upper_half,
                   everything)},
      {"small-add", array_case(
                        {1000}, 2, [](const Arrays& x) { return x[0] + x[1]; }, summed)},
      {"small-mean", array_case(
                         {1000}, 1, [](const Arrays& x) { return ht::mean(x[0]); },
                         [](const Values& v) { return Values{average(v)}; }, everything)},
      {"resplit", resplit_case},
      {"reshape", array_case(
                      {8000, 8000}, 1,
                      [](const Arrays& x) {
                        return x[0].reshape({-1, 4, 8000}, 1);
                      },
                      same)},
      {"sort", sort_case},
      {"argsort", array_case(
                      {2'000'000}, 1, [](const Arrays& x) { return ht::argsort(x[0]); },
                      stable_order, everything)},
      {"median",
       array_case(
           {1'000'000}, 1, [](const Arrays& x) { return ht::median(x[0]); }, middle, everything)},
  };
}

}  // namespace bench
