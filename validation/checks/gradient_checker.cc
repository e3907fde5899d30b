#include "cotangent/validation/checks/gradient_checker.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <limits>
#include <map>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/rules/custom_registry.h"
#include "cotangent/ops/rules/region_rules.h"
#include "cotangent/validation/checks/finite_differences.h"
#include "cotangent/validation/checks/forward_checker.h"
#include "cotangent/validation/checks/frozen_stops.h"
#include "cotangent/validation/checks/sampling.h"

namespace cotangent {
namespace {

using Arrays = std::vector<NDArray>;
using Kind = Finding::Kind;
using Verdict = Judgement::Verdict;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Of a float64 array that is dense in C order.
std::span<double> Elements(const NDArray& array) {
  return {array.data<double>(), static_cast<size_t>(array.size())};
}

bool IsFinite(double x) { return std::isfinite(x); }

// Checks one order of derivative. `inputs` are the arrays that `session` reads: it moves them in
// place, and puts them back.
class DerivativeChecker {
 public:
  DerivativeChecker(const Session& session, const TestRequest& request, const Arrays& inputs,
                    const Derivative& derivative, int order, double lower_magnitude)
      : session_(session),
        request_(request),
        inputs_(inputs),
        derivative_(derivative),
        order_(order),
        lower_magnitude_(lower_magnitude),
        origin_(Evaluate()) {}

  // The size of the function's terms.
  double magnitude() const { return origin_.magnitude; }

  void Run(ValidationReport& report) {
    if (const std::optional<Finding> finding = FindNonFinite()) {
      report.findings.push_back(*finding);
      return;
    }
    std::vector<Kink> kinks;
    for (size_t input = 0; input < inputs_.size(); ++input) {
      for (const Probe& at :
           ChooseProbes(request_, input, inputs_[input], origin_.gradients[input])) {
        ++report.gradients_checked;
        const Judgement judgement = Judge(origin_, at, Claim(origin_, at));
        if (judgement.verdict == Verdict::kKink) {
          kinks.push_back({at, judgement.slopes});
        } else {
          Record(origin_, at, judgement, "");
        }
      }
    }
    if (!kinks.empty()) LookAround(kinks);
    for (auto& [key, tally] : tallies_) {
      if (tally.count > 1) tally.worst.detail += Text(" Others like it: ", tally.count - 1, ".");
      report.findings.push_back(std::move(tally.worst));
    }
  }

 private:
  struct Point {
    Arrays outputs;
    Arrays gradients;
    std::vector<double> gradient_magnitudes;
    double magnitude;
  };

  struct Kink {
    Probe at;
    Slopes slopes;
    bool settled = false;
    double steepest_nearby = 0;
  };

  struct Tally {
    Finding worst;
    int64_t count = 0;
  };

  static double Claim(const Point& point, const Probe& at) {
    const std::span<double> gradient = Elements(point.gradients[at.input]);
    if (!at.direction) return gradient[at.position];
    return std::inner_product(gradient.begin(), gradient.end(), at.direction->data<double>(), 0.0);
  }

  Point Evaluate() const {
    Point point = {session_.Eval(request_.feeds, derivative_.outputs),
                   session_.Eval(request_.feeds, derivative_.gradients)};
    for (const NDArray& gradient : point.gradients) {
      point.gradient_magnitudes.push_back(Magnitude(gradient));
    }
    // A gradient can be all rounding error, left over from terms the size of the order below.
    point.magnitude = lower_magnitude_;
    for (size_t i = 0; i < point.outputs.size(); ++i) {
      const double* weight = derivative_.weights[i].data<double>();
      for (const double y : Elements(point.outputs[i])) {
        point.magnitude = std::hypot(point.magnitude, y * *weight++);
      }
    }
    return point;
  }

  std::optional<Finding> FindNonFinite() const {
    const auto search = [](const Arrays& arrays, const std::vector<std::string>& names,
                           int order) -> std::optional<Finding> {
      for (size_t i = 0; i < arrays.size(); ++i) {
        const std::span<double> values = Elements(arrays[i]);
        const auto bad = std::ranges::find_if_not(values, IsFinite);
        if (bad == values.end()) continue;
        return Finding{Kind::kOutsideDomain,
                       names[i],
                       order,
                       Unravel(bad - values.begin(), arrays[i].shape()),
                       *bad,
                       kNan,
                       Text("is ", NDArray::Scalar(*bad), ", so no gradient can be checked.")};
      }
      return std::nullopt;
    };
    auto in_loss = order_ == 1 ? search(origin_.outputs, request_.losses, 0) : std::nullopt;
    if (in_loss) return in_loss;
    std::optional<Finding> finding = search(origin_.gradients, request_.inputs, order_);
    if (finding) BlameTheRuleIfSmooth(*finding);
    return finding;
  }

