// The op case table as C: values and gradients against the reference executor, and refusals.
//
// By default a row runs in its usual type as loops, and in its widest type unrolled. With
// COTANGENT_TEST_EVERY_TYPE set it runs in every type both ways, and the large rows run too.

#include <gmock/gmock.h>

#include <set>

#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/tests/codegen/toolchain.h"
#include "cotangent/tests/onnx/row_model.h"

namespace cotangent {
namespace {

constexpr int kParts = 8;

// These cannot be written, nor can a row with an output whose size depends on data.
const std::set<std::string> kOpsWithoutC = {"eig", "non_max_suppression"};

bool IsThorough() { return std::getenv("COTANGENT_TEST_EVERY_TYPE") != nullptr; }

bool HasStrings(const RowModel& model) {
  return std::ranges::any_of(model.graph.Variables(),
                             [](const SDVariable& x) { return x.dtype() == DataType::kString; });
}

class CCaseTableTest : public testing::TestWithParam<int> {
 protected:
  static std::vector<const OpCase*> Rows() {
    std::vector<const OpCase*> rows;
    for (size_t i = GetParam(); i < AllOpCases().size(); i += kParts)
      rows.push_back(&AllOpCases()[i]);
    return rows;
  }

  void Add(const OpCase& row, DataType dtype, bool unroll) {
    RowModel model = ModelOf(row, dtype, RowForm::kConstantSettings);
    if (HasStrings(model)) return;
    try {
      calls.push_back(
          {ToC(model.graph, Text("row", calls.size()), {.unroll = unroll}), model.feeds});
      models.push_back(std::move(model));
    } catch (const Error& error) {
      const auto is_open = [](const SDVariable& y) { return !AllConstant(y.shape()); };
      const bool is_expected =
          kOpsWithoutC.contains(row.op) || std::ranges::any_of(model.graph.Outputs(), is_open);
      EXPECT_TRUE(error.code() == ErrorCode::kUnsupported && is_expected)
          << model.name << ": " << error.what();
    }
  }

  std::vector<CCall> calls;
  std::vector<RowModel> models;
};

TEST_P(CCaseTableTest, GivesTheValuesAndGradients) {
  for (const OpCase* row : Rows()) {
    if (row->refusal || (row->outputs.empty() && !IsThorough())) continue;
    for (const DataType dtype : row->types) {
      if (IsThorough() || dtype == UsualTypeOf(*row)) Add(*row, dtype, /*unroll=*/false);
      if (IsThorough() || dtype == row->types.back()) Add(*row, dtype, /*unroll=*/true);
    }
  }
  const std::vector<CResult> results = RunC(calls, TestToolchain("-O0"));
  ASSERT_GT(results.size(), 100);
  for (size_t k = 0; k < results.size(); ++k) {
    SCOPED_TRACE(models[k].name);
    EXPECT_EQ(results[k].failure.value_or(""), "");
    if (results[k].failure) continue;
    EXPECT_THAT(DifferencesFromReference(models[k].graph, models[k].feeds,
                                         models[k].graph.Outputs(), results[k].outputs),
                testing::IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Parts, CCaseTableTest, testing::Range(0, kParts));

// What a run would refuse must fail in C too, unless the export refuses it already.
TEST(CRefusalsTest, BadDataGivesAStatus) {
  std::vector<CCall> calls;
  std::vector<std::string> names;
  for (const OpCase& row : AllOpCases()) {
    for (const bool unroll : {false, true}) {
      if (!row.refusal) continue;
      Graph graph;
      Feeds feeds;
      std::vector<SDVariable> inputs;
      for (const Sample& sample : row.inputs) {
        const NDArray& feed = feeds[Text('x', inputs.size())] =
            sample.Make(DataType::kFloat32, inputs.size());
        inputs.push_back(
            graph.Placeholder(Text('x', inputs.size()), feed.dtype(), ToDims(feed.shape())));
      }
      try {
        calls.push_back({ToC(graph, Text("row", calls.size()),
                             {.outputs = row.build(inputs), .unroll = unroll}),
                         feeds});
        names.push_back(row.op + ": " + row.name);
      } catch (const Error&) {
        continue;
      }
    }
  }
  const std::vector<CResult> results = RunC(calls, TestToolchain("-O0"));
  EXPECT_GT(results.size(), 40);
  for (size_t k = 0; k < results.size(); ++k) EXPECT_TRUE(results[k].failure) << names[k];
}

}  // namespace
}  // namespace cotangent
