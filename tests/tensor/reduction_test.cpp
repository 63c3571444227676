#include <cmath>
#include <hearth/core/tensor_functions.hpp>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalReduction);

/// The elements behind each result, both in row order.
std::vector<Values> groups_of(const Tensor& x, const Shape& axes) {
  std::vector<Values> groups;
  const Values values = x.tolist<double>();
  for (Index i = 0; i < x.size(); ++i) {
    Index rest = i;
    Index weight = 1;
    std::size_t group = 0;
    for (int axis = x.ndim() - 1; axis >= 0; rest /= x.shape(axis--)) {
      if (std::count(axes.begin(), axes.end(), axis) > 0) continue;
      group += rest % x.shape(axis) * weight;
      weight *= x.shape(axis);
    }
    groups.resize(std::max(groups.size(), group + 1));
    groups[group].push_back(values[i]);
  }
  return groups;
}

TEST_P(LocalReduction, AnyAxesOfAnyLayoutMatchSerialLoops) {
  const Tensor base = floor(random_tensor({5, 70, 3}, 1) * 9);
  for (const Tensor& x : {base, base.permute({2, 0, 1}), base[{Slice{.step = -2}, Slice{1}}],
                          base.astype(int16), base.reshape({1, 1050, 1})}) {
    for (const Shape& axes :
         {Shape{}, Shape{0}, Shape{1}, Shape{2}, Shape{0, 2}, Shape{1, 2}, Shape{0, 1, 2}}) {
      Values sums, means, variances, largest, first_smallest;
      for (const Values& group : groups_of(x, axes)) {
        const auto count = static_cast<double>(group.size());
        double total = 0;
        double squares = 0;
        for (const double v : group) total += v;
        for (const double v : group) squares += (v - total / count) * (v - total / count);
        sums.push_back(total);
        means.push_back(total / count);
        variances.push_back(squares / count);
        largest.push_back(*std::max_element(group.begin(), group.end()));
        first_smallest.push_back(
            static_cast<double>(std::min_element(group.begin(), group.end()) - group.begin()));
      }
      SCOPED_TRACE(to_string(x.shape()) + " over " + to_string(axes));
      EXPECT_TRUE(near(sum(x, Axes(axes)), sums));
      EXPECT_TRUE(near(mean(x, Axes(axes)), means, 1e-7));
      EXPECT_TRUE(near(var(x, Axes(axes)), variances, 1e-7));
      EXPECT_TRUE(near(max(x, Axes(axes)), largest));
      if (axes.size() == 1 || axes.size() == 3) {
        EXPECT_TRUE(near(axes.size() == 1 ? argmin(x, axes[0]) : argmin(x), first_smallest));
      }
    }
  }
}

template <class T>
constexpr bool takes_options_for_axes = requires(T x) { sum(x, {.keepdims = true}); };
static_assert(!takes_options_for_axes<Tensor>, "that would sum over axis 1");

TEST_P(LocalReduction, ShapesAndDtypes) {
  const Tensor x = Tensor::full({2, 3}, 200, {.dtype = uint8});
  EXPECT_EQ(sum(x).shape(), Shape{});
  EXPECT_EQ(sum(x).dtype(), uint64);
  EXPECT_EQ(sum(x > 0).dtype(), int64);
  EXPECT_EQ(mean(x).dtype(), float32);
  EXPECT_EQ(prod(x, -1, {.keepdims = true}).shape(), (Shape{2, 1}));
  EXPECT_TRUE(near(prod(x, 1), Values{8e6, 8e6}));
  EXPECT_TRUE(throws<IndexError>("sum: axis 2", [&] { sum(x, 2); }));
  EXPECT_TRUE(throws<ValueError>("repeat", [&] { sum(x, {0, -2}); }));
}

TEST_P(LocalReduction, EmptyRangesAndNan) {
  const Tensor none = Tensor::empty({0, 2});
  EXPECT_TRUE(near(stack({sum(none), prod(none), mean(none), var(none)}), Values{0, 1, NAN, NAN}));
  EXPECT_TRUE(all(none));
  EXPECT_FALSE(any(none));
  EXPECT_EQ(max(none, 1).shape(), Shape{0});
  EXPECT_TRUE(throws<ValueError>("no elements", [&] { max(none); }));
  const Tensor x = Tensor::zeros({500});
  x[Slice{301, {}, 70}] = NAN;
  EXPECT_TRUE(near(stack({min(x), max(x), mean(x), stddev(x)}), Values(4, NAN)));
  EXPECT_EQ(argmax(x).item<int>(), 301);
  EXPECT_FALSE(allclose(x, x));
  EXPECT_TRUE(allclose(x, x + 1e-9, {.equal_nan = true}));
  EXPECT_FALSE(allclose(Tensor::ones({}), Tensor::full({}, INFINITY)));
}

TEST_P(LocalReduction, LongSumsAndLargeOffsetsKeepTheirPrecision) {
  EXPECT_EQ(sum(Tensor::ones({20'000'000})).item<double>(), 2e7);
  EXPECT_EQ(sum(Tensor::ones({5000}, {.dtype = float16})).item<double>(), 5000);
  EXPECT_EQ(var(Tensor::from_vector(Values{4, 7, 13, 16}) + 1e9).item<double>(), 22.5);
  EXPECT_EQ(var(Tensor::from_vector(Values{2, 4, 9}), {}, {.correction = 1}).item<float>(), 13);
}

}  // namespace
}  // namespace hearth::test
