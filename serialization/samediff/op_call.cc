#include "cotangent/serialization/samediff/op_call.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent::samediff {
namespace {

template <typename T>
T Argument(const std::vector<T>& list, int i, const std::optional<T>& fallback,
           std::string_view what) {
  if (i >= 0 && i < std::ssize(list)) return list[i];
  if (fallback) return *fallback;
  Fail(ErrorCode::kCorruptData, "it needs ", what, ' ', i, ", but has only ", list.size(), ".");
}

}  // namespace

OpCall::OpCall(Graph& graph, ValueFolder& folder, const FileGraph& file, const FileNode& node,
               Variables inputs)
    : graph_(graph),
      folder_(folder),
      node_(node),
      inputs_(std::move(inputs)),
      dtype_(file.variables[node.outputs.front()].dtype.value_or(
          inputs_.empty() ? DataType::kFloat32 : inputs_.front().dtype())) {}

DataType OpCall::float_type() const {
  if (IsFloat(dtype_)) return dtype_;
  const auto first = std::ranges::find_if(inputs_, IsFloat, &SDVariable::dtype);
  return first == inputs_.end() ? DataType::kFloat64 : first->dtype();
}

SDVariable OpCall::input(int i) const { return Argument(inputs_, i, {}, "input"); }
SDVariable OpCall::real(int i) const { return As(input(i), float_type()); }
SDVariable OpCall::truth(int i) const { return As(input(i), DataType::kBool); }

SDVariable OpCall::whole(int i) const {
  return IsInteger(input(i).dtype()) ? input(i) : Cast(input(i), DataType::kInt64);
}

Dims OpCall::AsDims(int i) const {
  if (std::optional<Dims> known = Known(i)) return std::move(*known);
  const SDVariable x = input(i);
  if (!AllConstant(x.shape())) {
    Fail(ErrorCode::kUnsupported, "its sizes or axes must have a fixed number, but ", x, ".");
  }
  return cotangent::AsDims(x.rank() > 1 ? Reshape(whole(i), {-1}) : whole(i));
}

Dims OpCall::AsDims(int i, size_t count) const {
  Dims dims =
      AllConstant(input(i).shape()) ? AsDims(i) : cotangent::AsDims(Reshape(whole(i), {count}));
  if (dims.size() != count) {
    Fail(ErrorCode::kShapeMismatch, "it needs ", count, " numbers, but ", input(i), ".");
  }
  return dims;
}

int64_t OpCall::Int(int i, std::optional<int64_t> fallback) const {
  return Argument(node_.integers, i, fallback, "iArg");
}

double OpCall::Float(int i, std::optional<double> fallback) const {
  return Argument(node_.floats, i, fallback, "tArg");
}

bool OpCall::Bool(int i, bool fallback) const {
  return Argument<bool>(node_.bools, i, fallback, "bArg");
}

Dims OpCall::Ints(int first, std::optional<int64_t> count) const {
  Dims dims;
  for (int i = first; count ? i - first < *count : has_int(i); ++i) dims.emplace_back(Int(i));
  return dims;
}

double OpCall::Property(std::string_view name, std::optional<double> fallback) const {
  const auto found = node_.properties.find(name);
  if (found != node_.properties.end()) return found->second.front();
  if (fallback) return *fallback;
  Fail(ErrorCode::kCorruptData, "its property ", Quoted(name), " is missing.");
}

Dims OpCall::PropertyDims(std::string_view name) const {
  const auto found = node_.properties.find(name);
  if (found == node_.properties.end()) return {};
  return ToDims(NDArray::From({std::ssize(found->second)}, found->second).ToVector<int64_t>());
}

Dims OpCall::DimsOrInts(int i, int argument) const {
  return has_input(i) ? AsDims(i) : Ints(argument);
}

Dim OpCall::DimOrInt(int i, int argument, std::optional<int64_t> fallback) const {
  return has_input(i) ? AsDim(i) : Int(argument, fallback);
}

SDVariable OpCall::RealOrFloat(int i, int argument, std::optional<double> fallback) const {
  if (!has_input(i)) return Full(graph_, {}, Float(argument, fallback), float_type());
  return input(i).rank() == 0 ? real(i) : Reshape(real(i), {});
}

Variables Promoted(Variables variables) {
  if (variables.empty()) Fail(ErrorCode::kCorruptData, "it has no inputs.");
  const DataType widest =
      std::ranges::max(variables, {}, [](const SDVariable& x) {
        return std::tuple(IsFloat(x.dtype()), IsInteger(x.dtype()), SizeOf(x.dtype()));
      }).dtype();
  for (SDVariable& x : variables) x = As(x, widest);
  return variables;
}

int64_t Fixed(const Dim& dim) {
  if (dim.is_constant()) return dim.value();
  Fail(ErrorCode::kUnsupported, "one of its axes or counts is computed, but must be a constant.");
}

}  // namespace cotangent::samediff
