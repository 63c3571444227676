#include <complex>
#include <hearth/core/tensor_functions.hpp>
#include <random>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalTensor);

TEST_P(LocalTensor, EveryDtypeConvertsToEveryOther) {
  const Values values{0, 1, 3, 100};
  for (const DType from : all_dtypes) {
    const Tensor x = Tensor::from_vector(values, {}, {.dtype = from});
    for (const DType to : all_dtypes) {
      EXPECT_EQ(x.astype(to).dtype(), to);
      EXPECT_TRUE(near(x.astype(to), from == bool_ || to == bool_ ? Values{0, 1, 1, 1} : values))
          << from << " to " << to;
    }
  }
  EXPECT_EQ(Tensor::full({}, 16777217, {.dtype = float64}).item<double>(), 16777217.0);
  EXPECT_EQ(Tensor::full({}, ~0ULL).item<std::uint64_t>(), ~0ULL);
  EXPECT_EQ(Tensor::full({}, std::complex(1.0, -2.0)).item<std::complex<float>>(),
            std::complex(1.0F, -2.0F));
}

TEST_P(LocalTensor, SlicesFollowPython) {
  const Tensor a = Tensor::arange(7);
  EXPECT_TRUE(near(a[Slice{0, {}, -1}], Values{0}));
  EXPECT_TRUE(near(a[Slice{.step = 3}], Values{0, 3, 6}));
  EXPECT_TRUE(near(a[Slice{-2, -100, -2}], Values{5, 3, 1}));
  EXPECT_TRUE(near(a[Slice{.step = INT64_MIN}], Values{6}));
  EXPECT_EQ((a[Slice{5, 2}].shape()), Shape{0});
  EXPECT_EQ(a[-1].item<int>(), 6);
  const Tensor b = Tensor::arange(24).reshape({2, 3, 4});
  EXPECT_TRUE(near(b[{1, ellipsis, -1}], Values{15, 19, 23}));
  EXPECT_EQ((b[{Slice{}, newaxis, 0}].shape()), (Shape{2, 1, 4}));
  EXPECT_TRUE(throws<IndexError>("7 is out of range", [&] { a[7]; }));
  EXPECT_TRUE(throws<IndexError>("too many", [&] { a[{0, 0}]; }));
  EXPECT_TRUE(throws<ValueError>("step", [&] { a[Slice{.step = 0}]; }));
}

TEST_P(LocalTensor, ViewsAliasAndOutliveTheirSource) {
  const Tensor a = Tensor::zeros({2, 3});
  a[0] = 1;
  a.transpose(0, 1)[2] = Tensor::from_vector(Values{7, 8});
  EXPECT_TRUE(near(a, Values{1, 1, 7, 0, 0, 8}));
  const Tensor tail = (a + 1)[1];
  const Tensor reuser = Tensor::full({2, 3}, -1.0);
  EXPECT_TRUE(near(tail, Values{1, 1, 9}));
  EXPECT_TRUE(throws<ValueError>("broadcast view", [&] { a[0].broadcast_to({2, 3}).zero_(); }));
}

TEST_P(LocalTensor, ReshapeKeepsRowOrderForAnyStrides) {
  std::mt19937 random(1);
  const Shape targets[] = {{72}, {2, 36}, {6, 1, 12}, {4, 3, 6}, {3, 2, 2, 6}, {9, -1}, {1, 72, 1}};
  for (int trial = 0; trial < 40; ++trial) {
    Shape order{0, 1, 2, 3};
    std::shuffle(order.begin(), order.end(), random);
    const Slice half = trial % 2 == 0 ? Slice{.stop = 3} : Slice{.step = -2};
    const Tensor x = Tensor::arange(144).reshape({4, 6, 1, 6})[{Slice{}, half}].permute(order);
    for (const Shape& target : targets) EXPECT_EQ(x.reshape(target).tolist<int>(), x.tolist<int>());
  }
  const Tensor batch_last = Tensor::empty({3, 4, 5, 2}).permute({3, 0, 1, 2});
  EXPECT_EQ(batch_last.flatten(1).raw_data(), batch_last.raw_data());
  EXPECT_EQ(Tensor::empty({0, 3, 4}).flatten(1).shape(), (Shape{0, 12}));
  EXPECT_TRUE(
      throws<ValueError>("cannot make shape (5,)", [] { Tensor::empty({4}).reshape({5}); }));
}

