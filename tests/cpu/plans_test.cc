// Which kernels plans use. Values do not show when an op has lost its tuned kernel.

#include <gmock/gmock.h>

#include <map>
#include <set>
#include <sstream>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "cotangent/benchmarks/workloads.h"
#include "cotangent/cotangent.h"
#include "cotangent/tests/support/kernels.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;

class PlansTest : public ::testing::Test {
 protected:
  SDVariable Weight(const Shape& shape, DataType dtype = DataType::kFloat32) {
    return graph.Variable("w" + std::to_string(++count), NDArray::Ones(shape, dtype));
  }

  std::vector<std::string> Kernels(const std::vector<SDVariable>& outputs) {
    return KernelsOf([&] { Session(graph).Eval({}, outputs); });
  }

  static std::vector<std::string> KernelsOfAStep(const std::string& name) {
    benchmarks::Workload workload = benchmarks::MakeWorkload(name, 2);
    Trainer trainer(workload.graph, workload.loss, Adam{});
    return KernelsOf([&] { trainer.Step(workload.batch); });
  }

  Graph graph;
  int count = 0;
};

TEST_F(PlansTest, ADenseLayerWithAResidualIsOneStep) {
  for (const DataType dtype : {DataType::kFloat32, DataType::kFloat64}) {
    const SDVariable x = Weight({32, 64}, dtype);
    const SDVariable y = x + Gelu(MatMul(x, Weight({64, 64}, dtype)) + Weight({64}, dtype));
    EXPECT_THAT(Kernels({y}), ElementsAre("linear+fused")) << dtype;
  }
}

TEST_F(PlansTest, AFusedStepGoesByTheUsersNames) {
  const SDVariable sum = (MatMul(Weight({32, 64}), Weight({64, 64})) + Weight({64})).Rename("sum_");
  const SDVariable y = Tanh(sum).Rename("y");
  const Profile profile = Profile::Of([&] { Session(graph).Eval({}, y); });
  ASSERT_EQ(profile.steps.size(), 1);
  EXPECT_THAT(profile.steps[0].names, ElementsAre("sum_", "y"));
  EXPECT_EQ(profile.steps[0].types, "[32, 64], [64, 64] -> float32[32, 64]");
}

TEST_F(PlansTest, AnActivationsGradientRunsInsideTheProductBeforeIt) {
  const SDVariable x = Weight({32, 64});
  const SDVariable loss = Sum(Square(MatMul(Relu(x), Weight({64, 64}))));
  EXPECT_EQ(Kernels({Gradient(loss, x)}).back(), "matmul+fused");
}

TEST_F(PlansTest, AReductionComputesItsOwnOperand) {
  EXPECT_THAT(Kernels({Sum(Square(Weight({50, 1, 8}) - Weight({20, 8})), -1)}),
              ElementsAre("fused+sum"));
}

TEST_F(PlansTest, ASoftmaxAlongAMiddleAxisIsTransposedOnlyIfItHasFewLines) {
  EXPECT_THAT(Kernels({Softmax(Weight({2, 500, 40}), 1)}), ElementsAre("softmax"));
  EXPECT_THAT(Kernels({Softmax(Weight({2, 500, 3}), 1)}), ElementsAre("copy", "softmax", "copy"));
}

TEST_F(PlansTest, ElementwiseOpsOfDifferentTypesAreOneStep) {
  const SDVariable whole = Cast(Weight({100}, DataType::kFloat16), DataType::kInt32);
  EXPECT_THAT(Kernels({Sin(Cast(BitwiseAnd(whole, 7), DataType::kFloat64))}), ElementsAre("fused"));
}

TEST_F(PlansTest, ATiedWeightIsUpdatedInPlaceAndItsGradientIsNeverTransposed) {
  const SDVariable table = Weight({500, 40});
  const SDVariable tokens = graph.Constant(NDArray::Arange(6, DataType::kInt64));
  const SDVariable logits = MatMul(Gather(table, tokens, 0), Transpose(table));
  Trainer trainer(graph, Sum(Sin(logits)), Adam{});
  int copies = 0;
  for (const Profile::Step& step : Profile::Of([&] { trainer.Step({}); }).steps) {
    if (step.op == "copy" && step.bytes >= 2 * 500 * 40 * sizeof(float)) ++copies;
  }
  EXPECT_EQ(copies, 0);
}