  // Where the function has a slope, a gradient that is not finite is simply wrong.
  void BlameTheRuleIfSmooth(Finding& finding) const {
    const size_t input =
        std::ranges::find(request_.inputs, finding.variable) - request_.inputs.begin();
    const std::span<double> gradient = Elements(origin_.gradients[input]);
    const Probe at = {input, std::ranges::find_if_not(gradient, IsFinite) - gradient.begin()};
    const auto [verdict, slopes] = Judge(origin_, at, /*claimed=*/0);
    if (verdict != Verdict::kAgrees && verdict != Verdict::kDisagrees) return;
    finding.kind = Kind::kWrongGradient;
    finding.expected = slopes.central();
    finding.detail = Text("is ", NDArray::Scalar(finding.actual), ", but finite differences give ",
                          slopes.central(), '.');
  }

  // Differences are taken before the sum, so that elements which do not move add no error.
  double ChangeFrom(const Point& point) const try {
    const Arrays outputs = session_.Eval(request_.feeds, derivative_.outputs);
    double change = 0;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].shape() != point.outputs[i].shape()) return kNan;
      const double* before = point.outputs[i].data<double>();
      const double* weight = derivative_.weights[i].data<double>();
      for (const double y : Elements(outputs[i])) change += (y - *before++) * *weight++;
    }
    return change;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfRange && error.code() != ErrorCode::kNumerical) throw;
    return kNan;  // The graph's own checks mark the edge of its domain.
  }

  Judgement Judge(const Point& point, const Probe& at, double claimed) const {
    const std::span<double> values = Elements(inputs_[at.input]);
    const Scales scales = {point.magnitude, point.gradient_magnitudes[at.input], request_.epsilon};
    if (!at.direction) {
      const double x = values[at.position];
      const auto change = [&](double moved) {
        values[at.position] = moved;
        const double result = ChangeFrom(point);
        values[at.position] = x;
        return result;
      };
      return JudgeSlope(claimed, x, change, scales, request_.differences);
    }

    const std::vector<double> start(values.begin(), values.end());
    const auto change = [&](double distance) {
      std::ranges::transform(start, Elements(*at.direction), values.begin(),
                             [&](double x, double towards) { return x + distance * towards; });
      const double result = ChangeFrom(point);
      std::ranges::copy(start, values.begin());
      return result;
    };
    return JudgeSlope(claimed, 0, change, scales, request_.differences);
  }

  // Keeps the worst finding of each kind for each input, and counts the others.
  void Note(Kind kind, const Point& point, const Probe& at, const Slopes& slopes,
            const std::string& detail) {
    const Finding finding = {
        kind,
        request_.inputs[at.input],
        order_,
        at.direction ? Shape() : Unravel(at.position, inputs_[at.input].shape()),
        Claim(point, at),
        slopes.central(),
        Text(std::setprecision(8), "is ", Claim(point, at),
             at.direction ? " along a random direction" : "", detail)};
    const auto error = [](const Finding& f) { return std::abs(f.actual - f.expected); };
    Tally& tally = tallies_[{at.input, kind}];
    if (tally.count++ == 0 || error(finding) > error(tally.worst)) tally.worst = finding;
  }

  void Record(const Point& point, const Probe& at, const Judgement& judgement,
              std::string_view where) {
    const auto& [verdict, slopes] = judgement;
    if (verdict == Verdict::kDisagrees) {
      Note(Kind::kWrongGradient, point, at, slopes,
           Text(std::setprecision(8), where, ", but finite differences give ", slopes.central(),
                '.'));
    } else if (verdict == Verdict::kNotFinite) {
      Note(Kind::kOutsideDomain, point, at, slopes, ", but the least step leaves the domain.");
    } else if (verdict == Verdict::kTooNoisy) {
      Note(Kind::kInconclusive, point, at, slopes,
           Text(", but the loss is so large that rounding hides slopes up to ", slopes.noise, '.'));
    }
  }

  // Where many kinks meet, a correct gradient need not even lie between the one-sided slopes. So
  // the rules are judged where there is an answer: a little way off, in two opposite directions.
  void LookAround(std::vector<Kink>& kinks) {
    Arrays saved;
    for (const NDArray& input : inputs_) saved.push_back(input.Dup());
    for (const double direction : {1, -1}) {
      Displace(direction);
      JudgeNearby(kinks);
      for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i].Assign(saved[i]);
    }
    for (const auto& [at, slopes, settled, steepest_nearby] : kinks) {
      const double reach =
          std::max({std::abs(slopes.left), std::abs(slopes.right), steepest_nearby});
      const bool plausible = std::abs(Claim(origin_, at)) <= 2 * reach;
      const Kind kind =
          !plausible ? Kind::kWrongGradient : (settled ? Kind::kKink : Kind::kInconclusive);
      Note(kind, origin_, at, slopes,
           Text(", where the slope is ", slopes.left, " on the left and ", slopes.right,
                " on the right", settled ? "." : ", and no point nearby is smooth."));
    }
  }

  void Displace(double sign) const {
    constexpr double kDistance = 1.5e-4;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const NDArray direction = RandomDirection(request_, i, inputs_[i], /*number=*/-1);
      const double* towards = direction.data<double>();
      for (double& x : Elements(inputs_[i])) {
        if (*towards != 0) x += sign * kDistance * *towards * std::max(std::abs(x), 1.0);
        ++towards;
      }
    }
  }

  void JudgeNearby(std::vector<Kink>& kinks) {
    if (!std::isfinite(ChangeFrom(origin_))) return;
    const Point nearby = Evaluate();
    for (Kink& kink : kinks) {
      kink.steepest_nearby =
          std::max(kink.steepest_nearby, nearby.gradient_magnitudes[kink.at.input]);
      const Judgement judgement = Judge(nearby, kink.at, Claim(nearby, kink.at));
      if (judgement.verdict != Verdict::kAgrees && judgement.verdict != Verdict::kDisagrees) {
        continue;
      }
      kink.settled = true;
      Record(nearby, kink.at, judgement, " just beside a kink");
    }
  }

  const Session& session_;
  const TestRequest& request_;
  const Arrays& inputs_;
  const Derivative& derivative_;
  int order_;
  double lower_magnitude_;
  Point origin_;
  std::map<std::pair<size_t, Kind>, Tally> tallies_;
};