TEST_P(LocalTensor, LargeTransposesCopyEveryElement) {
  for (const Shape& shape : {Shape{300, 17}, Shape{257, 520}, Shape{64, 784}}) {
    const auto values =
        Tensor::arange(shape[0] * shape[1]).reshape(shape).transpose(0, 1).tolist<Index>();
    for (Index i = 0; i < shape[0] * shape[1]; ++i) {
      ASSERT_EQ(values[i], i % shape[0] * shape[1] + i / shape[0]);
    }
  }
}

TEST_P(LocalTensor, OverlappingWritesReadTheOldValues) {
  for (const Index n : {6, 20000}) {
    const Tensor a = Tensor::arange(n) + 1;
    a[Slice{1}] += a[Slice{.stop = -1}];
    EXPECT_TRUE(array_equal(a, Tensor::arange(n) * 2 + 1));
    a.copy_(a[Slice{.step = -1}]);
    EXPECT_EQ(a[-1].item<Index>(), 1);
    a -= a[0];
    EXPECT_EQ(a[-1].item<Index>(), 2 - 2 * n);
  }
}

TEST_P(LocalTensor, CopiesCrossDevices) {
  const Tensor host = Tensor::arange(6, {.device = cpu}).reshape({2, 3});
  const Tensor target = Tensor::zeros({3, 4});
  target[{Slice{}, Slice{.step = 2}}] = host.transpose(0, 1);
  EXPECT_TRUE(near(target.to(cpu), Values{0, 0, 3, 0, 1, 0, 4, 0, 2, 0, 5, 0}));
  EXPECT_TRUE(target.to(device()).is(target));
  if (device().is_gpu()) {
    EXPECT_TRUE(throws<DeviceError>("same device", [&] { host + host.to(gpu); }));
  }
}

TEST_P(LocalTensor, TakeConcatAndStack) {
  const Tensor x = Tensor::arange(6).reshape({2, 3});
  EXPECT_TRUE(near(take(x, Tensor::from_vector<int>({2, -3, 2}), 1), Values{2, 0, 2, 5, 3, 5}));
  EXPECT_TRUE(near(take(x, Tensor::from_vector<int>({1})), Values{3, 4, 5}));
  EXPECT_TRUE(throws<IndexError>("index 7", [&] { take(x, Tensor::from_vector<int>({0, 7})); }));
  EXPECT_TRUE(near(concat({x, Tensor::full({2, 1}, 0.5)}, -1), Values{0, 1, 2, 0.5, 3, 4, 5, 0.5}));
  EXPECT_TRUE(near(stack({x[0], x[1]}, 1), x.transpose(0, 1)));
  EXPECT_THROW(concat({x, x[0]}), ValueError);
}

TEST_P(LocalTensor, MatmulFollowsNumPy) {
  const Tensor a = Tensor::arange(6, {.dtype = float32}).reshape({2, 3});
  EXPECT_TRUE(near(matmul(a, a.transpose(0, 1)), Values{5, 14, 14, 50}));
  EXPECT_TRUE(near(matmul(a, a[0]), Values{5, 14}));
  EXPECT_EQ(matmul(a[1], a[1]).shape(), Shape{});
  EXPECT_TRUE(
      near(matmul(a, stack({a, a * 2}).transpose(1, 2)), Values{5, 14, 14, 50, 10, 28, 28, 100}));
  EXPECT_TRUE(near(matmul(Tensor::empty({2, 0}), Tensor::empty({0, 1})), Values{0, 0}));
  EXPECT_TRUE(throws<ValueError>("inner sizes differ: (2, 3) and (2, 3)", [&] { matmul(a, a); }));
}

TEST(LocalPrinting, AlignsAndAbbreviates) {
  EXPECT_EQ(
      to_string(Tensor::from_vector<float>({1, 2.5, -30, 4}, Shape{2, 2})),
      "Tensor([[  1.,  2.5],\n        [-30.,   4.]], shape=(2, 2), dtype=float32, device=cpu)");
  EXPECT_EQ(
      to_string(Tensor::arange(2000)),
      "Tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,), dtype=int64, device=cpu)");
  EXPECT_EQ(to_string(Tensor::full({}, true)), "Tensor(true, shape=(), dtype=bool, device=cpu)");
}

TEST(LocalMemory, WrappedMemoryIsSharedAndNeverDonated) {
  Values values{1, 2, 3};
  EXPECT_TRUE(near(Tensor::from_memory(values.data(), {3}, float64) * 2, Values{2, 4, 6}));
  Tensor::from_memory(values.data(), {2}, float64, cpu, {2}) += 10;
  EXPECT_EQ(values, (Values{11, 2, 13}));
}

}  // namespace
}  // namespace hearth::test
