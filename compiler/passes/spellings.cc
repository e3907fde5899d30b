#include "cotangent/compiler/passes/spellings.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

std::optional<double> UniformValueOf(const NDArray& array) {
  // Exporters write out a scale of ones in full, but nothing much larger.
  constexpr int64_t kMostElements = 1 << 14;
  if (array.size() == 0 || array.size() > kMostElements || array.dtype() == DataType::kString) {
    return std::nullopt;
  }
  const std::vector<double> all = array.Cast(DataType::kFloat64).ToVector<double>();
  return std::ranges::count(all, all[0]) == array.size() ? std::optional(all[0]) : std::nullopt;
}

bool AreSameWithin(const SDVariable& a, const SDVariable& b, int depth) {
  if (a.Is(b)) return true;
  if (a.type() != b.type() || depth == 0) return false;
  const std::optional<NodeView> first = ProducerOf(a);
  const std::optional<NodeView> second = ProducerOf(b);
  if (!first || !second || a.op() != b.op() || first->output_count() != 1 ||
      !first->node().regions.empty() || first->descriptor().kernel ||
      !Identical(first->attributes(), second->attributes())) {
    return false;
  }
  return std::ranges::equal(
      first->inputs(), second->inputs(),
      [&](const SDVariable& x, const SDVariable& y) { return AreSameWithin(x, y, depth - 1); });
}

}  // namespace

std::optional<double> UniformValueOf(const SDVariable& x) {
  std::vector<DataType> casts;
  SDVariable source = BeforeReshapes(x);
  while (IsOneOf(source.op(), {ops::kBroadcastTo, ops::kCast})) {
    if (source.op() == ops::kCast) casts.push_back(source.dtype());
    source = BeforeReshapes(ProducerOf(source)->input());
  }
  std::optional<double> value;
  if (source.op() == ops::kLiteral)
    value = UniformValueOf(ProducerOf(source)->Get<NDArray>("value"));
  if (source.kind() == VariableKind::kConstant)
    value = UniformValueOf(*source.ir().value(source.id()).array);
  if (!value || !std::ranges::all_of(casts, IsFloat)) return std::nullopt;
  for (const DataType dtype : casts | std::views::reverse)
    value = NDArray::Scalar(*value).Cast(dtype).Item<double>();
  return value;
}

Pattern Uniform(double number) {
  return patterns::Where(patterns::Any(),
                         [number](const SDVariable& x) { return UniformValueOf(x) == number; });
}

bool AreSame(const SDVariable& a, const SDVariable& b) {
  constexpr int kDepth = 3;
  return AreSameWithin(a, b, kDepth);
}

}  // namespace cotangent
