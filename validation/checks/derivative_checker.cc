#include "cotangent/validation/checks/derivative_checker.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <limits>
#include <map>
#include <mutex>
#include <numeric>
#include <span>
#include <tuple>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/validation/checks/finite_differences.h"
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

bool IsSmooth(Verdict verdict) {
  return verdict == Verdict::kAgrees || verdict == Verdict::kDisagrees ||
         verdict == Verdict::kUnresolved;
}

class DerivativeChecker {
 public:
  DerivativeChecker(const Session& session, const TestRequest& request, const Arrays& inputs,
                    const Derivative& derivative, int order)
      : session_(session),
        request_(request),
        inputs_(inputs),
        derivative_(derivative),
        order_(order),
        units_(inputs.size()) {
    std::ranges::transform(inputs, units_.begin(),
                           [](const NDArray& x) { return std::max(Magnitude(x), 1.0); });
    origin_ = Evaluate();
  }

  Evidence Run(ValidationReport& report) {
    if (const std::optional<Finding> finding = FindNonFinite()) {
      report.findings.push_back(*finding);
      return Evidence::kSome;
    }
    for (size_t input = 0; input < inputs_.size(); ++input) {
      const Probes probes = ChooseProbes(request_, input, inputs_[input], origin_.gradients[input]);
      report.gradients_checked += std::ssize(probes.asked_for);
      for (const Probe& at : probes.asked_for) Check(at);
      if (!probes.projection) continue;
      ++report.projections_checked;
      if (!tallies_.contains({input, Kind::kWrongGradient})) Check(*probes.projection);
    }
    if (!kinks_.empty()) LookAround();
    for (auto& [key, tally] : tallies_) {
      if (tally.count > 1) tally.worst.detail += Text(" Others like it: ", tally.count - 1, ".");
      report.findings.push_back(std::move(tally.worst));
    }
    return has_evidence_ ? Evidence::kSome
           : has_claims_ ? Evidence::kUnconfirmed
                         : Evidence::kOnlyZeros;
  }

 private:
  struct Point {
    Arrays outputs;
    Arrays gradients;
    std::vector<double> gradient_magnitudes;
    double magnitude;
    // Over the inputs: the greatest magnitude of a gradient, times the unit of its input.
    double greatest_effect;
  };

  struct Kink {
    Probe at;
    Slopes slopes;
    // Of the one-sided slopes, and of the gradients nearby.
    double least;
    double greatest;
    bool settled = false;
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

  // The inputs may be weights, which have been moved in place. Taking their lock exclusively tells
  // the plans to pack them again.
  Arrays Eval(const Variables& variables) const {
    {
      const std::unique_lock written(derivative_.outputs.front().ir().weights().mutex());
    }
    return session_.Eval(request_.feeds, variables);
  }

  Point Evaluate() const {
    Point point = {Eval(derivative_.outputs), Eval(derivative_.gradients)};
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const double magnitude =
          point.gradient_magnitudes.emplace_back(Magnitude(point.gradients[i]));
      point.greatest_effect = std::max(point.greatest_effect, magnitude * units_[i]);
    }
    for (size_t i = 0; i < point.outputs.size(); ++i) {
      const double* weight = derivative_.weights[i].data<double>();
      for (const double y : Elements(point.outputs[i])) {
        point.magnitude = std::hypot(point.magnitude, y * *weight++);
      }
    }
    return point;
  }

  void Check(const Probe& at) {
    const Judgement judgement = Judge(origin_, at, Claim(origin_, at));
    const auto& [verdict, slopes] = judgement;
    const bool claims_slope = Claim(origin_, at) != 0;
    has_claims_ |= claims_slope;
    has_evidence_ |= verdict == Verdict::kKink || (verdict == Verdict::kAgrees && claims_slope);
    if (verdict == Verdict::kKink) {
      const auto [least, greatest] = std::minmax(slopes.left, slopes.right);
      kinks_.push_back({at, slopes, least, greatest});
    } else if (verdict == Verdict::kDisagrees && at.direction) {
      NarrowDown(at, judgement);
    } else {
      Record(origin_, at, judgement, "");
    }
  }

  // Halves a direction along which the gradient is wrong for as long as one half still shows that.
  void NarrowDown(Probe at, Judgement judgement) {
    for (bool narrowed = true; narrowed && at.direction;) {
      narrowed = false;
      for (const Probe& half : Halves(at)) {
        const Judgement of_half = Judge(origin_, half, Claim(origin_, half));
        if (of_half.verdict != Verdict::kDisagrees) continue;
        std::tie(at, judgement, narrowed) = std::tuple(half, of_half, true);
        break;
      }
    }
    Record(origin_, at, judgement, "");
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
    if (!IsSmooth(verdict)) return;
    finding.kind = Kind::kWrongGradient;
    finding.expected = slopes.central();
    finding.detail = Text("is ", NDArray::Scalar(finding.actual), ", but finite differences give ",
                          slopes.central(), '.');
  }

