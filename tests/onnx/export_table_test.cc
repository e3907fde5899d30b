// Each row of the op case table, with its gradients, through an export and an import.

#include <gmock/gmock.h>

#include <set>

#include "cotangent/cotangent.h"
#include "cotangent/tests/onnx/onnx_tools.h"
#include "cotangent/tests/onnx/row_model.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {
namespace {

// What ONNX has nothing for, as the error words it.
const std::set<std::string> kInexpressible = {
    "argsort of strings",
    "cholesky",
    "eig",
    "lu",
    "qr",
    "reflection_signs",
    "svd",
    "symmetric_eig",
    "triangular_solve",
    "convolution with settings that are not fixed",
    "convolution_input_grad with settings that are not fixed",
    "resize with sizes that are not fixed",
    "transpose with settings that are not fixed"};

std::vector<std::string> OpsWithRows() {
  std::set<std::string> ops;
  for (const OpCase& row : AllOpCases()) ops.insert(row.op);
  return {ops.begin(), ops.end()};
}

// ONNX's own, with room for sums that cancel.
Tolerance ToleranceFor(const NDArray& expected) {
  if (!IsFloat(expected.dtype())) return {0, 0};
  const double share = SizeOf(expected.dtype()) == 2 ? 0x1p-6 : 1e-5;
  return {share, share * std::max(Magnitude(expected), 0.1)};
}

class ExportTableTest : public FileFixture, public testing::WithParamInterface<std::string> {
 protected:
  void Check(const RowModel& model) const {
    const std::string refusal = Refusal([&] { SaveOnnx(model.graph, Path("row.onnx")); });
    if (!refusal.empty()) {
      const auto named = [&](const std::string& op) {
        return refusal.find(": " + op + " (") != refusal.npos;
      };
      EXPECT_TRUE(std::ranges::any_of(kInexpressible, named)) << refusal;
      return;
    }
    ASSERT_EQ(OnnxObjection(Path("row.onnx")), "");
    const Graph loaded = Load(Path("row.onnx"));
    const std::vector<NDArray> results =
        Session(loaded, {.device = Device::kReference}).Eval(model.feeds, loaded.Outputs());
    ASSERT_EQ(results.size(), model.expected.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const NDArray& expected = model.expected[i];
      ASSERT_EQ(TypeOf(results[i]), TypeOf(expected)) << "output " << i;
      if (model.draws) continue;
      EXPECT_EQ(DescribeDifference(results[i], expected, ToleranceFor(expected)).value_or(""), "")
          << "output " << i;
    }
  }
};

TEST_P(ExportTableTest, KeepsValuesAndGradients) {
  for (const OpCase& row : AllOpCases()) {
    if (row.op != GetParam()) continue;
    for (const RowModel& model : ModelsOf(row)) {
      SCOPED_TRACE(model.name);
      EXPECT_EQ(Refusal([&] { Check(model); }), "");
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, ExportTableTest, testing::ValuesIn(OpsWithRows()),
                         [](const auto& op) { return op.param; });

}  // namespace
}  // namespace cotangent
