#include "cotangent/validation/op_case.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/validation/derivatives.h"
#include "cotangent/validation/golden/golden_cases.h"
#include "cotangent/validation/op_validation.h"

namespace cotangent {
namespace {

enum class FeedLayout : uint8_t { kC, kF, kStrided };

// One way to run a row.
struct Variant {
  DataType dtype;
  bool symbolic;  // Whether the first axis of each input is.
  FeedLayout layout;
  // They run in float64 whatever the type, so more than one of each kind of shape would be waste.
  bool finite_differences;
};

std::ostream& operator<<(std::ostream& out, const Variant& variant) {
  constexpr std::array kLayouts = {"c order", "f order", "strided"};
  return out << variant.dtype << ", " << (variant.symbolic ? "symbolic" : "fixed") << " sizes, "
             << kLayouts[static_cast<size_t>(variant.layout)];
}

std::vector<Variant> VariantsOf(const OpCase& row) {
  std::vector<Variant> variants;
  for (const DataType dtype : row.types) {
    const bool widest = dtype == DataType::kFloat64;
    variants.push_back({dtype, false, widest ? FeedLayout::kC : FeedLayout::kF, widest});
    if (dtype == DataType::kFloat32 || dtype == DataType::kInt32 || row.types.size() == 1) {
      variants.push_back({dtype, true, FeedLayout::kStrided, true});
    }
  }
  return variants;
}

NDArray InLayout(const NDArray& array, FeedLayout layout) {
  if (layout != FeedLayout::kStrided) {
    return array.Dup(layout == FeedLayout::kF ? Order::kF : Order::kC);
  }
  // Every other element of a longer array, backwards.
  Shape padded = array.shape();
  padded.push_back(2);
  NDArray view = NDArray::Zeros(padded, array.dtype()).At(1, -1);
  if (view.rank() > 0) view = view.Slice(0, {.step = -1});
  view.Assign(array);
  return view;
}

Variables FloatsOf(Variables variables) {
  std::erase_if(variables, [](const SDVariable& x) { return !IsFloat(x.dtype()); });
  return variables;
}

// A row's graph and feeds.
struct Instance {
  Instance(const OpCase& row, const Variant& variant) {
    for (const Sample& sample : row.inputs) {
      const NDArray array = sample.Make(variant.dtype, /*seed=*/inputs.size());
      Dims shape = ToDims(array.shape());
      if (variant.symbolic && !shape.empty() && !sample.is_setting()) shape[0] = -1;
      inputs.push_back(graph.Placeholder(Text('x', inputs.size()), array.dtype(), shape));
      feeds[inputs.back().name()] = InLayout(array, variant.layout);
    }
    outputs = row.build(inputs);
    graph.SetOutputs(outputs);
    Verify(graph.ir());
  }

  bool HasGradients() const { return !FloatsOf(inputs).empty() && !FloatsOf(outputs).empty(); }

