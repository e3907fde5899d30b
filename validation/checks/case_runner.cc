#include "cotangent/validation/checks/case_runner.h"

#include <algorithm>
#include <functional>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/validation/checks/batch_checker.h"
#include "cotangent/validation/checks/derivatives.h"
#include "cotangent/validation/layouts.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent {
namespace {

using Failure = std::optional<std::string>;

// One way to run a row.
struct Variant {
  DataType dtype;
  bool symbolic;  // Whether the first axis of each input is.
  // They run in float64 whatever the type, so more than one of each kind of shape would be waste.
  bool checks_rules;
  Device device;
};

std::ostream& operator<<(std::ostream& out, const Variant& variant) {
  return out << variant.dtype << ", " << (variant.symbolic ? "symbolic" : "fixed") << " sizes";
}

std::vector<Variant> VariantsOf(const OpCase& row, Device device) {
  std::vector<Variant> variants;
  for (const DataType dtype : row.types) {
    variants.push_back({dtype, false, dtype == DataType::kFloat64, device});
    if (dtype == DataType::kFloat32 || dtype == DataType::kInt32 || row.types.size() == 1) {
      variants.push_back({dtype, true, true, device});
    }
  }
  return variants;
}

bool IsLarge(const OpCase& row) { return row.outputs.empty() && !row.refusal; }

std::vector<NDArray> InputsOf(const OpCase& row, DataType dtype) {
  std::vector<NDArray> arrays(row.inputs.size());
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i] = row.inputs[i].Make(dtype, /*seed=*/i);
  return arrays;
}

// A graph with a placeholder and a feed for each array.
struct Instance {
  Instance(const OpCase& row, const std::vector<NDArray>& arrays, bool symbolic) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      Dims shape = ToDims(arrays[i].shape());
      if (symbolic && !shape.empty() && !row.inputs[i].is_setting()) shape[0] = -1;
      inputs.push_back(graph.Placeholder(Text('x', i), arrays[i].dtype(), shape));
      feeds[inputs.back().name()] = arrays[i];
    }
  }

  std::vector<NDArray> Eval(const Variables& outputs, Device device) const {
    return Session(graph, {.device = device}).Eval(feeds, outputs);
  }

  Graph graph;
  Feeds feeds;
  Variables inputs;
};

// Over the rows and their types, every layout has its turn.
NDArray InSomeLayout(const NDArray& array, const OpCase& row, size_t salt) {
  if (IsLarge(row)) return array.Dup(salt % 2 == 0 ? Order::kC : Order::kF);
  const std::vector<LaidOutArray> layouts = AllLayouts(array);
  return layouts[(std::hash<std::string>()(row.op + row.name) + salt) % layouts.size()].array;
}

// A few roundings of the type, and no finer than the 7 digits that rows give.
Tolerance ToleranceFor(const NDArray& expected) {
  const DataType dtype = expected.dtype();
  const double share = dtype == DataType::kBFloat16  ? 0x1p-6
                       : dtype == DataType::kFloat16 ? 0x1p-9
                                                     : 0x1p-20;
  return {share, dtype == DataType::kFloat64 ? 1e-14 : share * Magnitude(expected)};
}

Failure Validate(const OpCase& row, const Variant& variant, OpCoverage& coverage) {
  std::vector<NDArray> arrays = InputsOf(row, variant.dtype);
  size_t salt = static_cast<size_t>(variant.dtype) + variant.symbolic;
  for (NDArray& array : arrays) array = InSomeLayout(array, row, salt += 7);
  Instance instance(row, arrays, variant.symbolic);
  const Variables outputs = row.build(instance.inputs);
  instance.graph.SetOutputs(outputs);
  if (!IsLarge(row) && row.outputs.size() != outputs.size()) {
    return Text("there are ", outputs.size(), " outputs, not ", row.outputs.size(), ".");
  }

  TestCase test(instance.graph);
  const bool has_gradients = !FloatsAmong(instance.inputs).empty() && !FloatsAmong(outputs).empty();
  test.Feed(instance.feeds).UpToOrder(has_gradients ? row.order : 0).On(variant.device);
  for (size_t i = 0; i < row.outputs.size(); ++i) {
    const NDArray expected = row.outputs[i].Make(variant.dtype, /*seed=*/0);
    test.Expect(outputs[i], expected, ToleranceFor(expected));
  }
  if (has_gradients) {
    test.WithRespectTo(FloatsAmong(instance.inputs));
    for (const SDVariable& y : IsLarge(row) ? Variables() : FloatsAmong(outputs))
      test.CheckGradientsOf(y);
  }
  constexpr int64_t kSampleOfLargeRow = 4;
  if (IsLarge(row)) test.MaxElementsPerVariable(kSampleOfLargeRow);
  if (!variant.checks_rules)
    test.Skip(TestCase::Stage::kFiniteDifferences).Skip(TestCase::Stage::kForwardMode);

  ValidationReport report = OpValidation::Validate(test);
  // A row may be there to show that empty arrays or zero weights give zeros. Its gradients are held
  // to the other executor's, but its op needs another row to count as covered.
  const auto is_vacuous = [](const Finding& x) { return x.kind == Finding::Kind::kNothingChecked; };
  if (std::erase_if(report.findings, is_vacuous) > 0) report.ops_with_gradients_checked.clear();
  coverage.Add(report);
  const bool whole =
      std::ranges::count(report.findings, Finding::Kind::kNoForwardMode, &Finding::kind) == 0;
  return report.ok() && whole ? Failure() : Text(report);
}

