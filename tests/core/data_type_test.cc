#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>

#include "cotangent/core/compare.h"
#include "cotangent/core/ndarray.h"
#include "cotangent/tests/support/errors.h"

namespace cotangent {
namespace {

using ::testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <typename T>
void ExpectDescribed(std::string_view name) {
  constexpr DataType kType = DataTypeOf<T>();
  EXPECT_EQ(NameOf(kType), name);
  EXPECT_EQ(ParseDataType(name), kType);
  EXPECT_EQ(SizeOf(kType), sizeof(T));
  EXPECT_EQ(IsFloat(kType), !std::is_integral_v<T>);
  EXPECT_EQ(IsInteger(kType), name.find("int") != name.npos);
  EXPECT_EQ(IsUnsigned(kType), name.starts_with('u'));
}

TEST(DataTypeTest, DescribesAllThirteen) {
  ExpectDescribed<bool>("bool");
  ExpectDescribed<int8_t>("int8");
  ExpectDescribed<int16_t>("int16");
  ExpectDescribed<int32_t>("int32");
  ExpectDescribed<int64_t>("int64");
  ExpectDescribed<uint8_t>("uint8");
  ExpectDescribed<uint16_t>("uint16");
  ExpectDescribed<uint32_t>("uint32");
  ExpectDescribed<uint64_t>("uint64");
  ExpectDescribed<Float16>("float16");
  ExpectDescribed<BFloat16>("bfloat16");
  ExpectDescribed<float>("float32");
  ExpectDescribed<double>("float64");
  EXPECT_REFUSED(ParseDataType("float"), kInvalidArgument, "not a data type");
}

TEST(CastTest, EveryPairOfTypesKeepsSmallValues) {
  // Longer than the chunks that a conversion works in.
  const NDArray values = NDArray::RandomUniform({3, 201}, /*seed=*/1, {0, 128}, DataType::kInt64);
  for (const DataType from : kArithmeticDataTypes) {
    for (const DataType to : kArithmeticDataTypes) {
      std::vector<int64_t> expected = values.Transpose().ToVector<int64_t>();
      if (from == DataType::kBool || to == DataType::kBool) {
        for (int64_t& value : expected) value = value != 0;
      }
      const NDArray cast = values.Cast(from).Transpose().Cast(to);
      EXPECT_EQ(cast.dtype(), to);
      EXPECT_EQ(cast.ToVector<int64_t>(), expected) << from << " to " << to;
    }
  }
}

TEST(CastTest, FloatsTruncateAndSaturate) {
  const auto x = NDArray::From<double>({6}, {-1.9, 2.9, 1e30, -kInfinity, kNan, 0x1p63});
  EXPECT_THAT(x.ToVector<int8_t>(), ElementsAre(-1, 2, 127, -128, 0, 127));
  EXPECT_THAT(x.ToVector<int64_t>(), ElementsAre(-1, 2, INT64_MAX, INT64_MIN, 0, INT64_MAX));
  EXPECT_THAT(x.ToVector<uint64_t>(), ElementsAre(0, 2, UINT64_MAX, 0, 0, uint64_t{1} << 63));
  EXPECT_EQ(x.ToVector<bool>(), std::vector<bool>(6, true));
}

TEST(CastTest, IntegersWrapAndKeepEveryBit) {
  const auto x = NDArray::From<int64_t>({3}, {-1, 256, INT64_MAX - 1});
  EXPECT_THAT(x.ToVector<uint8_t>(), ElementsAre(255, 0, 254));
  EXPECT_THAT(x.ToVector<uint64_t>(), ElementsAre(UINT64_MAX, 256, INT64_MAX - 1));
  EXPECT_EQ(x.ToVector<bool>(), std::vector<bool>(3, true));
}

TEST(HalfTest, HasTheStandardEncodings) {
  EXPECT_EQ(Float16(1).bits(), 0x3C00);
  EXPECT_EQ(Float16(-2).bits(), 0xC000);
  EXPECT_EQ(Float16(-0.0).bits(), 0x8000);
  EXPECT_EQ(Float16(0x1p-24).bits(), 0x0001);
  EXPECT_EQ(Float16(65519).bits(), 0x7BFF);
  EXPECT_EQ(Float16(65520).bits(), 0x7C00);
  EXPECT_EQ(BFloat16(1).bits(), 0x3F80);
  EXPECT_EQ(BFloat16(-1e39).bits(), 0xFF80);
  EXPECT_TRUE(std::isnan(static_cast<double>(Float16(kNan))));
  EXPECT_TRUE(std::isnan(static_cast<double>(BFloat16(kNan))));
}

TEST(HalfTest, BFloat16IsTheTopOfAFloat) {
  for (uint32_t bits = 0; bits <= 0x7F80; ++bits) {
    const auto half = std::bit_cast<BFloat16>(static_cast<uint16_t>(bits));
    ASSERT_EQ(static_cast<double>(half), std::bit_cast<float>(bits << 16));
  }
}

// The doubles next to a midpoint would round the wrong way by way of float.
template <typename Half>
void ExpectRoundsToNearestEven(int largest) {
  const auto value = [](int bits) {
    return static_cast<double>(std::bit_cast<Half>(static_cast<uint16_t>(bits)));
  };
  for (int bits = 0; bits < largest; ++bits) {
    const double middle = (value(bits) + value(bits + 1)) / 2;
    ASSERT_EQ(Half(value(bits)).bits(), bits);
    ASSERT_EQ(Half(std::nextafter(middle, 0)).bits(), bits);
    ASSERT_EQ(Half(middle).bits(), bits + bits % 2);
    ASSERT_EQ(Half(-std::nextafter(middle, kInfinity)).bits(), 0x8000 + bits + 1);
  }
}

TEST(HalfTest, EveryGapRoundsToNearestEven) {
  ExpectRoundsToNearestEven<Float16>(0x7BFF);
  ExpectRoundsToNearestEven<BFloat16>(0x7F7F);
}

}  // namespace
}  // namespace cotangent
