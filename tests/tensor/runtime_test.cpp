#include <cstdlib>
#include <hearth/core/elementwise.hpp>

#include "backend/caching_allocator.hpp"
#include "support/testing.hpp"

namespace hearth::test {
namespace {

TEST(LocalDevices, NamesAreSanitized) {
  EXPECT_EQ(sanitize_device("cpu"), cpu);
  EXPECT_EQ(sanitize_device("CPU"), cpu);
  EXPECT_EQ(sanitize_device(), get_device());
  for (const char* name : {"fpu", "", "gpu:", "gpu:-1", "gpu:x", "cpu:1"}) {
    EXPECT_TRUE(throws<ValueError>("unknown device", [&] { use_device(name); })) << name;
  }
  EXPECT_EQ(get_device(), cpu);
}

TEST(LocalDevices, AMissingGpuSaysWhy) {
  if (gpu_count() > 0) {
    EXPECT_TRUE(throws<DeviceError>("there is no gpu:999", [] { use_device("gpu:999"); }));
  } else {
    EXPECT_TRUE(throws<DeviceError>("no GPU can be used: ", [] { use_device("gpu"); }));
  }
  EXPECT_EQ(get_device(), cpu);
}

HEARTH_DEVICE_SUITE(LocalRuntime);

TEST_P(LocalRuntime, NoArgumentKeepsTheDevice) {
  use_device();
  EXPECT_EQ(get_device(), device());
  EXPECT_EQ(Tensor::zeros({2}).device(), device());
}

TEST_P(LocalRuntime, FreedMemoryIsReused) {
  empty_cache();
  const std::size_t before = memory_stats().allocated;
  const void* first = Tensor::empty({1 << 20}).raw_data();
  EXPECT_EQ(memory_stats().allocated, before);
  EXPECT_GE(memory_stats().cached, 4U << 20U);
  EXPECT_EQ(Tensor::empty({1 << 20}).raw_data(), first);
  empty_cache();
  EXPECT_EQ(memory_stats().cached, 0U);
}

TEST_P(LocalRuntime, AnImpossibleSizeIsRefused) {
  EXPECT_TRUE(throws<DeviceError>("out of memory", [] { Tensor::empty({Index{1} << 55}); }));
  EXPECT_TRUE(throws<ValueError>("too large", [] { Tensor::empty({Index{1} << 40, 0, 1 << 30}); }));
  EXPECT_TRUE(throws<ValueError>("negative", [] { Tensor::empty({2, -1}); }));
  EXPECT_EQ((Tensor::ones({}) + 1).item<int>(), 2);
}

TEST(LocalAllocator, IsBoundedAndEmptiesItsCacheBeforeFailing) {
  std::size_t held = 0;
  const auto acquire = [&](std::size_t bytes) -> void* {
    if (held + bytes > 8192) return nullptr;
    held += bytes;
    return std::malloc(bytes);
  };
  const auto release = [&](void* data, std::size_t bytes) {
    held -= bytes;
    std::free(data);
  };
  detail::CachingAllocator allocator({"toy", acquire, release, 4096});
  for (const std::size_t bytes : {1024, 2048, 3072})
    allocator.deallocate(allocator.allocate(bytes), bytes);
  EXPECT_EQ(held, 3072U);
  const detail::Buffer whole(allocator, 8192);
  EXPECT_EQ(allocator.stats().cached, 0U);
  EXPECT_TRUE(throws<DeviceError>("out of memory on toy", [&] { allocator.allocate(1); }));
}

constexpr std::size_t mebibyte = 1 << 20;

detail::MemorySource plain_memory() {
  return {"toy", [](std::size_t bytes) { return std::malloc(bytes); },
          [](void* data, std::size_t /*bytes*/) { std::free(data); }, 1024 * mebibyte};
}

TEST(LocalAllocator, FitsLargeBlocksCloselyAndReusesThemLoosely) {
  detail::CachingAllocator allocator(plain_memory());
  for (const std::size_t bytes : {49 * mebibyte, 46 * mebibyte, 49 * mebibyte}) {
    const detail::Buffer block(allocator, bytes);
    EXPECT_EQ(allocator.stats().allocated, 49 * mebibyte);
    EXPECT_EQ(allocator.stats().cached, 0U);
  }
  const detail::Buffer smaller(allocator, 40 * mebibyte);
  EXPECT_EQ(allocator.stats().allocated, 40 * mebibyte);
  EXPECT_EQ(allocator.stats().cached, 49 * mebibyte);
}

TEST(LocalAllocator, APoolSplitsAndMergesItsBlocksAndKeepsThemToItself) {
  detail::CachingAllocator allocator(plain_memory());
  detail::Buffer survivor;
  {
    detail::CachingAllocator::Pool pool(allocator);
    pool.set_in_use(true);
    auto* start = detail::Buffer(allocator, 6 * mebibyte).data<char>();
    detail::Buffer thirds[3];
    for (int i = 0; i < 3; ++i) {
      thirds[i] = detail::Buffer(allocator, 2 * mebibyte);
      EXPECT_EQ(thirds[i].data<char>() - start, 2 * i * mebibyte);
    }
    for (const int i : {0, 2, 1}) thirds[i] = {};
    EXPECT_EQ(detail::Buffer(allocator, 6 * mebibyte).data<char>(), start);
    survivor = detail::Buffer(allocator, 5 * mebibyte);
    EXPECT_EQ(allocator.stats().peak, 6 * mebibyte);
    pool.set_in_use(false);
    EXPECT_TRUE(pool.holds(survivor.data()));
    EXPECT_FALSE(pool.holds(detail::Buffer(allocator, mebibyte).data()));
  }
  EXPECT_EQ(allocator.stats().allocated, 6 * mebibyte);
  survivor = {};
  EXPECT_EQ(allocator.stats().allocated, 0U);
}

}  // namespace
}  // namespace hearth::test
