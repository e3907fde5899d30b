#ifndef COTANGENT_TESTS_SUPPORT_ARRAYS_H_
#define COTANGENT_TESTS_SUPPORT_ARRAYS_H_

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/core/compare.h"
#include "cotangent/executors/session.h"
#include "cotangent/validation/sample.h"

namespace cotangent {

// From nested lists, such as "[[1, 2], [3, 4]]".
inline NDArray Array(std::string_view text, DataType dtype = DataType::kFloat32) {
  return ParseArray(text).Cast(dtype);
}

inline testing::AssertionResult IsClose(const NDArray& actual, std::string_view expected,
                                        Tolerance tolerance = {1e-5, 1e-7}) {
  const auto difference = DescribeDifference(actual, ParseArray(expected), tolerance);
  return testing::AssertionResult(!difference) << difference.value_or("");
}

// A fixture whose tests run on each executor, once `COTANGENT_ON_EACH_DEVICE` instantiates it.
class DeviceTest : public testing::TestWithParam<Device> {
 protected:
  static SessionOptions options() { return {.device = GetParam()}; }
};

inline std::string NameOfDevice(const testing::TestParamInfo<Device>& info) {
  return std::string(NameOf(info.param));
}

// //tests/cuda runs the same programs again, with this variable set.
inline std::vector<Device> DevicesToTest() {
  const char* only = std::getenv("COTANGENT_TEST_DEVICE");
  return only ? std::vector{ParseDevice(only)} : std::vector{Device::kReference, Device::kCpu};
}

}  // namespace cotangent

#define COTANGENT_ON_EACH_DEVICE(fixture) \
  INSTANTIATE_TEST_SUITE_P(On, fixture, testing::ValuesIn(DevicesToTest()), NameOfDevice)

#endif  // COTANGENT_TESTS_SUPPORT_ARRAYS_H_