// A custom kernel without float64 rounds as its own type does, even in the float64 copy.
void AllowForNarrowKernels(const Variables& values, TestRequest& request) {
  std::set<std::string> ops;
  CollectOps(values, std::nullopt, ops);
  for (const std::string& op : ops) {
    const CustomOpSpec* spec = FindCustomOp(op);
    if (!spec || !spec->kernel || std::ranges::count(spec->kernel_types, DataType::kFloat64) > 0)
      continue;
    const double epsilon = spec->kernel_types.back() == DataType::kFloat32 ? 0x1p-23 : 0x1p-7;
    // One kernel rounds a few times, where the usual allowance is for a whole graph.
    request.epsilon = std::max(request.epsilon, epsilon / 8);
    request.differences.step = std::max(request.differences.step, std::cbrt(epsilon));
  }
}

// The ops of a gradient are held to finite differences, but those of its function to nothing.
void NoteCoverage(const Graph& graph, const TestRequest& request, const Derivative& derivative,
                  ValidationReport& report) {
  CollectOps(derivative.outputs, Lookup(graph, request.inputs), report.ops_with_gradients_checked);
  std::set<std::string> of_function;
  std::set<std::string> of_gradient;
  CollectOps(Lookup(graph, request.losses), std::nullopt, of_function);
  CollectOps(derivative.gradients, std::nullopt, of_gradient);
  for (const std::string& op : of_gradient) {
    if (!of_function.contains(op)) report.ops_with_values_checked.insert(op);
  }
}

}  // namespace

void CheckGradients(const Graph& graph, TestRequest request, ValidationReport& report) {
  using enum TestCase::Stage;
  if (request.order == 0 || (!request.Runs(kFiniteDifferences) && !request.Runs(kForwardMode)))
    return;
  for (auto& [name, feed] : request.feeds) {
    if (IsFloat(feed.dtype())) feed = feed.Cast(DataType::kFloat64).Dup();
  }
  Graph wide =
      WithStopsFrozen(Graph(CloneGraph(graph.ir(), {.float_type = DataType::kFloat64})), request);
  Arrays inputs;
  for (const SDVariable& x : Lookup(wide, request.inputs)) {
    const std::optional<NDArray>& held = wide.ir().value(x.id()).array;
    if (!held && !request.feeds.contains(x.name())) {
      Fail(ErrorCode::kInvalidArgument, "feed ", Quoted(x.name()), " to check its gradient.");
    }
    inputs.push_back(request.feeds.contains(x.name()) ? request.feeds.at(x.name()) : *held);
  }

  const std::vector<Derivative> derivatives = AddDerivatives(wide, request);
  AllowForNarrowKernels(Joined(Lookup(wide, request.losses), derivatives.back().gradients),
                        request);
  const Session session(wide,
                        request.On(request.directions > 0 ? Device::kCpu : Device::kReference));
  ValidationReport own;
  double magnitude = 0;
  for (int order = 1; order <= request.order && own.ok(); ++order) {
    const Derivative& derivative = derivatives[order - 1];
    if (request.Runs(kFiniteDifferences)) {
      DerivativeChecker checker(session, request, inputs, derivative, order, magnitude);
      checker.Run(own);
      magnitude = checker.magnitude();
    }
    if (request.Runs(kForwardMode) && own.ok())
      CheckForwardMode(wide, request, inputs, derivative, order, own);
    if (own.gradients_checked > 0) NoteCoverage(wide, request, derivative, report);
  }
  report.findings.insert(report.findings.end(), own.findings.begin(), own.findings.end());
  report.gradients_checked += own.gradients_checked;
}

}  // namespace cotangent
