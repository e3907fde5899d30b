#include "cotangent/validation/checks/batch_checker.h"

#include <algorithm>
#include <array>

#include "cotangent/autodiff/vectorize.h"
#include "cotangent/core/message.h"
#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {
namespace {

using Arrays = std::vector<NDArray>;
using Build = std::function<Variables(const Variables&)>;

// In a new graph, so that random ops draw the same each time.
Arrays Evaluate(const Build& build, const Arrays& arrays) {
  Graph graph;
  Feeds feeds;
  Variables inputs;
  for (const NDArray& array : arrays) {
    inputs.push_back(
        graph.Placeholder(Text('x', inputs.size()), array.dtype(), ToDims(array.shape())));
    feeds[inputs.back().name()] = array;
  }
  return Session(graph, {.device = Device::kReference}).Eval(feeds, build(inputs));
}

// Another input that most ops take as well: floats shrink, and others are reversed.
NDArray Varied(const NDArray& array) {
  if (!IsFloat(array.dtype())) return array.rank() == 0 ? array : array.Slice(0, {.step = -1});
  std::vector<double> values = array.ToVector<double>();
  for (double& x : values) x *= 0.875;
  return NDArray::From(array.shape(), values).Cast(array.dtype());
}

}  // namespace

std::optional<std::string> CheckVectorized(const Build& build, const Arrays& inputs,
                                           const std::vector<size_t>& batched) {
  Arrays others = inputs;
  for (const size_t i : batched) others[i] = Varied(inputs[i]);
  std::array<Arrays, 2> expected = {Evaluate(build, inputs)};
  try {
    expected[1] = Evaluate(build, others);
  } catch (const Error&) {  // The op does not take them, so the first example serves twice.
    others = inputs;
    expected[1] = expected[0];
  }

  const auto of_both = [&](const Variables& given) {
    Variables examples;
    for (const size_t i : batched) examples.push_back(given[i]);
    return Vectorize(examples, [&](const Variables& example) {
      Variables one = given;
      for (size_t k = 0; k < batched.size(); ++k) one[batched[k]] = example[k];
      return build(one);
    });
  };
  Arrays piled = inputs;
  for (const size_t i : batched) piled[i] = Pile({inputs[i], others[i]});
  Arrays results;
  try {
    results = Evaluate(of_both, piled);
  } catch (const Error& error) {
    // Results that differ in shape cannot be stacked.
    const bool are_alike =
        std::ranges::equal(expected[0], expected[1], {}, &NDArray::shape, &NDArray::shape);
    if (!are_alike && error.code() == ErrorCode::kShapeMismatch) return std::nullopt;
    throw;
  }

  for (size_t i = 0; i < results.size(); ++i) {
    for (const int example : {0, 1}) {
      const NDArray& wanted = expected[example][i];
      const double allowed = wanted.dtype() == DataType::kFloat64 ? 1e-9 : 1e-4;
      if (const auto difference = DescribeDifference(
              results[i].At(example), wanted, {allowed, allowed * (1 + Magnitude(wanted))})) {
        return Text("result ", i, " of example ", example,
                    " is not what it is alone: ", *difference);
      }
    }
  }
  return std::nullopt;
}

}  // namespace cotangent
