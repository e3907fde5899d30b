// The support vector machines of ai.onnx.ml, which have LIBSVM's layout.

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/clipping.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/gather.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/reductions/norms.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/domains.h"
#include "cotangent/serialization/onnx/import/ml/attributes.h"
#include "cotangent/serialization/onnx/import/ml/scores.h"

namespace cotangent::onnx {
namespace {

// The inputs that `LiftAttributes` adds.
enum Slot : uint8_t { kCoefficients = 1, kRho, kSupportVectors };

enum class Kernel : uint8_t { kLinear, kPolynomial, kRadial, kSigmoid };

constexpr DataType kScores = DataType::kFloat32;

// |x|^2 + |v|^2 - 2 x.v cancels for close points, so it is computed in float64.
SDVariable SquaredDistances(const SDVariable& examples, const SDVariable& vectors) {
  const SDVariable x = Cast(examples, DataType::kFloat64);
  const SDVariable v = Cast(vectors, DataType::kFloat64);
  const SDVariable squares = SquaredNorm(x, 1, {.keep_dims = true}) + SquaredNorm(v, 1);
  return Cast(squares - (2 * MatMul(x, Transpose(v))), kScores);
}

// [examples, support vectors].
SDVariable KernelValues(const Op& op, int64_t count) {
  const auto kernel = op.Choice<Kernel>("kernel_type", {{"LINEAR", Kernel::kLinear},
                                                        {"POLY", Kernel::kPolynomial},
                                                        {"RBF", Kernel::kRadial},
                                                        {"SIGMOID", Kernel::kSigmoid}});
  const SDVariable x = Examples(op);
  const SDVariable vectors = ParameterRows(op, kSupportVectors, "support_vectors", count);
  if (kernel == Kernel::kLinear) return MatMul(x, Transpose(vectors));
  const auto& numbers = op.Get<std::vector<double>>("kernel_params");
  if (numbers.size() != 3) {
    Fail(ErrorCode::kCorruptData, "its kernel_params must be gamma, coef0 and the degree.");
  }
  if (kernel == Kernel::kRadial) return Exp(SquaredDistances(x, vectors) * -numbers[0]);
  const SDVariable affine = (MatMul(x, Transpose(vectors)) * numbers[0]) + numbers[1];
  return kernel == Kernel::kSigmoid ? Tanh(affine) : Pow(affine, numbers[2]);
}

// Without support vectors, the coefficients belong to the features. ONNX Runtime applies no
// post_transform here.
SDVariable SvmRegressor(const Op& op) {
  if (PostTransformOf(op) != PostTransform::kNone) {
    Fail(ErrorCode::kUnsupported, "its post_transform must be NONE.");
  }
  const SDVariable features =
      op.Flag("n_supports") ? KernelValues(op, CountOf(op, "n_supports")) : Examples(op);
  const SDVariable y =
      Linear(features, Transpose(ParameterRows(op, kCoefficients, "coefficients", 1)),
             ParameterVector(op, kRho, "rho", 1));
  return op.Flag("one_class") ? Cast(Select(y > 0, 1, -1), kScores) : y;
}

// The contests between two classes i < j, in the order (0, 1), (0, 2), ..., (1, 2), ...
class Contests {
 public:
  explicit Contests(int64_t classes) : classes_(classes) {}

  int64_t count() const { return classes_ * (classes_ - 1) / 2; }

  // The score of each contest, from [examples, classes * (classes - 1)]: what the support vectors
  // of each class add to its contest with each other class.
  SDVariable Scores(const SDVariable& shares) const {
    Shape firsts;
    Shape seconds;
    ForEach([&](int64_t i, int64_t j, int64_t) {
      firsts.push_back((i * (classes_ - 1)) + j - 1);
      seconds.push_back((j * (classes_ - 1)) + i);
    });
    return Columns(shares, NDArray::From({count()}, firsts)) +
           Columns(shares, NDArray::From({count()}, seconds));
  }

  // [examples, classes, classes], with each contest's `outcome` at (i, j), 1 less that at (j, i),
  // and zeros on the diagonal.
  SDVariable Table(const SDVariable& outcome) const {
    Shape columns(classes_ * classes_, 2 * count());
    ForEach([&](int64_t i, int64_t j, int64_t contest) {
      columns[(i * classes_) + j] = contest;
      columns[(j * classes_) + i] = count() + contest;
    });
    return Columns(Pad(Concat({outcome, 1 - outcome}, 1), {0, 0}, {0, 1}),
                   NDArray::From({classes_, classes_}, columns));
  }

 private:
  static SDVariable Columns(const SDVariable& x, const NDArray& indices) {
    return Gather(x, Literal(x.ir(), indices), 1);
  }

  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (int64_t i = 0, contest = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) visit(i, j, contest++);
    }
  }

  int64_t classes_;
};