  Graph graph;
  Feeds feeds;
  Variables inputs;
  Variables outputs;
};

// A few roundings of the type, and no finer than the 7 digits that rows give.
Tolerance ToleranceFor(const NDArray& expected) {
  const DataType dtype = expected.dtype();
  const double share = dtype == DataType::kBFloat16  ? 0x1p-6
                       : dtype == DataType::kFloat16 ? 0x1p-9
                                                     : 0x1p-20;
  return {share,
          dtype == DataType::kFloat64 || !IsFloat(dtype) ? 1e-14 : share * Magnitude(expected)};
}

std::optional<std::string> Validate(const OpCase& row, const Variant& variant) {
  const Instance instance(row, variant);
  if (!row.outputs.empty() && row.outputs.size() != instance.outputs.size()) {
    return Text("there are ", instance.outputs.size(), " outputs, not ", row.outputs.size(), ".");
  }
  TestCase test(instance.graph);
  test.Feed(instance.feeds).UpToOrder(row.order);
  for (size_t i = 0; i < row.outputs.size(); ++i) {
    const NDArray expected = row.outputs[i].Make(variant.dtype, /*seed=*/0);
    test.Expect(instance.outputs[i], expected, ToleranceFor(expected));
  }
  if (instance.HasGradients()) test.WithRespectTo(FloatsOf(instance.inputs));
  if (instance.HasGradients() && !row.outputs.empty()) {
    for (const SDVariable& y : FloatsOf(instance.outputs)) test.CheckGradientsOf(y);
  }
  constexpr int64_t kSampleOfLargeRow = 4;
  if (row.outputs.empty()) test.MaxElementsPerVariable(kSampleOfLargeRow);
  if (!variant.finite_differences) test.Skip(TestCase::Stage::kFiniteDifferences);
  const ValidationReport report = OpValidation::Validate(test);
  return report.ok() ? std::nullopt : std::optional(Text(report));
}

std::optional<std::string> CheckRefusal(const OpCase& row, const Variant& variant) {
  for (const Device device : {Device::kReference, Device::kCpu}) {
    try {
      const Instance instance(row, variant);
      Session(instance.graph, {.device = device}).Run(instance.feeds);
      return Text("it ran on the ", device == Device::kCpu ? "tuned" : "reference", " executor.");
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (error.code() != row.refusal->code || message.find(row.refusal->text) == message.npos) {
        return Text("it was refused with another code or message: ", message);
      }
    }
  }
  return std::nullopt;
}

auto& Families() {
  static std::vector<void (*)(CaseTable&)> families;
  return families;
}

void CollectOps(const Ir& ir, const Region& region, std::set<std::string>& ops) {
  for (const NodeId id : region.nodes) {
    ops.insert(ir.node(id).op->name);
    for (const RegionId inner : ir.node(id).regions) CollectOps(ir, ir.region(inner), ops);
  }
}

}  // namespace

Variables Builder::operator()(In inputs) const {
  return std::visit([&](auto* function) { return Variables{function(inputs)}; }, function_);
}

void CaseTable::Add(const char* op, const char* name, std::initializer_list<Sample> inputs,
                    Builder build, std::initializer_list<Sample> outputs, TypeSet types,
                    TypeSet more_types) {
  std::vector<DataType>& all = rows_.emplace_back(OpCase{op, name, inputs, build, outputs}).types;
  for (const TypeSet set : {types, more_types}) all.insert(all.end(), set.begin(), set.end());
}

void CaseTable::AddForward(const char* op, const char* name, std::initializer_list<Sample> inputs,
                           Builder build, std::initializer_list<Sample> outputs, TypeSet types) {
  Add(op, name, inputs, build, outputs, types);
  rows_.back().order = 0;
}

void CaseTable::AddGolden(const char* op, const char* name, Builder build, TypeSet types,
                          TypeSet more_types) {
  Add(op, name, {}, build, {}, types, more_types);
  const GoldenCase& golden = FindGoldenCase(op, name);
  rows_.back().inputs = golden.inputs;
  rows_.back().outputs = golden.outputs;
}

void CaseTable::AddGoldenForward(const char* op, const char* name, Builder build, TypeSet types) {
  AddGolden(op, name, build, types);
  rows_.back().order = 0;
}

void CaseTable::AddLarge(const char* op, const char* name, std::initializer_list<Sample> inputs,
                         Builder build) {
  Add(op, name, inputs, build, {}, kWideFloats);
}

void CaseTable::Refuse(const char* op, const char* name, std::initializer_list<Sample> inputs,
                       Builder build, ErrorCode code, const char* text) {
  Add(op, name, inputs, build, {}, std::array{DataType::kFloat32});
  rows_.back().refusal = {code, text};
}

CaseFamily::CaseFamily(void (*add)(CaseTable&)) { Families().push_back(add); }

const std::vector<OpCase>& AllOpCases() {
  static const auto* const kRows = [] {
    CaseTable table;
    for (const auto add : Families()) add(table);
    auto* rows = new std::vector<OpCase>(table.rows());
    std::ranges::stable_sort(*rows, {},
                             [](const OpCase& row) { return std::tie(row.op, row.name); });
    return rows;
  }();
  return *kRows;
}

std::vector<std::string> RunCase(const OpCase& row) {
  std::vector<std::string> failures;
  for (const Variant& variant : VariantsOf(row)) {
    std::optional<std::string> failure;
    try {
      failure = row.refusal ? CheckRefusal(row, variant) : Validate(row, variant);
    } catch (const Error& error) {
      failure = error.what();
    }
    if (failure) failures.push_back(Text(variant, ": ", *failure));
  }
  if (failures.empty() && !row.refusal && !OpsUsedBy(row).contains(row.op)) {
    failures.push_back(Text("the row's graph has no ", row.op, " node."));
  }
  return failures;
}

std::set<std::string> OpsUsedBy(const OpCase& row) {
  std::set<std::string> ops;
  if (row.refusal) return ops;
  const Instance instance(row, VariantsOf(row).back());
  Variables outputs = FloatsOf(instance.outputs);
  for (int order = 0; order < row.order && instance.HasGradients(); ++order) {
    outputs = Vjp(outputs, outputs, FloatsOf(instance.inputs));
  }
  const Ir& ir = instance.graph.ir();
  CollectOps(ir, ir.region(kRootRegion), ops);
  return ops;
}

}  // namespace cotangent
