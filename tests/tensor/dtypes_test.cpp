#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <hearth/core/dtype_functions.hpp>
#include <limits>

#include "support/testing.hpp"

namespace hearth::test {
namespace {

TEST(LocalDTypes, LimitsAreThoseOfCpp) {
  using Limits = std::numeric_limits<float>;
  const FloatInfo single = finfo(complex64);
  EXPECT_EQ((Values{single.eps, single.max, single.min, single.smallest_normal}),
            (Values{Limits::epsilon(), Limits::max(), Limits::lowest(), Limits::min()}));
  EXPECT_EQ(single.bits, 32);
  EXPECT_EQ(single.dtype, float32);
  EXPECT_EQ(finfo(float64).max, std::numeric_limits<double>::max());
  EXPECT_EQ(finfo(float16).max, 65504);
  EXPECT_EQ(finfo(bfloat16).eps, 0x1p-7);
  EXPECT_EQ(iinfo(Tensor::arange(1)).min, INT64_MIN);
  EXPECT_EQ(iinfo(uint64).max, UINT64_MAX);
  EXPECT_EQ(iinfo(int8).max, 127U);
  EXPECT_TRUE(throws<TypeError>("finfo: int8", [] { finfo(int8); }));
  EXPECT_TRUE(throws<TypeError>("iinfo: bool", [] { iinfo(bool_); }));
}

TEST(LocalDTypes, CanCastIsNumPysSafeCasting) {
  // A row for each source and a column for each target, in the order of all_dtypes. NumPy has no
  // bfloat16, whose 8 bits of precision hold the 8-bit integers.
  const char* table[] = {"111111111111111", "011110000111111", "001110000001111", "000110000000101",
                         "000010000000101", "001111111111111", "000110111001111", "000010011000101",
                         "000000001000101", "000000000101111", "000000000011111", "000000000001111",
                         "000000000000101", "000000000000011", "000000000000001"};
  for (const DType from : all_dtypes) {
    std::string row;
    for (const DType to : all_dtypes) row += can_cast(from, to) ? '1' : '0';
    EXPECT_EQ(row, table[static_cast<int>(from)]) << from;
  }
}

TEST(LocalDTypes, PromotionAndKinds) {
  const Tensor bytes = Tensor::arange(2, {uint8});
  EXPECT_EQ(result_type(bytes, 1000), uint8);
  EXPECT_EQ(result_type(0.5, bytes), float32);
  EXPECT_EQ(result_type(bytes, int8, 1), int16);
  EXPECT_EQ(result_type(uint64, int8, float16, 0.5), float16);
  EXPECT_EQ(result_type(float64, std::complex<double>(0, 1)), complex128);
  EXPECT_TRUE(throws<TypeError>("uint64", [&] { result_type(bytes, uint64, int8); }));

  for (const auto& [kind, count] : {std::pair{"bool", 1},
                                    {"signed integer", 4},
                                    {"unsigned integer", 4},
                                    {"integral", 8},
                                    {"real floating", 4},
                                    {"complex floating", 2},
                                    {"numeric", 14}}) {
    int found = 0;
    for (const DType dtype : all_dtypes) found += isdtype(dtype, kind) ? 1 : 0;
    EXPECT_EQ(found, count) << kind;
  }
  EXPECT_TRUE(isdtype(int8, {float32, "signed integer"}));
  EXPECT_FALSE(isdtype(int8, {"bool", "unsigned integer"}));
  EXPECT_TRUE(throws<ValueError>("\"float\" is none of", [] { isdtype(int8, {int8, "float"}); }));
}

TEST(LocalDTypes, PromoteAsTheStandardAndPyTorchDo) {
  const DType cases[][3] = {{int8, uint8, int16},
                            {int16, uint8, int16},
                            {int8, uint16, int32},
                            {int32, uint32, int64},
                            {uint8, uint64, uint64},
                            {bool_, int8, int8},
                            {int64, float16, float16},
                            {float16, bfloat16, float32},
                            {bfloat16, float64, float64},
                            {float32, complex64, complex64},
                            {float64, complex64, complex128}};
  for (const auto& [a, b, common] : cases) {
    EXPECT_EQ(result_type(a, b), common);
    EXPECT_EQ(result_type(b, a), common);
  }
  EXPECT_THROW(result_type(uint64, int8), TypeError);
}

TEST(LocalDTypes, EveryHalfConvertsExactlyAndTiesRoundToEven) {
  for (unsigned bits = 0; bits < 0x7c00; ++bits) {
    const auto value_of = [](unsigned b) {
      const int exponent = static_cast<int>(b >> 10U);
      return std::ldexp(static_cast<float>(b % 1024 + (exponent > 0 ? 1024 : 0)),
                        std::max(exponent, 1) - 25);
    };
    const Half half(value_of(bits));
    ASSERT_EQ(half.bits, bits);
    ASSERT_EQ(static_cast<float>(half), value_of(bits));
    ASSERT_EQ(Half(-(value_of(bits) + value_of(bits + 1)) / 2).bits, 0x8000 + bits + bits % 2);
  }
  EXPECT_TRUE(std::isnan(static_cast<float>(Half(NAN))));
  EXPECT_EQ(static_cast<float>(Half(1e30F)), INFINITY);
  EXPECT_EQ(static_cast<float>(BFloat16(1.00390625F)), 1.0F);
  EXPECT_EQ(static_cast<float>(BFloat16(1.01171875F)), 1.015625F);
  EXPECT_TRUE(std::isnan(static_cast<float>(BFloat16(NAN))));
}

}  // namespace
}  // namespace hearth::test