// The probabilities of the classes, from r[i, j], that of i in its contest with j. They minimise
// p^T Q p among those that sum to 1, by the second method of Wu, Lin and Weng (2004). The iteration
// stops early, where LIBSVM's does, so the exact minimum would differ in the third digit.
SDVariable Coupled(const SDVariable& r) {
  constexpr int kMostSweeps = 100;
  Ir& ir = r.ir();
  const auto classes = static_cast<double>(r.dim(1).value());
  const SDVariable identity = OneHot(Arange(ir, r.dim(1), DataType::kInt64), r.dim(1), kScores);
  const SDVariable q =
      (identity * Sum(Square(r), 1, {.keep_dims = true})) - (r * SwapAxes(r, 1, 2));
  const auto dot = [](const SDVariable& a, const SDVariable& b) {
    return Sum(a * b, -1, {.keep_dims = true});
  };
  const auto times_q = [&](const SDVariable& p) { return Sum(q * ExpandDims(p, {1}), 2); };
  const auto unsettled = [&](const SDVariable& p) {
    const SDVariable qp = times_q(p);
    return Max(Abs(qp - dot(p, qp)), 1, {.keep_dims = true}) >= 0.005 / classes;
  };
  const auto adjust_one_class = [&](const Variables& state, const Variables& row) {
    const SDVariable& p = state[0];
    const SDVariable& unit = row[0];
    const SDVariable& q_row = row[1];
    const SDVariable step = (dot(p, times_q(p)) - dot(q_row, p)) / dot(q_row, unit);
    return ScanResult{{(p + (step * unit)) / (1 + step)}, {}};
  };
  return While(
      {Full(ir, {kScores, Sizes(r, 0, 2)}, 1 / classes), Full(ir, {DataType::kInt64, {}}, 0)},
      [&](const Variables& state) {
        return And(Sum(Cast(unsettled(state[0]), kScores)) > 0, state[1] < kMostSweeps);
      },
      [&](const Variables& state) {
        const SDVariable swept =
            Scan({state[0]}, {identity, SwapAxes(q, 0, 1)}, adjust_one_class).state[0];
        return Variables{Select(unsettled(state[0]), swept, state[0]), state[1] + 1};
      })[0];
}

SDVariable Probabilities(const Op& op, const Contests& contests, const SDVariable& scores) {
  constexpr double kLeast = 1e-7;
  const auto numbers = [&](std::string_view name) {
    const SDVariable vector = Literal(op.ir(), ArrayOf(op, {name}));
    RequireShape(vector, {contests.count()}, name);
    return vector;
  };
  const SDVariable wins = Sigmoid(-((scores * numbers("prob_a")) + numbers("prob_b")));
  return Coupled(contests.Table(Clip(wins, kLeast, 1 - kLeast)));
}

// The label is that of the class that wins the most contests, whatever the probabilities say.
Variables SvmClassifier(const Op& op) {
  const NDArray labels = ClassLabels(op);
  const Dims sizes = op.Ints("vectors_per_class");
  if (labels.size() < 2 || std::ssize(sizes) != labels.size()) {
    Fail(ErrorCode::kUnsupported, "it needs two classes or more, each with an entry in ",
         "vectors_per_class, but it has ", labels.size(), " and ", sizes.size(), ".");
  }
  const Contests contests(labels.size());
  // This also bounds the tables of contests by the size of the file.
  const SDVariable rho = ParameterVector(op, kRho, "rho", contests.count());
  const SDVariable coefficients =
      ParameterRows(op, kCoefficients, "coefficients", labels.size() - 1);
  RequireAtLeast(sizes, 0, "vectors_per_class");
  const Variables weights = SplitSizes(coefficients, sizes, 1);
  Variables shares = SplitSizes(KernelValues(op, coefficients.dim(1).value()), sizes, 1);
  for (size_t i = 0; i < shares.size(); ++i) shares[i] = MatMul(shares[i], Transpose(weights[i]));
  const SDVariable scores = contests.Scores(Concat(shares, 1)) + rho;
  const SDVariable votes = Sum(contests.Table(Cast(scores > 0, kScores)), 2);
  const SDVariable label = Gather(Literal(op.ir(), labels), ArgMax(votes, 1));

  const PostTransform transform = PostTransformOf(op);
  if (FindArray(op, {"prob_a"}) || FindArray(op, {"prob_b"})) {
    return {label, Transformed(Probabilities(op, contests, scores), transform)};
  }
  if (labels.size() > 2) return {label, Transformed(scores, transform)};
  return {label, transform == PostTransform::kNone ? Concat({-scores, scores}, 1)
                                                   : BothClasses(scores, transform)};
}

}  // namespace

DomainOps SupportVectorOps() {
  const std::vector<std::string_view> shared = {
      "coefficients", "kernel_params", "kernel_type", "post_transform", "rho", "support_vectors"};
  return {
      {{"SVMClassifier", SvmClassifier},
       4,
       Joined(shared, {"classlabels_ints", "classlabels_strings", "prob_a", "prob_b",
                       "vectors_per_class"})},
      {{"SVMRegressor", SvmRegressor}, 4, Joined(shared, {"n_supports", "one_class"})},
  };
}

}  // namespace cotangent::onnx
