#include "cotangent/validation/checks/value_checker.h"

#include <algorithm>
#include <iomanip>
#include <limits>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/executors/eager/array_math.h"
#include "cotangent/graph/passes/verifier.h"
#include "cotangent/ops/linalg/matrix_rules.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/validation/checks/cancellation.h"

namespace cotangent {
namespace {

using enum Finding::Kind;

// How far two executors may differ, as a share of an array's magnitude. They sum in other orders
// and round at other points.
double Leeway(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat64:
      return 1e-11;
    case DataType::kFloat32:
      return 1e-4;
    case DataType::kFloat16:
      return 1e-2;
    case DataType::kBFloat16:
      return 8e-2;
    default:
      return 0;
  }
}

// A result is only as precise as the coarsest type on the way to it.
DataType CoarsestType(const Ir& ir) {
  DataType coarsest = DataType::kBool;
  for (ValueId id = 0; id < ir.value_count(); ++id) {
    coarsest = std::ranges::max(coarsest, ir.value(id).type.dtype, {}, Leeway);
  }
  return coarsest;
}

// What rounding may leave of terms of that size, in a sum of up to `kRoundings` of them. It is 0
// unless they nearly cancel: any other gradient is large enough for its leeway to cover that.
double RoundingFloor(const NDArray& gradient, double terms, DataType dtype) {
  constexpr double kRoundings = 256;
  constexpr double kCancelled = 1.0 / 16;
  if (Magnitude(gradient) > kCancelled * terms) return 0;
  return std::min(kRoundings * EpsilonOf(dtype), Leeway(dtype)) * terms;
}

// How far `value`, which is that of `x`, lies from what a float64 copy of the graph gives.
double RoundingErrorOf(const NDArray& value, const Graph& graph, const SDVariable& x,
                       const TestRequest& request) {
  const Graph wide = graph.WithFloatType(DataType::kFloat64);
  Feeds feeds = request.feeds;
  for (auto& [name, feed] : feeds) feed = feed.Cast(wide.Get(name).dtype());
  const NDArray exact =
      Session(wide, request.On(Device::kReference)).Eval(feeds, wide.Get(x.name()));
  return exact.shape() == value.shape() ? Magnitude(exact - value.Cast(exact.dtype())) : 0;
}

}  // namespace

ValueChecker::ValueChecker(const Graph& graph, const TestRequest& request, ValidationReport& report)
    : original_(graph),
      results_(request.results),
      request_(request),
      report_(report),
      extended_(graph.Clone()),
      watched_(Extend(extended_)),
      reference_(Session(extended_, request.On(Device::kReference)).Eval(request.feeds, watched_)) {
  Verify(extended_.ir());
}

Variables ValueChecker::Extend(Graph& copy) const {
  Variables watched = Lookup(copy, results_);
  for (const Derivative& derivative : AddDerivatives(copy, request_)) {
    watched.insert(watched.end(), derivative.gradients.begin(), derivative.gradients.end());
  }
  return watched;
}

Finding ValueChecker::About(size_t i, Finding::Kind kind) const {
  if (i < results_.size()) return {kind, results_[i]};
  const size_t gradient = i - results_.size();
  const size_t inputs = request_.inputs.size();
  return {kind, request_.inputs[gradient % inputs], static_cast<int>(gradient / inputs) + 1};
}

bool ValueChecker::Compare(Finding finding, const NDArray& actual, const NDArray& expected,
                           Tolerance tolerance, std::string_view where, std::string_view against) {
  if (TypeOf(actual) != TypeOf(expected)) {
    finding.detail =
        Text("is ", TypeOf(actual), ' ', where, ", but ", TypeOf(expected), ' ', against, '.');
  } else if (const auto difference = FindDifference(actual, expected, tolerance)) {
    finding.element = difference->index;
    finding.actual = difference->actual;
    finding.expected = difference->expected;
    // In their own type, since a double holds neither a string nor a large integer.
    const std::vector<Index> at(finding.element.begin(), finding.element.end());
    finding.detail =
        Text(std::setprecision(10), "is ", actual.View(at), ' ', where, ", but ", expected.View(at),
             ' ', against, ". ", difference->count, " of ", actual.size(), " elements differ.");
  } else {
    return true;
  }
  report_.findings.push_back(std::move(finding));
  return false;
}

