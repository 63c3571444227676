#include "tensor/map.hpp"

#include <hearth/core/tensor_functions.hpp>
#include <thread>

#include "backend/kernel_testing.hpp"

namespace hearth::test {
namespace {

HEARTH_DEVICE_SUITE(LocalMapKernel);
HEARTH_DEVICE_SUITE(LocalStream);

/// A strided view of one axis of random values.
struct View {
  Shape strides;
  Index offset = 0;

  /// Where each element of `shape` lies, in row order.
  std::vector<Index> positions(const Shape& shape) const {
    std::vector<Index> list{offset};
    for (int axis = 0; axis < shape.size(); ++axis) {
      std::vector<Index> longer;
      for (const Index start : list) {
        for (Index i = 0; i < shape[axis]; ++i) longer.push_back(start + i * strides[axis]);
      }
      list = std::move(longer);
    }
    return list;
  }

  Tensor of(const Tensor& base, const Shape& shape) const {
    return Tensor::from_memory(base[offset].raw_data(), shape, base.dtype(), base.device(),
                               strides);
  }
};

struct Layout {
  Shape shape;
  View a, b, out;
};

const Layout layouts[] = {
    {{1}, {{1}}, {{1}}, {{1}}},
    {{4099}, {{1}}, {{1}}, {{1}}},
    {{4099}, {{1}}, {{0}, 5}, {{1}}},
    {{4099}, {{1}, 1}, {{-1}, 5000}, {{1}, 3}},
    {{37, 48}, {{64, 1}}, {{0, 1}}, {{48, 1}}},
    {{37, 48}, {{48, 1}}, {{1, 0}, 3}, {{80, 1}}},
    {{37, 48}, {{1, 37}}, {{49, 1}}, {{97, 2}}},
    {{3, 5, 2, 7, 3}, {{1, 3, 15, 30, 210}}, {{0, -9, 0, 1, 50}, 40}, {{210, 42, 21, 3, 1}}},
};

TEST_P(LocalMapKernel, WritesExactlyItsElementsInEveryLayout) {
  constexpr Index size = 5120;
  Values a = random_values(size, 1);
  Values b = random_values(size, 2);
  for (Values* values : {&a, &b}) {
    for (double& value : *values) value = std::round(value * 10);
  }
  for (const DType dtype : {int8, float16, float32, float64}) {
    const Tensor a_base = tensor_of(a, dtype);
    const Tensor b_base = tensor_of(b, dtype);
    for (const auto& [shape, a_view, b_view, out_view] : layouts) {
      Values expected(size, 7);
      const Tensor out = tensor_of(expected, dtype);
      out_view.of(out, shape) += a_view.of(a_base, shape) * b_view.of(b_base, shape);

      const auto from_a = a_view.positions(shape);
      const auto from_b = b_view.positions(shape);
      const auto to = out_view.positions(shape);
      for (std::size_t i = 0; i < to.size(); ++i) expected[to[i]] += a[from_a[i]] * b[from_b[i]];
      EXPECT_TRUE(near(out, expected)) << dtype << shape << a_view.strides << b_view.strides;
    }
  }
}

TEST_P(LocalMapKernel, EndsExactlyAtAnyLengthAndAlignment) {
  // The last is long enough to be written past the cache.
  for (const Index size : {63, 64, 65, 1000, 8193, (1 << 22) + 7}) {
    const Tensor x = Tensor::arange(size, {float64});
    for (const Index start : {1, 2}) {
      const Tensor room = Tensor::zeros({size + 3}, {float64});
      const Tensor out = room.narrow(0, start, size);
      fuse_into(
          out, [](Expr a, Expr b) { return a + b; }, x, x);
      out += x;
      Values expected(size + 3);
      for (Index i = 0; i < size; ++i) expected[start + i] = 3 * static_cast<double>(i);
      EXPECT_TRUE(room.tolist<double>() == expected) << size;
    }
  }
}

TEST_P(LocalMapKernel, CopiesBetweenLayoutsWithRaggedTiles) {
  const Tensor whole = Tensor::arange(70 * 9 * 131, {int32}).reshape({70, 9, 131});
  const Tensor x = whole.narrow(2, 1, 129);
  for (const Tensor& view :
       {x.transpose(0, 2), x.transpose(1, 2), x[Slice{69, 0, -2}].transpose(0, 2)}) {
    EXPECT_TRUE(near(view.contiguous(), view.astype(int64)));
  }
}

TEST_P(LocalMapKernel, CastsThroughEveryDtype) {
  Values values(35);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 7) * 3;
  for (const DType dtype : all_dtypes) {
    Values expected = values;
    for (double& value : expected) value = dtype == bool_ ? std::min(value, 1.0) : value;
    EXPECT_TRUE(near(tensor_of(values, float64).astype(dtype), expected)) << dtype;
  }
}

TEST_P(LocalMapKernel, GeneratesPositionsPast32Bits) {
  const View view{{Index{1} << 33, -3}, 11};
  for (const Shape& shape : {Shape{5, 8}, Shape{5, 7}}) {
    const Tensor out = Tensor::empty(shape, {.dtype = int64});
    detail::generate(out, {view.strides, view.offset}, [](Expr position) { return position; });
    EXPECT_EQ(out.tolist<Index>(), view.positions(shape));
  }
}

TEST_P(LocalMapKernel, FusingChangesNoBit) {
  const Tensor a = random_tensor({1000}, 1);
  const Tensor b = random_tensor({1000}, 2);
  const Tensor fused = fuse([](auto x, auto y) { return x + y * 0.3; }, a, b);
  EXPECT_TRUE(near(fused, a + b * 0.3));
}

TEST_P(LocalMapKernel, TakesEntriesOfAnySize) {
  const std::vector<Index> indices = {6, 0, 0, 3, 5, 1, 6, 2, 4};
  const Tensor chosen = Tensor::from_vector(indices);
  constexpr Index outer = 31;
  constexpr Index length = 7;
  for (const Index entry : {1, 2, 3, 4, 8, 20, 48}) {
    Values source(outer * length * entry);
    for (std::size_t i = 0; i < source.size(); ++i) source[i] = static_cast<double>(i % 251);
    Values expected;
    for (Index row = 0; row < outer; ++row) {
      for (const Index index : indices) {
        const auto first = source.begin() + (row * length + index) * entry;
        expected.insert(expected.end(), first, first + entry);
      }
    }
    const Tensor bytes = tensor_of(source, uint8).reshape({outer, length, entry});
    EXPECT_TRUE(near(take(bytes, chosen, 1), expected)) << entry;
  }
}

TEST_P(LocalStream, AnotherThreadCopiesOnItsOwnStreamInEventOrder) {
  constexpr Index count = 1 << 20;
  detail::Backend& backend = current_backend();
  const Tensor x = Tensor::zeros({count}, {.dtype = int32});
  for (int i = 0; i < 20; ++i) x += 1;
  const auto ready = backend.stream().record();

  std::thread([&] {
    const auto stream = backend.make_stream();
    const detail::Buffer staged(backend.staging_memory(), x.nbytes());
    int* values = staged.data<int>();
    stream->wait(*ready);
    stream->copy(values, x.raw_data(), x.nbytes());
    const auto arrived = stream->record();
    while (!arrived->done()) std::this_thread::yield();
    EXPECT_EQ(std::count(values, values + count, 20), count);
    values[count - 1] = 5;
    stream->copy(x.data<int>() + count - 1, values + count - 1, sizeof(int));
    stream->record()->synchronize();
  }).join();
  EXPECT_EQ(sum(x).item<Index>(), 20 * count - 15);
}

TEST_P(LocalStream, IsDoneWithOrdinaryMemoryOnReturn) {
  Values values = random_values(100000, 1);
  const Values expected = values;
  const Tensor x = Tensor::empty({std::ssize(values)}, {.dtype = float64});
  current_backend().stream().copy(x.raw_data(), values.data(), x.nbytes());
  std::fill(values.begin(), values.end(), 0);
  current_backend().stream().copy(values.data(), x.raw_data(), x.nbytes());
  EXPECT_TRUE(near(values, expected));
}

TEST_P(LocalStream, WorksOnAfterRunningOutOfMemory) {
  EXPECT_TRUE(throws<DeviceError>("out of memory", [] { Tensor::empty({Index{1} << 50}); }));
  EXPECT_EQ(sum(Tensor::ones({5})).item<int>(), 5);
}

}  // namespace
}  // namespace hearth::test
