// A pattern is never too small, and the colours never mix two entries: on random graphs, on random
// patterns, and on every op.

#include <random>

#include "cotangent/tests/sparsity/dense_agreement.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using V = const SDVariable&;
using Values = std::vector<SDVariable>;

constexpr int64_t kSize = 12;
constexpr DataType kWide = DataType::kFloat64;

// Makes vectors of one size from others, mostly by ops that relate few elements.
class RandomGraph {
 public:
  explicit RandomGraph(int seed) : random_(seed) {
    feeds["x"] = NDArray::RandomUniform({kSize}, seed, {-1, 1}, kWide);
    feeds["index"] = NDArray::Scalar<int64_t>(Below(kSize));
    x = graph.Placeholder("x", kWide, {kSize});
    index_ = graph.Placeholder("index", DataType::kInt64, {});
    y = Chain({x}, 2 + seed % 4, 0);
  }

  Graph graph;
  Feeds feeds;
  SDVariable x;
  SDVariable y;

 private:
  int64_t Below(int64_t count) { return static_cast<int64_t>(random_() % count); }
  SDVariable Indices(int64_t count) {
    return graph.Constant(
        NDArray::RandomUniform({count}, random_(), {-kSize, kSize}, DataType::kInt64));
  }
  // About one element in `spacing` is not 0.
  SDVariable Scattered(const Shape& shape, double spacing) {
    const NDArray is_used = NDArray::RandomUniform(shape, random_(), {0, spacing}, kWide) < 1;
    return graph.Constant(is_used.Cast(kWide) *
                          NDArray::RandomNormal(shape, random_(), {0, 0.5}, kWide));
  }

  SDVariable Chain(Values pool, int64_t length, int depth) {
    for (int64_t i = 0; i < length; ++i) {
      const SDVariable other = pool[Below(std::ssize(pool))];
      const bool nests = depth < 2 && Below(4) == 0;
      pool.push_back(nests ? Control(pool.back(), other, depth + 1) : Plain(pool.back(), other));
    }
    return pool.back();
  }

  SDVariable Plain(V a, V b) {
    const int64_t cut = 1 + Below(kSize - 1);
    const auto as_matrix = [](V z) { return Reshape(z, {3, 4}); };
    switch (Below(16)) {
      case 0:
        return Sin(a) * b;
      case 1:
        return a / (2 + Cos(b));
      case 2:
        return Concat({Slice(a, 0, Range{cut}), Slice(b, 0, Range{0, cut})}, 0);
      case 3:
        return Gather(a, Indices(kSize)) * Tanh(b);
      case 4:
        return Scatter(a, Indices(3), Square(Slice(b, 0, Range{0, 3})),
                       static_cast<ScatterMode>(Below(4)));
      case 5:
        return MatMul(Scattered({kSize, kSize}, 8), a);
      case 6:
        return a * Scattered({kSize}, 2) + Exp(b * Scattered({kSize}, 3));
      case 7:
        return Select(Equal(Scattered({kSize}, 2), 0), a, Square(b));
      case 8:
        return Select(a > 0.1, Sin(a), b);
      case 9:
        return Reshape(as_matrix(a) * Sum(as_matrix(b), Below(2), {.keep_dims = true}), {kSize});
      case 10:
        return Reshape(Transpose(CumSum(as_matrix(a), Below(2), {Below(2) == 0, Below(2) == 0})),
                       {kSize});
      case 11:
        return Reshape(Softmax(Reshape(a, {6, 2})), {kSize}) + At(b, cut);
      case 12:
        return Reshape(Conv1d(Reshape(a, {1, 2, 6}), Scattered({2, 2, 3}, 2),
                              {.padding = Padding::kSameUpper}),
                       {kSize});
      case 13:
        return Reshape(as_matrix(a) * ExpandDims(Gather(as_matrix(b), Mod(index_, 4), 1), {1}),
                       {kSize});
      case 14:
        return Reshape(Solve(Reshape(Tanh(a), {3, 2, 2}) + 3 * Eye(graph, 2, {.dtype = kWide}),
                             Reshape(b, {3, 2, 2})),
                       {kSize});
      default:
        return StopGradient(a) * b + Put(ZerosLike(a), {cut}, Square(At(a, 0)));
    }
  }

