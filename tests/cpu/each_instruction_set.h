// A fixture that runs its tests on each instruction set that the kernels are compiled for and this
// processor has.

#ifndef COTANGENT_TESTS_CPU_EACH_INSTRUCTION_SET_H_
#define COTANGENT_TESTS_CPU_EACH_INSTRUCTION_SET_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "hwy/targets.h"

namespace cotangent {

class OnEachInstructionSet : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

// The last two arguments of `INSTANTIATE_TEST_SUITE_P`.
inline auto InstructionSets() {
  std::vector<int64_t> targets = {HWY_STATIC_TARGET};
  for (const int64_t target : {HWY_AVX2, HWY_AVX3}) {
    if (hwy::SupportedTargets() & target) targets.push_back(target);
  }
  return ::testing::ValuesIn(targets);
}

inline std::string InstructionSetName(const ::testing::TestParamInfo<int64_t>& target) {
  return hwy::TargetName(target.param);
}

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CPU_EACH_INSTRUCTION_SET_H_