  // Differences are taken before the sum, so that elements which do not move add no error.
  double ChangeFrom(const Point& point) const try {
    const Arrays outputs = Eval(derivative_.outputs);
    double change = 0;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].shape() != point.outputs[i].shape()) return kNan;
      const double* before = point.outputs[i].data<double>();
      const double* weight = derivative_.weights[i].data<double>();
      for (const double y : Elements(outputs[i])) change += (y - *before++) * *weight++;
    }
    return change;
  } catch (const Error& error) {
    using enum ErrorCode;
    constexpr std::array kOfValues = {kOutOfRange, kNumerical, kInvalidArgument, kShapeMismatch};
    if (std::ranges::count(kOfValues, error.code()) == 0) throw;
    return kNan;  // The graph's own checks mark the edge of its domain.
  }

  // An element may be what is left of terms as large as the others of its gradient. A whole
  // gradient may be what is left of terms as large as the other gradients, as that of a bias before
  // a norm is.
  Scales ScalesAt(const Point& point, const Probe& at) const {
    constexpr double kShareOfTerms = 1e-4;
    constexpr double kShareOfRounding = 1e-13;
    double terms = point.gradient_magnitudes[at.input];
    if (terms > 0 && terms * units_[at.input] < kShareOfRounding * point.greatest_effect)
      terms = point.greatest_effect / units_[at.input];
    Scales scales = {.function = point.magnitude,
                     .gradient = terms,
                     .least_slope = kShareOfTerms * terms,
                     .unit = std::max(std::abs(Elements(inputs_[at.input])[at.position]), 1.0),
                     .epsilon = request_.epsilon};
    if (at.direction) {
      const double* towards = at.direction->data<double>();
      double length = 0;
      for (const double g : Elements(point.gradients[at.input]))
        length = std::hypot(length, g * *towards++);
      scales.least_slope = std::max(scales.least_slope, length);
      scales.unit = 1;
    }
    scales.farthest = request_.values_steer_work ? 0 : 0x1p40 * scales.unit;
    return scales;
  }

  Judgement Judge(const Point& point, const Probe& at, double claimed) const {
    const std::span<double> values = Elements(inputs_[at.input]);
    const Scales scales = ScalesAt(point, at);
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
    const std::span<double> towards = Elements(*at.direction);
    const std::span<double> gradient = Elements(point.gradients[at.input]);
    const auto change = [&](double distance) {
      // Each element rounds to its own grid. What that alters is taken back, to first order.
      double of_rounding = 0;
      for (size_t i = 0; i < values.size(); ++i) {
        if (towards[i] == 0) continue;
        values[i] = start[i] + (distance * towards[i]);
        of_rounding += gradient[i] * ((values[i] - start[i]) - (distance * towards[i]));
      }
      const double result = ChangeFrom(point) - of_rounding;
      std::ranges::copy(start, values.begin());
      return result;
    };
    // With the origin there, every step is large enough to move every element.
    const double origin = std::min(Magnitude(inputs_[at.input]), 1.0);
    const auto along = [&](double moved) { return change(moved - origin); };
    return JudgeSlope(claimed, origin, along, scales, request_.differences);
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
           Text(", but rounding in the loss hides slopes up to ", slopes.uncertainty, '.'));
    }
  }

  // A kink has no one right gradient, so the rules are judged where there is an answer: a little
  // way off, in two opposite directions. The gradient at the kink must also be near the slopes
  // around it. Where many kinks meet it need not lie between the two one-sided ones, but it is then
  // like the gradient at one of many points nearby.
  void LookAround() {
    constexpr int kMostPoints = 64;
    const auto is_plausible = [&](const Kink& kink) {
      const double margin = (kink.greatest - kink.least) / 2;
      const double claim = Claim(origin_, kink.at);
      return claim >= kink.least - margin && claim <= kink.greatest + margin;
    };
    Arrays saved;
    for (const NDArray& input : inputs_) saved.push_back(input.Dup());
    for (int point = 0; point < kMostPoints; ++point) {
      if (point >= 2 && std::ranges::all_of(kinks_, is_plausible)) break;
      Displace(/*number=*/-1 - (point / 2), /*sign=*/point % 2 == 0 ? 1 : -1);
      if (std::isfinite(ChangeFrom(origin_))) LookFromHere(/*judges=*/point < 2);
      for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i].Assign(saved[i]);
    }
    for (const Kink& kink : kinks_) {
      const Kind kind = !is_plausible(kink) ? Kind::kWrongGradient
                        : kink.settled      ? Kind::kKink
                                            : Kind::kInconclusive;
      Note(kind, origin_, kink.at, kink.slopes,
           Text(", where the slope is ", kink.slopes.left, " on the left and ", kink.slopes.right,
                " on the right", kink.settled ? "." : ", and no point nearby is smooth."));
    }
  }

  void Displace(int number, double sign) const {
    constexpr double kDistance = 1.5e-4;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const NDArray direction = RandomDirection(request_, i, inputs_[i], number);
      const double* towards = direction.data<double>();
      for (double& x : Elements(inputs_[i])) {
        if (*towards != 0) x += sign * kDistance * *towards * std::max(std::abs(x), 1.0);
        ++towards;
      }
    }
  }

  void LookFromHere(bool judges) {
    const Point nearby = Evaluate();
    for (Kink& kink : kinks_) {
      const double claim = Claim(nearby, kink.at);
      if (!std::isfinite(claim)) continue;
      kink.least = std::min(kink.least, claim);
      kink.greatest = std::max(kink.greatest, claim);
      if (!judges) continue;
      const Judgement judgement = Judge(nearby, kink.at, claim);
      if (!IsSmooth(judgement.verdict)) continue;
      kink.settled = true;
      Record(nearby, kink.at, judgement, " just beside a kink");
    }
  }

  const Session& session_;
  const TestRequest& request_;
  const Arrays& inputs_;
  const Derivative& derivative_;
  int order_;
  std::vector<double> units_;  // By input: its greatest magnitude, or 1 if that is more.
  Point origin_;
  std::vector<Kink> kinks_;
  bool has_claims_ = false;
  bool has_evidence_ = false;
  std::map<std::pair<size_t, Kind>, Tally> tallies_;
};

}  // namespace

Evidence CheckByDifferences(const Session& session, const TestRequest& request,
                            const std::vector<NDArray>& inputs, const Derivative& derivative,
                            int order, ValidationReport& report) {
  return DerivativeChecker(session, request, inputs, derivative, order).Run(report);
}

}  // namespace cotangent