TEST_F(PlansTest, AProductIsNotRepeatedForItsTranspose) {
  const SDVariable y = MatMul(Transpose(Weight({30, 40})), Weight({30, 50}));
  EXPECT_THAT(Kernels({y, Transpose(y)}), ElementsAre("matmul", "copy"));
  EXPECT_THAT(Kernels({Transpose(y)}), ElementsAre("matmul"));
}

TEST_F(PlansTest, TheWorkloadsUseTheFusedKernelsInBothDirections) {
  const std::map<std::string, std::vector<std::string>> expected = {
      {"mlp", {"linear+fused", "matmul+fused", "softmax_cross_entropy_grad"}},
      {"lenet", {"convolution+fused", "convolution_weight_grad", "max_pool", "max_pool_grad"}},
      {"resnet20", {"batch_norm_training+fused", "batch_norm_training_grad"}},
      {"lstm", {"lstm", "lstm_grad"}},
      {"transformer", {"attention", "attention_grad", "layer_norm", "layer_norm_grad"}},
  };
  for (const auto& [name, kernels] : expected) {
    const std::vector<std::string> used = KernelsOfAStep(name);
    EXPECT_THAT(used, IsSupersetOf(kernels)) << name;
    EXPECT_THAT(used, Not(Contains(HasSubstr("(reference)")))) << name;
  }
}

TEST_F(PlansTest, TheLogShowsEachPassAndMarksReferenceKernels) {
  std::ostringstream log;
  Session(graph, {.compiler_log = &log}).Eval({}, Relu(SingularValues(Weight({1, 1}))));
  for (const char* part : {"after bind:", "= relu(", "after recognize:", "after expand:",
                           "after simplify:", "after cluster:", "svd (reference)("}) {
    EXPECT_THAT(log.str(), HasSubstr(part));
  }
}

// The profile of a row of the case table and of its gradients.
Profile ProfileOf(const OpCase& row, DataType dtype) {
  Graph graph;
  Feeds feeds;
  std::vector<SDVariable> inputs;
  std::vector<SDVariable> floats;
  for (const Sample& sample : row.inputs) {
    const std::string name = "x" + std::to_string(inputs.size());
    const NDArray& array = feeds[name] = sample.Make(dtype, inputs.size());
    inputs.push_back(graph.Placeholder(name, array.dtype(), ToDims(array.shape())));
    if (IsFloat(array.dtype()) && !sample.is_setting()) floats.push_back(inputs.back());
  }
  if (inputs.empty()) return {};
  std::vector<SDVariable> outputs = row.build(inputs);
  if (row.order > 0 && !floats.empty() && IsFloat(outputs[0].dtype())) {
    const std::vector<SDVariable> gradients = Vjp({outputs[0]}, {outputs[0]}, floats);
    outputs.insert(outputs.end(), gradients.begin(), gradients.end());
  }
  return Profile::Of([&] { Session(graph).Eval(feeds, outputs); });
}

// Empty arrays cost nothing wherever they run.
TEST(TheCasesOfOpsTest, OnlyTheseOpsAndTypesRunReferenceKernels) {
  std::map<std::string, std::set<std::string>> types_by_op;
  for (const OpCase& row : AllOpCases()) {
    if (row.refusal || row.outputs.empty()) continue;
    for (const DataType dtype : row.types) {
      for (const Profile::Step& step : ProfileOf(row, dtype).steps) {
        std::string_view op = step.op;
        const bool is_empty = step.types.find("[0") != std::string::npos ||
                              step.types.find(" 0") != std::string::npos;
        if (!absl::ConsumeSuffix(&op, " (reference)") || is_empty) continue;
        types_by_op[std::string(op)].emplace(NameOf(dtype));
      }
    }
  }
  std::vector<std::string> listed;
  listed.reserve(types_by_op.size());
  for (const auto& [op, types] : types_by_op)
    listed.push_back(op + ": " + absl::StrJoin(types, " "));
  // The factorisations' reference kernels call LAPACK.
  const std::string floats = ": bfloat16 float16 float32 float64";
  EXPECT_THAT(listed, ElementsAre("argsort: string", "eig" + floats, "equal: string",
                                  "non_max_suppression" + floats, "not_equal: string",
                                  "reflection_signs" + floats, "select: string", "svd" + floats,
                                  "symmetric_eig" + floats));
}

}  // namespace
}  // namespace cotangent