  SDVariable Control(V a, V b, int depth) {
    const auto body = [&](V state) { return Tanh(Chain({b, state}, 1 + Below(2), depth)); };
    const auto counted = [&](V limit) {
      const auto step = [&](const Values& state) {
        const SDVariable changed = Put(state[1], {state[0]}, Sin(Get(b, {state[0] + 1})));
        return Values{state[0] + 1, body(changed)};
      };
      const SDVariable zero = graph.Constant(NDArray::Scalar<int64_t>(0));
      return While({zero, a}, [&](const Values& state) { return state[0] < limit; }, step)[1];
    };
    switch (Below(6)) {
      case 0:
        return Cond(
            At(b, 0) > 0, [&] { return Values{body(a)}; }, [&] { return Values{body(b)}; })[0];
      case 1:
        return counted(graph.Constant(NDArray::Scalar<int64_t>(Below(3))));
      case 2:
        return counted(Mod(index_, 4));
      case 3:
        return Recompute({a}, [&](const Values& in) { return Values{body(in[0])}; })[0];
      case 4: {
        const auto step = [&](const Values& state, const Values&) {
          return ScanResult{{body(state[0])}};
        };
        return Scan({a}, {}, step, {.length = 2}).state[0];
      }
      default: {
        const auto step = [](const Values& state, const Values& row) {
          return ScanResult{{Sin(row[0])}, {state[0] * row[0]}};
        };
        const ScanResult rows = Scan({Slice(b, 0, Range{0, 2})}, {Reshape(a, {6, 2})}, step,
                                     {.reverse = Below(2) == 0});
        return Reshape(rows.outputs[0], {kSize});
      }
    }
  }

  std::mt19937_64 random_;
  SDVariable index_;
};

TEST(SparsePropertiesTest, RandomGraphsGiveTheDenseDerivatives) {
  constexpr int kGraphs = 120;
  int64_t entries = 0;
  for (int seed = 0; seed < kGraphs; ++seed) {
    SCOPED_TRACE(seed);
    const RandomGraph random(seed);
    const SparseMatrix jacobian = SparseJacobian(random.y, random.x);
    EXPECT_TRUE(
        AgreesWithDense(random.graph, random.feeds, jacobian, Jacobian(random.y, random.x)));
    const SDVariable loss = Sum(Sin(Slice(random.y, 0, Range{0, kSize, 1 + seed % 3})));
    EXPECT_TRUE(AgreesWithDense(random.graph, random.feeds, SparseHessian(loss, random.x),
                                Hessian(loss, random.x), true));
    entries += std::ssize(jacobian.pattern.rows);
  }
  // Dense patterns would pass too, and test little.
  EXPECT_LT(entries, kGraphs * kSize * kSize / 2);
}

TEST(SparsePropertiesTest, RandomPatternsAreFoundExactlyAndColouredApart) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const int64_t size = 20 + 4 * seed;
    NDArray matrix = (NDArray::RandomUniform({size, size}, seed, {0, 1}, kWide) <
                      (1 + seed % 5) / static_cast<double>(size))
                         .Cast(kWide);
    if (seed % 2 == 0) matrix.At(seed % size).Fill(1);
    if (seed % 3 == 0) matrix.At(seed % 7, 1).Fill(1);
    const auto entries = Sum(matrix).Item<int64_t>();
    matrix *= NDArray::RandomUniform({size, size}, seed + 1, {1, 2}, kWide);
    Graph graph;
    const SDVariable x = graph.Variable("x", NDArray::RandomNormal({size}, seed, {0, 1}, kWide));
    const SDVariable y = MatMul(graph.Constant(matrix), Sin(x));
    const SparseMatrix jacobian = SparseJacobian(y, x);
    EXPECT_EQ(std::ssize(jacobian.pattern.rows), entries);
    EXPECT_LT(jacobian.forward_directions + jacobian.reverse_directions, 20);
    EXPECT_TRUE(AgreesWithDense(graph, {}, jacobian, Jacobian(y, x)));
    const SDVariable loss = Sum(y * x);
    EXPECT_TRUE(AgreesWithDense(graph, {}, SparseHessian(loss, x), Hessian(loss, x), true));
  }
}

// For the row's first output and each of its float inputs. The other inputs are constants.
TEST(SparsePropertiesTest, EveryOpGivesItsDenseJacobian) {
  int checked = 0;
  for (const OpCase& row : AllOpCases()) {
    if (row.outputs.empty() || row.order == 0 || std::ranges::count(row.types, kWide) == 0)
      continue;
    SCOPED_TRACE(row.op + ": " + row.name);
    Graph graph;
    Values inputs;
    Values floats;
    for (const Sample& sample : row.inputs) {
      const NDArray value = sample.Make(kWide, inputs.size());
      inputs.push_back(value.dtype() == kWide
                           ? graph.Variable("x" + std::to_string(inputs.size()), value)
                           : graph.Constant(value));
      if (value.dtype() == kWide) floats.push_back(inputs.back());
    }
    const SDVariable result = row.build(inputs).front();
    if (floats.empty() || result.dtype() != kWide) continue;
    const NDArray value = Session(graph, {.device = Device::kReference}).Eval({}, result);
    const SDVariable y = EnsureShape(result, ToDims(value.shape()));
    Values blocks;
    for (V x : floats) {
      const SDVariable block = Jacobian(y, x, {JacobianOptions::Mode::kReverse});
      blocks.push_back(Reshape(block, {value.size(), ElementCount(ToShape(x.shape()))}));
    }
    EXPECT_TRUE(AgreesWithDense(graph, {}, SparseJacobian(y, floats), Concat(blocks, 1)));
    ++checked;
  }
  EXPECT_GT(checked, 400);
}

}  // namespace
}  // namespace cotangent