void ValueChecker::CheckTunedExecutor() {
  try {
    tuned_ = Session(extended_, request_.On(request_.device)).Eval(request_.feeds, watched_);
  } catch (const Error& error) {
    report_.findings.push_back({.kind = kExecutorsDiffer,
                                .variable = results_.front(),
                                .detail = Text("fails on the tuned executor: ", error.what())});
    return;
  }

  // A gradient whose terms cancel, like that of a bias before a norm, is largely rounding error. So
  // none is held to a scale far below that of the largest. In float32, the reference's own error
  // also tells how large the terms were.
  constexpr double kLeastShare = 1e-2;
  double largest_gradient = 0;
  for (size_t i = results_.size(); i < reference_.size(); ++i) {
    largest_gradient = std::max(largest_gradient, Magnitude(reference_[i]));
  }
  const DataType coarsest = CoarsestType(extended_.ir());
  const double leeway = Leeway(coarsest);
  // These two take several runs, so only a doubt asks for them.
  std::vector<double> sizes_of_terms;
  std::vector<double> effects;
  for (size_t i = 0; i < reference_.size(); ++i) {
    const bool is_gradient = i >= results_.size();
    const double least = is_gradient ? kLeastShare * largest_gradient : 0;
    const double flushed = std::numeric_limits<float>::min();  // Subnormals may become zero.
    double allowed = leeway * std::max(Magnitude(reference_[i]), least) + flushed;
    const auto in_doubt = [&] {
      return is_gradient && !AllClose((*tuned_)[i], reference_[i], {0, allowed});
    };
    if (coarsest == DataType::kFloat32 && in_doubt()) {
      const double terms = RoundingErrorOf(reference_[i], extended_, watched_[i], request_) /
                           std::numeric_limits<float>::epsilon();
      allowed = std::max(allowed, leeway * std::min(terms, largest_gradient));
    }
    // Where all gradients cancel, the largest is rounding error too, and sets no scale.
    if (in_doubt()) {
      if (sizes_of_terms.empty()) sizes_of_terms = SizesOfTerms(original_, request_);
      const double terms = sizes_of_terms[i - results_.size()];
      allowed = std::max(allowed, RoundingFloor(reference_[i], terms, coarsest));
    }
    // Float64's leeway is so narrow that an ill-conditioned graph exceeds it by rounding alone.
    if (coarsest == DataType::kFloat64 && !AllClose((*tuned_)[i], reference_[i], {0, allowed})) {
      constexpr double kMargin = 16;
      constexpr double kGreatestShare = 1e-6;
      if (effects.empty()) effects = EffectsOfRounding(extended_, watched_, reference_, request_);
      allowed = std::max(allowed,
                         std::min(kMargin * effects[i], kGreatestShare * Magnitude(reference_[i])));
    }
    Compare(About(i, kExecutorsDiffer), (*tuned_)[i], reference_[i], {0, allowed},
            "on the tuned executor", "on the reference one");
  }
}

void ValueChecker::CheckSameBits(const Arrays& reloaded) {
  for (size_t i = 0; i < reference_.size(); ++i) {
    if (Identical(reloaded[i], reference_[i])) continue;
    Finding finding = About(i, kChangedByReload);
    if (Compare(finding, reloaded[i], reference_[i], {0, 0}, "after it", "before")) {
      finding.detail = "has other bits in a zero or a NaN.";
      report_.findings.push_back(std::move(finding));
    }
  }
}

void ValueChecker::CheckRoundTrip() {
  try {
    const std::string saved = Serialize(original_);
    Graph loaded = Deserialize(saved);
    if (Serialize(loaded) != saved || loaded.Summary() != original_.Summary()) {
      report_.findings.push_back({.kind = kChangedByReload,
                                  .variable = results_.front(),
                                  .detail = "is in a graph whose names, nodes or arrays change."});
    }
    CheckSameBits(
        Session(loaded, request_.On(Device::kReference)).Eval(request_.feeds, Extend(loaded)));
    if (request_.order == 0) return;

    loaded = Deserialize(Serialize(extended_));
    Variables watched;
    for (const SDVariable& x : watched_) watched.push_back(loaded.Get(x.name()));
    CheckSameBits(Session(loaded, request_.On(Device::kReference)).Eval(request_.feeds, watched));
  } catch (const Error& error) {
    report_.findings.push_back({.kind = kChangedByReload,
                                .variable = results_.front(),
                                .detail = Text("can no longer be computed: ", error.what())});
  }
}

void ValueChecker::CheckExpected(const Expectation& expectation) {
  CollectOps({original_.Get(expectation.variable)}, std::nullopt, report_.ops_with_values_checked);
  const size_t i = std::ranges::find(results_, expectation.variable) - results_.begin();
  const auto check = [&](const NDArray& actual, std::string_view where) {
    Finding finding = About(i, kWrongValue);
    if (!expectation.judge) {
      return Compare(finding, actual, expectation.value, expectation.tolerance, where,
                     "is expected");
    }
    const std::optional<std::string> objection = expectation.judge(actual.Dup());
    if (!objection) return true;
    finding.detail = Text("is refused ", where, ": ", *objection);
    report_.findings.push_back(std::move(finding));
    return false;
  };
  if (check(reference_[i], "on the reference executor") && tuned_) {
    check((*tuned_)[i], "on the tuned executor");
  }
}

}  // namespace cotangent
