// For tests of kernels that add up products. On whole numbers their results are exact in any order,
// so they have to equal the reference executor's.

#ifndef COTANGENT_TESTS_CPU_EXACT_SUMS_H_
#define COTANGENT_TESTS_CPU_EXACT_SUMS_H_

#include <gtest/gtest.h>

#include <string>
#include <tuple>
#include <vector>

#include "cotangent/cotangent.h"
#include "tests/cpu/each_instruction_set.h"

namespace cotangent {

inline NDArray WholeNumbers(const Shape& shape, DataType dtype) {
  return NDArray::RandomUniform(shape, ElementCount(shape) + shape.front(), {-8, 9},
                                DataType::kInt32)
      .Cast(dtype);
}

inline void ExpectExact(const Graph& graph, const Feeds& feeds,
                        const std::vector<SDVariable>& outputs, int threads) {
  const std::vector<NDArray> actual = Session(graph, {.threads = threads}).Eval(feeds, outputs);
  const std::vector<NDArray> expected =
      Session(graph, {.device = Device::kReference}).Eval(feeds, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    ASSERT_EQ(DescribeDifference(actual[i], expected[i], {0, 0}), std::nullopt)
        << outputs[i].name() << '\n'
        << graph.Summary();
  }
}

// Runs in float32 and float64, on each instruction set that the kernels have and this processor
// too.
class ExactSumsTest : public ::testing::TestWithParam<std::tuple<int64_t, DataType>> {
 public:
  static auto Cases() {
    return ::testing::Combine(InstructionSets(),
                              ::testing::Values(DataType::kFloat32, DataType::kFloat64));
  }
  static std::string Name(const ::testing::TestParamInfo<ParamType>& test) {
    const auto [target, dtype] = test.param;
    return hwy::TargetName(target) + ("_" + std::string(NameOf(dtype)));
  }

 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(std::get<0>(GetParam())); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
  static DataType dtype() { return std::get<1>(GetParam()); }
};

}  // namespace cotangent

#endif  // COTANGENT_TESTS_CPU_EXACT_SUMS_H_
