#include "cotangent/validation/op_validation.h"

#include <algorithm>
#include <numeric>

#include "cotangent/compiler/rewrite.h"
#include "cotangent/core/message.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/devices/create_backend.h"
#include "cotangent/executors/diagnostics/trace.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/rules/custom_registry.h"
#include "cotangent/validation/checks/batch_checker.h"
#include "cotangent/validation/checks/culprit.h"
#include "cotangent/validation/checks/derivatives.h"
#include "cotangent/validation/checks/gradient_checker.h"
#include "cotangent/validation/checks/reproducer.h"
#include "cotangent/validation/checks/value_checker.h"

namespace cotangent {
namespace {

using enum TestCase::Stage;

Names DistinctNames(const Variables& variables) {
  Names names;
  for (const SDVariable& x : variables) {
    if (std::ranges::find(names, x.name()) == names.end()) names.push_back(x.name());
  }
  return names;
}

Variables InputsBehind(const Ir& ir, const Variables& losses) {
  const std::vector<ValueId> ids = IdsOf(losses);
  Variables inputs = FloatsAmong(ir.Handles(OuterValues(ir, NodesBehind(ir, ids), ids)));
  std::erase_if(inputs, [](const SDVariable& x) { return x.kind() == VariableKind::kConstant; });
  return inputs;
}

TestRequest Resolve(const TestPlan& plan) {
  const Graph graph(plan.ir);
  TestRequest request = {plan.method, plan.feeds};
  Variables losses = plan.losses;
  Variables results = losses;
  for (const auto& [variable, expectation] : plan.expectations) {
    results.push_back(variable);
    request.expectations.emplace_back(expectation).variable = variable.name();
  }
  if (results.empty()) {
    results = graph.Losses().empty() ? graph.Outputs() : graph.Losses();
    losses = FloatsAmong(results);
  }
  if (results.empty()) Fail(ErrorCode::kInvalidArgument, "the graph computes nothing to check.");

  Variables inputs = plan.inputs ? *plan.inputs : InputsBehind(graph.ir(), losses);
  for (const SDVariable& x : plan.excepted) {
    std::erase_if(inputs, [&](const SDVariable& input) { return input.Is(x); });
  }
  if (inputs.empty() && !plan.losses.empty()) {
    Fail(ErrorCode::kInvalidArgument, "there is no gradient of ", Quoted(losses.front().name()),
         " to check. Compute it from float variables or placeholders.");
  }
  request.results = DistinctNames(results);
  request.losses = DistinctNames(losses);
  request.inputs = DistinctNames(inputs);
  if (losses.empty() || inputs.empty()) request.order = 0;
  for (const auto& [input, mask] : plan.masks) request.masks.insert_or_assign(input.name(), mask);
  return request;
}

// Why a test would pass whatever the graph's gradient rules or values were.
std::optional<std::string> WhyVacuous(const TestPlan& plan, const TestRequest& request) {
  const bool wants_gradients =
      plan.method.order > 0 && (plan.asks_for_gradients || !request.losses.empty());
  if (wants_gradients && request.losses.empty())
    return "is not a loss, so there is no gradient to check. Call CheckGradientsOf.";
  if (wants_gradients && request.inputs.empty())
    return "is computed from no float variable or placeholder, so it has no gradient to check.";
  const bool checks_gradients =
      request.order > 0 && (request.Runs(kFiniteDifferences) || request.Runs(kForwardMode));
  if (checks_gradients || request.Runs(kTunedExecutor) || request.Runs(kRoundTrip) ||
      !request.expectations.empty()) {
    return std::nullopt;
  }
  return "goes through no check, since every stage is skipped.";
}

// A computed value cannot be moved, but a variable of zeros that is added to it can. Returns a
// graph with such variables, and puts them in the request. `stands_for` maps their names back.
Graph WithNudges(const Graph& original, TestRequest& request,
                 std::map<std::string, std::string>& stands_for) {
  Graph graph(original.ir().shared_from_this());
  for (std::string& input : request.inputs) {
    if (graph.Get(input).kind() != VariableKind::kComputed) continue;
    const NDArray value =
        Session(graph, request.On(Device::kReference)).Eval(request.feeds, graph.Get(input));
    const NDArray zeros = NDArray::Zeros(value.shape(), value.dtype());
    SDVariable nudge;
    graph =
        ReplaceSubgraphs(graph, {.where = [&](const SDVariable& y) { return y.name() == input; }},
                         [&](Graph& copy, const Subgraph& found) {
                           nudge = copy.Variable(copy.ir().names().Fresh(input + "/nudge"), zeros);
                           return found.output + BroadcastTo(nudge, found.output.shape());
                         });
    if (request.masks.contains(input)) request.masks.emplace(nudge.name(), request.masks.at(input));
    stands_for[nudge.name()] = input;
    input = nudge.name();
  }
  return graph;
}

ValidationReport RunChecks(const Graph& graph, const TestRequest& request) {
  ValidationReport report;
  if (request.Runs(kTunedExecutor) || request.Runs(kRoundTrip) || !request.expectations.empty()) {
    ValueChecker values(graph, request, report);
    if (request.Runs(kTunedExecutor)) values.CheckTunedExecutor();
    if (request.Runs(kRoundTrip)) values.CheckRoundTrip();
    for (const Expectation& expectation : request.expectations) values.CheckExpected(expectation);
  }
  CheckGradients(graph, request, report);
  return report;
}

// The one stage that gives a finding of this kind, if a single node can be to blame for it.
std::optional<TestCase::Stage> StageBehind(Finding::Kind kind) {
  if (kind == Finding::Kind::kWrongGradient || kind == Finding::Kind::kOutsideDomain)
    return kFiniteDifferences;
  if (kind == Finding::Kind::kModesDiffer) return kForwardMode;
  return kind == Finding::Kind::kExecutorsDiffer ? std::optional(kTunedExecutor) : std::nullopt;
}

// Checks the nodes behind a fault one by one, for the first that has a fault of that kind alone.
std::optional<Culprit> FindCulpritOf(const Finding& fault, const Graph& graph,
                                     const TestRequest& request) {
  const std::optional<TestCase::Stage> stage = StageBehind(fault.kind);
  if (!stage || (fault.order == 0 && stage == kFiniteDifferences)) return std::nullopt;
  TestMethod method = request;
  method.order = fault.order;
  method.skipped = {kFiniteDifferences, kRoundTrip, kTunedExecutor, kForwardMode};
  method.skipped.erase(*stage);
  const auto fails = [&](const Graph& alone, const TestRequest& test) {
    return std::ranges::count(RunChecks(alone, test).findings, fault.kind, &Finding::kind) > 0;
  };
  return FindCulprit(graph, request, fault, method, fails);
}

void Explain(const Graph& graph, const TestRequest& request, ValidationReport& report) {
  const auto fault = std::ranges::find_if(report.findings, &Finding::is_fault);
  if (fault->kind == Finding::Kind::kNothingChecked) return;
  if (const std::optional<Culprit> culprit = FindCulpritOf(*fault, graph, request)) {
    report.node = culprit->name;
    report.node_label = culprit->label;
    report.reproducer = SourceOfTest(culprit->graph, culprit->request);
    return;
  }
  const Ir& ir = graph.ir();
  ValueId blamed = ir.Find(fault->variable);
  if (fault->kind == Finding::Kind::kOutsideDomain && fault->order == 0) {
    const Function function = {ir.shared_from_this(), {}, {blamed}};
    blamed = Trace(request.On(Device::kReference), function, CreateBackend)
                 .FirstNonFinite(request.feeds)
                 .value_or(blamed);
  }
  if (const NodeId producer = ir.value(blamed).producer; producer != kNoNode) {
    report.node = ir.value(blamed).name;
    report.node_label = ir.Label(ir.node(producer));
  }
  report.reproducer = SourceOfTest(graph, request);
}

void CheckTakesBatches(std::string_view op, const OpExample& example, ValidationReport& report) {
  const CustomOpSpec* spec = FindCustomOp(op);
  if (!spec || !spec->takes_batches) return;
  const auto apply = [&](const Variables& inputs) {
    Graph graph(inputs[0].ir().shared_from_this());
    return ApplyOp(graph, op, inputs, example.attributes, {});
  };
  std::vector<size_t> all(example.inputs.size());
  std::iota(all.begin(), all.end(), 0);
  if (const std::optional<std::string> difference = CheckVectorized(apply, example.inputs, all)) {
    report.findings.push_back({.kind = Finding::Kind::kWrongValue,
                               .variable = spec->name,
                               .detail = "says that it takes batches, but " + *difference});
  }
}

}  // namespace

ValidationReport OpValidation::Validate(const TestCase& test) {
  const Workspace::Pause on_the_heap;
  Verify(*test.plan_->ir);
  TestRequest request = Resolve(*test.plan_);
  std::map<std::string, std::string> stands_for;
  const Graph graph = WithNudges(Graph(test.plan_->ir), request, stands_for);

  ValidationReport report = RunChecks(graph, request);
  if (const std::optional<std::string> reason = WhyVacuous(*test.plan_, request)) {
    report.findings.push_back({.kind = Finding::Kind::kNothingChecked,
                               .variable = request.results.front(),
                               .detail = *reason});
  }
  if (!report.ok()) Explain(graph, request, report);
  for (Finding& finding : report.findings) {
    if (stands_for.contains(finding.variable)) finding.variable = stands_for[finding.variable];
  }
  return report;
}

ValidationReport OpValidation::Validate(std::string_view op, const OpExample& example,
                                        const OpExampleOptions& options) {
  Graph graph;
  Feeds feeds;
  Variables inputs;
  for (const NDArray& array : example.inputs) {
    inputs.push_back(
        graph.Placeholder(Text('x', inputs.size()), array.dtype(), ToDims(array.shape())));
    feeds[inputs.back().name()] = array;
  }
  const Variables outputs = ApplyOp(graph, op, inputs, example.attributes, {});
  if (outputs.size() != example.outputs.size()) {
    const std::string detail = Text("is one of ", outputs.size(), " outputs, but ",
                                    example.outputs.size(), " are expected.");
    return {
        .findings = {
            {.kind = Finding::Kind::kWrongValue, .variable = std::string(op), .detail = detail}}};
  }

  TestCase test(graph);
  test.Feed(feeds).On(options.device);
  for (size_t i = 0; i < outputs.size(); ++i) {
    test.Expect(outputs[i], example.outputs[i], options.tolerance);
    if (IsFloat(outputs[i].dtype()) && FindOp(op).differentiable && !FloatsAmong(inputs).empty()) {
      test.CheckGradientsOf(outputs[i]).UpToOrder(options.order);
    }
  }
  ValidationReport report = Validate(test);
  if (report.ok() && !inputs.empty()) CheckTakesBatches(op, example, report);
  return report;
}

}  // namespace cotangent
