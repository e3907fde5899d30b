#include "cotangent/tests/cpu/random_graph.h"

#include <algorithm>
#include <array>
#include <string>

namespace cotangent {

RandomGraph::RandomGraph(uint32_t seed, DataType dtype, const RandomGraphOptions& options)
    : random_(seed), dtype_(dtype), may_drop_(!options.self_contained) {
  pool_.push_back(First(options));
  while (pool_.size() < options.values) {
    const SDVariable recent = pool_.end()[-1 - Below(std::min<size_t>(pool_.size(), 4))];
    pool_.push_back(Grow(recent));
  }
  values_ = {pool_[Below(pool_.size())], pool_[Below(pool_.size())], pool_.back()};
  outputs_ = values_;
  const SDVariable loss = Sum(Sin(values_[0])) + Sum(Sin(values_[2]));
  for (const SDVariable& gradient : Gradients(loss, weights_)) outputs_.push_back(gradient);
  graph_.SetOutputs(outputs_);
}

Dims RandomGraph::Narrowed(Dims dims) {
  for (Dim& size : dims) size = OneIn(3) ? 1 : size;
  return dims;
}

NDArray RandomGraph::Numbers(const Shape& shape) {
  return NDArray::RandomNormal(shape, random_(), {0, 1}, DataType::kFloat32).Cast(dtype_);
}

// A weight, or a placeholder with some symbolic sizes.
SDVariable RandomGraph::First(const RandomGraphOptions& options) {
  Dims dims(1 + Below(3));
  for (Dim& size : dims) size = options.sizes[Below(options.sizes.size())];
  if (options.self_contained || OneIn(2)) return Weight(dims);
  feeds_["x"] = Numbers(ToShape(dims));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (OneIn(3)) continue;
    const std::string symbol = "n" + std::to_string(axis);
    binding_[symbol] = dims[axis].value();
    dims[axis] = Dim::Symbol(symbol);
  }
  return weights_.emplace_back(graph_.Placeholder("x", dtype_, dims));
}

SDVariable RandomGraph::Weight(const Dims& dims) {
  const std::string name = "w" + std::to_string(weights_.size());
  const SDVariable weight = weights_.emplace_back(graph_.Variable(name, Numbers(SizesOf(dims))));
  return AllConstant(dims) || OneIn(4) ? weight : BroadcastTo(weight, dims);
}

SDVariable RandomGraph::Partner(const SDVariable& x) {
  const SDVariable other = pool_[Below(pool_.size())];
  return other.shape() == x.shape() ? other : Weight(Narrowed(x.shape()));
}

// Small numbers of either sign, in one of several types.
SDVariable RandomGraph::Integers(const Dims& dims) {
  constexpr std::array kTypes = {DataType::kInt8, DataType::kInt16, DataType::kInt32,
                                 DataType::kInt64};
  const DataType dtype = kTypes[Below(kTypes.size())];
  return Cast(Weight(dims) * 4, dtype);
}

SDVariable RandomGraph::Grow(const SDVariable& x) {
  const int64_t kind = Below(20);
  if (kind < 6) return Elementwise(x);
  if (kind < 12) return Rearranged(x);
  if (kind < 16) return ThroughLayer(x);
  if (kind < 17) return Attended(x);
  if (kind < 19) return WithOtherTypes(x);
  return ThroughControlFlow(x);
}

SDVariable RandomGraph::Elementwise(const SDVariable& x) {
  switch (Below(5)) {
    case 0:
      return Tanh(x);
    case 1:
      return x + Partner(x);
    case 2:
      return Sin(x * Partner(x));
    case 3:
      return Select(Weight(Narrowed(x.shape())) > 0.125, x, 0.5 - x);
    default:
      return Gelu(x) * Sigmoid(Partner(x));
  }
}

SDVariable RandomGraph::Rearranged(const SDVariable& x) {
  const int64_t axis = Below(x.rank());
  switch (Below(7)) {
    case 0:
      return SwapAxes(x, axis, -1);
    case 1:
      return Slice(x, axis, {.step = OneIn(2) ? -1 : 2});
    case 2:
      return IsSmall(x) ? Concat({x, Cos(x)}, axis) : Sum(x, {axis}, {.keep_dims = true});
    case 3:
      return Reshape(x, {x.dim(axis), -1});
    case 4:
      return IsSmall(x) ? Pad(x, Dims(x.rank(), 1), Dims(x.rank(), Below(2)), 0.5) : -x;
    case 5:
      if (!IsSmall(x) || x.rank() >= 4) return x * 2;
      return Stack({x, BroadcastTo(Partner(x), x.shape())}, axis);
    default:
      return x.rank() < 3 ? ExpandDims(x, {0}) : Mean(x, {axis});
  }
}

