#include <cstddef>
#include <functional>
#include <numeric>

#include "cotangent/benchmarks/solvers/problem.h"

namespace cotangent::benchmarks {
namespace {

using V = const SDVariable&;
using Mode = JacobianOptions::Mode;
using Objective = std::function<SDVariable(V)>;

NDArray Uniform(const Shape& shape, uint64_t seed) {
  return NDArray::RandomUniform(shape, seed, {0, 1}, DataType::kFloat64);
}

NDArray Indices(int64_t count, int64_t limit, uint64_t seed) {
  return NDArray::RandomUniform({count}, seed, {0, static_cast<double>(limit)}, DataType::kInt64);
}

NDArray Pair(double a, double b) { return NDArray::From<double>({2}, {a, b}); }

// The log-likelihood of a Gaussian mixture under a Wishart prior, without its constants.
Values GaussianMixture(Problem& p, int64_t size, int64_t components) {
  constexpr int64_t kPoints = 1000;
  const int64_t below = size * (size - 1) / 2;
  const SDVariable alpha = p.Input("alpha", Normal({components}, 1));
  const SDVariable means = p.Input("means", Uniform({components, size}, 2));
  const SDVariable log_diagonal = p.Input("log_diagonal", Normal({components, size}, 3));
  const SDVariable lower = p.Input("lower", Normal({components, below}, 4));
  const SDVariable x = p.Input("x", Normal({kPoints, size}, 5));

  std::vector<int64_t> positions(size * size, below);  // That of an appended zero.
  for (int64_t j = 0, next = 0; j < size; ++j) {
    for (int64_t i = j + 1; i < size; ++i) positions[i * size + j] = next++;
  }
  const SDVariable table = p.graph.Constant(NDArray::From<int64_t>({size, size}, positions));
  const SDVariable q = Gather(Pad(lower, {0, 0}, {0, 1}), table, 1) + Diag(Exp(log_diagonal));
  const SDVariable y =
      MatMul(ExpandDims(x, {0}) - ExpandDims(means, {1}), q, {.transpose_b = true});
  const SDVariable beta = ExpandDims(alpha + Sum(log_diagonal, 1), {1}) - 0.5 * Sum(Square(y), 2);
  const SDVariable f = Sum(LogSumExp(beta, 0)) - kPoints * LogSumExp(alpha) - 0.5 * Sum(Square(q));
  return Gradients(f, {alpha, means, log_diagonal, lower});
}

// For each observation of a bundle adjustment: its camera (rotation 3, centre 3, focal length 1,
// principal point 2, distortion 2), its point and its weight; and then the feature that was seen.
Values Observations(Problem& p) {
  constexpr int64_t kCameras = 49;
  constexpr int64_t kPoints = 7776;
  constexpr int64_t kCount = 31843;
  const SDVariable cameras = p.Input("cameras", Normal({kCameras, 11}, 1, 0.1));
  const SDVariable points = p.Input("points", Normal({kPoints, 3}, 2, 0.3, 3));
  const SDVariable weights = p.Input("weights", Uniform({kCount}, 3));
  const SDVariable camera_of = p.Input("camera_of", Indices(kCount, kCameras, 5));
  const SDVariable point_of = p.Input("point_of", Indices(kCount, kPoints, 6));
  return {
      Concat({Gather(cameras, camera_of), Gather(points, point_of), ExpandDims(weights, {1})}, 1),
      p.Input("features", Normal({kCount, 2}, 4))};
}

SDVariable ReprojectionError(V z, V feature) {
  const auto part = [&](int64_t begin, int64_t end) { return Slice(z, 0, Range{begin, end}); };
  const SDVariable rotation = part(0, 3);
  const SDVariable d = part(11, 14) - part(3, 6);
  const SDVariable angle = Sqrt(Sum(Square(rotation)));
  const SDVariable axis = rotation / angle;
  const SDVariable turned =
      d * Cos(angle) + Cross(axis, d) * Sin(angle) + axis * (Dot(axis, d) * (1 - Cos(angle)));
  const SDVariable seen = Select(angle > 0, turned, d + Cross(rotation, d));
  const SDVariable u = Slice(seen, 0, Range{0, 2}) / At(seen, 2);
  const SDVariable s = Sum(Square(u));
  return At(z, 14) * (u * (1 + At(z, 9) * s + At(z, 10) * s * s) * At(z, 6) + part(7, 9) - feature);
}

// As a user of Ceres writes it: one block of residuals, with its Jacobian of 2 by 15.
Values BundleByBlocks(Problem& p) {
  return Vectorize(Observations(p), [](const Values& one) {
    return Values{Jacobian(ReprojectionError(one[0], one[1]), one[0])};
  });
}

// The same tuned by hand: each scalar is a vector over the observations.
Values BundleByColumns(Problem& p) {
  const Values observations = Observations(p);
  Values z;
  for (int i = 0; i < 15; ++i) z.push_back(At(observations[0], i, 1));
  const SDVariable angle = Sqrt(z[0] * z[0] + z[1] * z[1] + z[2] * z[2]);
  const SDVariable cosine = Cos(angle);
  const SDVariable sine = Sin(angle);
  const Values axis = {z[0] / angle, z[1] / angle, z[2] / angle};
  const Values d = {z[11] - z[3], z[12] - z[4], z[13] - z[5]};
  const SDVariable along = (axis[0] * d[0] + axis[1] * d[1] + axis[2] * d[2]) * (1 - cosine);
  Values seen;
  for (int i = 0; i < 3; ++i) {
    const int a = (i + 1) % 3;
    const int b = (i + 2) % 3;
    const SDVariable turned =
        d[i] * cosine + (axis[a] * d[b] - axis[b] * d[a]) * sine + axis[i] * along;
    seen.push_back(Select(angle > 0, turned, d[i] + z[a] * d[b] - z[b] * d[a]));
  }
  const Values u = {seen[0] / seen[2], seen[1] / seen[2]};
  const SDVariable s = u[0] * u[0] + u[1] * u[1];
  Values rows;
  for (int i = 0; i < 2; ++i) {
    const SDVariable image = u[i] * (1 + z[9] * s + z[10] * s * s) * z[6] + z[7 + i];
    rows.push_back(Stack(Gradients(z[14] * (image - At(observations[1], i, 1)), z), 1));
  }
  return {Stack(rows, 1)};
}

// Runge-Kutta steps of y[i]' = x[i] y[i - 1].
Values Ode(Problem& p, int64_t size, int64_t steps) {
  const SDVariable x = p.Input("x", Uniform({size}, 1));
  const double h = 2.0 / static_cast<double>(steps);
  const auto slope = [&](V y) { return x * Pad(Slice(y, 0, Range{0, -1}), {1}, {0}, 1.0); };
  const auto step = [&](const Values& y, const Values&) {
    const SDVariable k1 = slope(y[0]);
    const SDVariable k2 = slope(y[0] + h / 2 * k1);
    const SDVariable k3 = slope(y[0] + h / 2 * k2);
    const SDVariable k4 = slope(y[0] + h * k3);
    return ScanResult{{y[0] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)}, {}};
  };
  return {Gradient(Sum(Scan({ZerosLike(x)}, {}, step, {.length = steps}).state[0]), x)};
}

// A polynomial that is fitted to the sign function.
Values LinearLeastSquares(Problem& p) {
  constexpr int64_t kCoefficients = 128;
  const SDVariable x = p.Input("x", Normal({kCoefficients}, 1));
  const SDVariable t = p.Input("t", NDArray::Linspace(-1, 1, 16392));
  SDVariable polynomial = At(x, kCoefficients - 1);
  for (int64_t j = kCoefficients - 2; j >= 0; --j) polynomial = polynomial * t + At(x, j);
  return {Gradient(0.5 * Sum(Square(Sign(t) - polynomial)), x)};
}

Values SpelledOutLogSumExp(Problem& p) {
  const SDVariable x = p.Input("x", Uniform({1280000}, 1));
  const SDVariable largest = Max(x);
  return {Gradient(largest + Log(Sum(Exp(x - largest))), x)};
}

// Newton's direction for the centroids, whose Hessian is diagonal.
Values KMeans(Problem& p) {
  const SDVariable points = p.Input("points", Uniform({10000, 16}, 1));
  const SDVariable centroids = p.Input("centroids", Uniform({100, 16}, 2));
  const SDVariable distances = Sum(Square(points), 1, {.keep_dims = true}) +
                               Sum(Square(centroids), 1) -
                               2 * MatMul(points, centroids, {.transpose_b = true});
  const SDVariable gradient = Gradient(Sum(Min(distances, 1)), centroids);
  return {gradient / Jvp({gradient}, {centroids}, {OnesLike(centroids)})[0]};
}

// The determinant of those columns of the last rows.
SDVariable Minor(const Values& a, size_t side, const std::vector<size_t>& columns) {
  const size_t first = (side - columns.size()) * side;
  if (columns.size() == 1) return a[first + columns[0]];
  SDVariable total;
  for (size_t j = 0; j < columns.size(); ++j) {
    std::vector<size_t> others = columns;
    std::erase(others, columns[j]);
    const SDVariable term = a[first + columns[j]] * Minor(a, side, others);
    total = j == 0 ? term : j % 2 == 1 ? total - term : total + term;
  }
  return total;
}

Values DeterminantByMinors(Problem& p) {
  constexpr int64_t kSide = 7;
  const SDVariable a = p.Input("a", Uniform({kSide * kSide}, 1));
  Values elements;
  for (int64_t i = 0; i < kSide * kSide; ++i) elements.push_back(At(a, i));
  std::vector<size_t> columns(kSide);
  std::iota(columns.begin(), columns.end(), 0);
  return {Gradient(Minor(elements, kSide, columns), a)};
}

// Gradient descent that doubles its rate after ten successes, and halves it after a failure.
SDVariable Minimize(Graph& graph, const Objective& f, V start, Mode mode) {
  enum Part : uint8_t { kPoint, kValue, kSlope, kRate, kSuccesses };
  const auto slope = [&](V at) {
    const SDVariable x = Identity(at);
    return Jacobian(f(x), x, {mode});
  };
  const auto is_long = [](V v) { return Sqrt(Sum(Square(v))) > 1e-5; };
  const auto goes_on = [&](const Values& s) {
    return And(is_long(s[kSlope]), Or(Equal(s[kSuccesses], 10), is_long(s[kRate] * s[kSlope])));
  };
  const auto with_rate = [](const Values& s, V rate) {
    return Values{s[kPoint], s[kValue], s[kSlope], rate, 0 * s[kSuccesses]};
  };
  const auto attempt = [&](const Values& s) {
    const SDVariable x = s[kPoint] - s[kRate] * s[kSlope];
    const SDVariable value = f(x);
    return Cond(
        value < s[kValue], [&] { return Values{x, value, slope(x), s[kRate], s[kSuccesses] + 1}; },
        [&] { return with_rate(s, s[kRate] / 2); });
  };
  const auto step = [&](const Values& s) {
    return Cond(
        Equal(s[kSuccesses], 10), [&] { return with_rate(s, 2 * s[kRate]); },
        [&] { return attempt(s); });
  };
  return While({start, f(start), slope(start), Full(graph, {}, 1e-5), Full(graph, {}, 0)}, goes_on,
               step)[kPoint];
}

// Moves a charge until a particle that it deflects hits the origin.
Values Particle(Problem& p, Mode mode) {
  const auto pair = [&](double a, double b) { return p.graph.Constant(Pair(a, b)); };
  const Values start = {pair(0, 8), pair(0.75, 0)};
  const SDVariable home = pair(10, 10);
  const SDVariable fixed_charge = pair(10, 0);
  const SDVariable up = pair(0, 1);
  const auto miss = [&](V w) {
    const SDVariable charge = home - up * w;
    const auto is_above = [](const Values& s) { return At(s[0] + 0.1 * s[1], 1) > 0; };
    const Values end = While(start, is_above, [&](const Values& s) {
      const SDVariable potential =
          Rsqrt(Sum(Square(s[0] - charge))) + Rsqrt(Sum(Square(s[0] - fixed_charge)));
      return Values{s[0] + 0.1 * s[1], s[1] - 0.1 * Gradient(potential, s[0])};
    });
    return Square(At(end[0], 0) - At(end[0], 1) / At(end[1], 1) * At(end[1], 0));
  };
  return {Minimize(p.graph, miss, p.Input("w", NDArray::Scalar(0.0)), mode)};
}

// The minimum over x of the maximum over y.
Values Saddle(Problem& p, Mode mode) {
  const SDVariable start = p.Input("start", Pair(1, 1));
  const auto payoff = [](V x, V y) { return Sum(Square(x)) - Sum(Square(y)); };
  const auto best_y = [&](V x) {
    return Minimize(p.graph, [&](V y) { return -payoff(x, y); }, start, Mode::kReverse);
  };
  const SDVariable best_x =
      Minimize(p.graph, [&](V x) { return payoff(x, best_y(x)); }, start, mode);
  return {Concat({best_x, best_y(best_x)}, 0)};
}

}  // namespace

Problems GradBenchProblems() {
  return {
      {"gmm_2_5", [](Problem& p) { return GaussianMixture(p, 2, 5); }},
      {"gmm_10_25", [](Problem& p) { return GaussianMixture(p, 10, 25); }},
      {"gmm_64_50", [](Problem& p) { return GaussianMixture(p, 64, 50); }},
      {"ba", BundleByBlocks},
      {"ba_columns", BundleByColumns},
      {"ode_1000_100", [](Problem& p) { return Ode(p, 1000, 100); }},
      {"ode_100000_10", [](Problem& p) { return Ode(p, 100000, 10); }},
      {"llsq", LinearLeastSquares},
      {"lse", SpelledOutLogSumExp},
      {"kmeans", KMeans},
      {"det_7", DeterminantByMinors},
      {"particle_fr", [](Problem& p) { return Particle(p, Mode::kForward); }},
      {"particle_rr", [](Problem& p) { return Particle(p, Mode::kReverse); }},
      {"saddle_fr", [](Problem& p) { return Saddle(p, Mode::kForward); }},
      {"saddle_rr", [](Problem& p) { return Saddle(p, Mode::kReverse); }},
  };
}

}  // namespace cotangent::benchmarks