Failure CheckRefusal(const OpCase& row, const Variant& variant) {
  for (const Device device : {Device::kReference, variant.device}) {
    try {
      const Instance instance(row, InputsOf(row, variant.dtype), variant.symbolic);
      instance.Eval(row.build(instance.inputs), device);
      return Text("it ran on the ", device, " executor.");
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (error.code() != row.refusal->code || message.find(row.refusal->text) == message.npos) {
        return Text("it was refused with another code or message: ", message);
      }
    }
  }
  return std::nullopt;
}

// The row's outputs, and then gradients of them up to that order.
Variables WithGradients(const OpCase& row, const Variables& inputs, int order) {
  Variables all = row.build(inputs);
  Variables last = FloatsAmong(all);
  for (int i = 0; i < order && !last.empty() && !FloatsAmong(inputs).empty(); ++i) {
    last = Vjp(last, last, FloatsAmong(inputs));
    all = Joined(all, last);
  }
  return all;
}

// All inputs but the settings, and then each of those alone.
std::vector<std::vector<size_t>> WaysToBatch(const OpCase& row) {
  std::vector<std::vector<size_t>> ways(1);
  for (size_t i = 0; i < row.inputs.size(); ++i) {
    if (row.inputs[i].is_setting()) continue;
    ways.front().push_back(i);
    ways.push_back({i});
  }
  if (ways.size() <= 2) ways.pop_back();
  return ways;
}

}  // namespace

std::vector<std::string> RunCase(const OpCase& row, Device device, OpCoverage& coverage) {
  std::vector<std::string> failures;
  const auto attempt = [&](const std::string& how, const std::function<Failure()>& check) {
    try {
      if (const Failure failure = check()) failures.push_back(Text(how, ": ", *failure));
    } catch (const Error& error) {
      failures.push_back(Text(how, ": ", error.what()));
    }
  };
  OpCoverage own;
  for (const Variant& variant : VariantsOf(row, device)) {
    attempt(Text(variant),
            [&] { return row.refusal ? CheckRefusal(row, variant) : Validate(row, variant, own); });
  }
  coverage.Add(own);
  if (!failures.empty() || row.refusal) return failures;

  if (own.Of(row.op).values == 0 && !OpsUsedBy(row).contains(row.op)) {
    failures.push_back(Text("the row's graph has no ", row.op, " node."));
  }
  if (IsLarge(row)) return failures;
  const bool has_doubles = std::ranges::count(row.types, DataType::kFloat64) > 0;
  const std::vector<NDArray> inputs =
      InputsOf(row, has_doubles ? DataType::kFloat64 : row.types.back());
  const auto build = [&](const Variables& in) {
    return WithGradients(row, in, std::min(row.order, 1));
  };
  for (const std::vector<size_t>& batched : WaysToBatch(row)) {
    attempt(Text("vectorised over the inputs ", Bracketed(batched)),
            [&] { return CheckVectorized(build, inputs, batched); });
  }
  return failures;
}

std::set<std::string> OpsUsedBy(const OpCase& row) {
  std::set<std::string> ops;
  if (row.refusal) return ops;
  const Instance instance(row, InputsOf(row, row.types.back()), false);
  CollectOps(WithGradients(row, instance.inputs, row.order), std::nullopt, ops);
  return ops;
}

}  // namespace cotangent