SDVariable RandomGraph::ThroughLayer(const SDVariable& x) {
  const int64_t axis = Below(x.rank());
  const Dim& width = x.dim(-1);
  switch (Below(6)) {
    case 0:
      return x - Mean(x, {axis}, {.keep_dims = true});
    case 1:
      return MatMul(x, Weight({width, 1 + Below(20)})) / width;
    case 2: {
      const SDVariable product = MatMul(x, Weight({width, 1 + Below(20)}) / width);
      return Tanh(product + Weight({product.dim(-1)}));
    }
    case 3: {
      if (x.rank() < 3 || !IsSmall(x)) return x.rank() < 3 ? ExpandDims(x, {0}) : -x;
      const SDVariable filters = Weight({1 + Below(20), SizeOf(x.dim(1)), 3});
      const SDVariable signals = Reshape(x, {x.dim(0), x.dim(1), -1});
      return Conv1d(signals, filters, {.strides = {1 + Below(2)}, .pads = {1}}) / x.dim(1);
    }
    case 4: {
      if (SizeOf(width) < 7) return x * Tanh(x);
      const SDVariable scale = Weight({width});
      return LayerNorm(x, scale, Weight({width}), {.epsilon = 0.1});
    }
    default:
      return Softmax(x, axis);
  }
}

// `x` is the query. The keys are `x` too, or weights that may have a single head.
SDVariable RandomGraph::Attended(const SDVariable& x) {
  if (x.rank() < 2 || !IsSmall(x)) return Softmax(x);
  SDVariable key = Tanh(x);
  if (OneIn(2) || SizeOf(x.dim(-2)) > 70) {
    Dims dims = x.shape();
    dims.end()[-2] = 1 + Below(40);
    if (x.rank() > 2 && OneIn(2)) dims.end()[-3] = 1;
    key = Weight(dims);
  }
  const SDVariable value = OneIn(2) ? key : Slice(Cos(key), -1, {.step = 2});
  Dims scores = x.shape();
  scores.back() = key.dim(-2);
  const SDVariable bias = Weight(Narrowed(scores));
  if (OneIn(3)) {
    const SDVariable product = MatMul(x, SwapAxes(key, -1, -2)) * 0.125;
    return MatMul(Softmax(OneIn(2) ? product + bias : Select(bias > -1, product, -1e9)), value);
  }
  AttentionOptions options = {.causal = OneIn(2)};
  if (!OneIn(3)) options.mask = OneIn(2) ? bias : bias > -0.5;
  if (options.causal && OneIn(2)) options.causal_offset = key.dim(-2) - x.dim(-2);
  if (may_drop_ && OneIn(3)) {
    options.dropout = 0.25;
    options.training = graph_.Constant(NDArray::Scalar(true));
  }
  return Attention(x, key, value, options);
}

SDVariable RandomGraph::WithOtherTypes(const SDVariable& x) {
  const int64_t axis = Below(x.rank());
  switch (Below(6)) {
    case 0:
      return Cast(Sin(Cast(x, DataType::kFloat64)), dtype_);
    case 1: {
      // A gradient would be rounded to 16 bits on its way back.
      const DataType narrow = OneIn(2) ? DataType::kFloat16 : DataType::kBFloat16;
      return x + Cast(Cast(StopGradient(Weight(Narrowed(x.shape()))), narrow), dtype_);
    }
    case 2: {
      const SDVariable n = Integers(Narrowed(x.shape()));
      return x * Cast(Mod(n * 3 + 1, 5) - Maximum(FloorDiv(n, 7), 0), dtype_) * 0.25;
    }
    case 3: {
      const SDVariable n = Cast(Integers({1 + Below(9)}), DataType::kInt64);
      return IsSmall(x) && SizeOf(x.dim(axis)) > 1 ? Gather(x, Mod(n, x.dim(axis)), axis) : -x;
    }
    case 4: {
      const SDVariable is_odd = Equal(Mod(Integers(x.shape()), 2), 1);
      return x + Cast(CumSum(Cast(is_odd, DataType::kInt32), axis), dtype_) / x.dim(axis);
    }
    default: {
      const SDVariable n = Integers(x.shape());
      const SDVariable is_greatest = Equal(n, Max(n, {axis}, {.keep_dims = true}));
      return x * Cast(Or(is_greatest, n < 0), dtype_);
    }
  }
}

SDVariable RandomGraph::ThroughControlFlow(const SDVariable& x) {
  using Values = std::vector<SDVariable>;
  const SDVariable captured = BroadcastTo(Partner(x), x.shape());
  const int64_t kind = Below(3);
  if (kind == 0 && SizeOf(x.dim(0)) <= 70) {
    const SDVariable initial = Sum(captured, {0}) / x.dim(0);
    const auto step = [&](const Values& state, const Values& elements) {
      const SDVariable next = Tanh(state[0] * 0.5 + elements[0]);
      return ScanResult{{next}, {next * initial}};
    };
    return Scan({initial}, {x}, step, {.reverse = OneIn(2)}).outputs[0];
  }
  const SDVariable count = Mod(Cast(Integers({}), DataType::kInt64), 4);
  if (kind == 1) {
    return Cond(
        count < 2, [&] { return Values{Tanh(x) - captured}; },
        [&] { return Values{Reverse(x, 0)}; })[0];
  }
  return While(
      {x, count}, [](const Values& state) { return state[1] > 0; },
      [&](const Values& state) { return Values{Sin(state[0] + captured), state[1] - 1}; })[0];
}

}  // namespace cotangent
