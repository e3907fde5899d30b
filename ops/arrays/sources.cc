#include "cotangent/ops/arrays/sources.h"

#include <cmath>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/type_rules.h"

namespace cotangent {
namespace {

// Far above any rank, and low enough that a mistaken argument is refused and not expanded.
constexpr int64_t kMostLiftedElements = 1024;

const OpDescriptor& kLiteral = RegisterOp({
    .name = "literal",
    .summary = "An array that is part of the computation, such as the 2 in 2 * x.",
    .operands = {0},
    .attributes = {{"value", AttributeType::kArray}},
    .infer = [](const NodeView& op) -> Types { return {TypeOf(op.Get<NDArray>("value"))}; },
    .differentiable = false,
});

const OpDescriptor& kDimValues = RegisterOp({
    .name = "dim_values",
    .summary = "A vector of the values that symbolic sizes take in this run.",
    .operands = {0},
    .attributes = {{"dims", AttributeType::kDims}, {"dtype", AttributeType::kDataType}},
    .infer = [](const NodeView& op) -> Types {
      return {{op.Get<DataType>("dtype"), {op.Get<Dims>("dims").size()}}};
    },
    .decompose = [](const NodeView& op, const Variables&) -> Variables {
      const Shape values = op.Ints("dims");
      const NDArray array = NDArray::From<int64_t>({std::ssize(values)}, values);
      const DataType dtype = op.Get<DataType>("dtype");
      const NDArray cast = array.Cast(dtype);
      for (int64_t i = 0; i < cast.size() && dtype != DataType::kBool; ++i) {
        if (IsFloat(dtype) ? std::isinf(cast.Get({i})) : cast.Get({i}) != array.Get({i})) {
          Fail(ErrorCode::kOutOfRange, "the size ", values[i], " does not fit ", dtype, ".");
        }
      }
      return {Literal(op.ir(), cast)};
    },
    .differentiable = false,
});

const OpDescriptor& kArange = RegisterOp({
    .name = "arange",
    .summary = "0, 1, ..., count - 1.",
    .operands = {0},
    .attributes = {{"count", AttributeType::kDim}, {"dtype", AttributeType::kDataType}},
    .infer = [](const NodeView& op) -> Types {
      RequireAtLeast({op.Get<Dim>("count")}, 0, "the count");
      if (op.Get<DataType>("dtype") == DataType::kString) {
        Fail(ErrorCode::kTypeMismatch, "it cannot count in strings.");
      }
      return {{op.Get<DataType>("dtype"), {op.Get<Dim>("count")}}};
    },
    .differentiable = false,
});

int64_t LiftedCount(const SDVariable& x) {
  RequireType(x, TypeClass::kInteger);
  const Dim count = Product(x.shape());
  if (x.rank() > 1 || !count.is_constant()) {
    Fail(ErrorCode::kShapeMismatch, "it needs a scalar, or a vector of a fixed length, but ", x,
         ".");
  }
  if (count.value() > kMostLiftedElements) {
    Fail(ErrorCode::kLimitExceeded, "it takes up to ", kMostLiftedElements, " elements, but ", x,
         ".");
  }
  return count.value();
}

const OpDescriptor& kAsDims = RegisterOp({
    .name = "as_dims",
    .summary = "Binds symbols to the elements of an integer vector, for use as sizes or axes.",
    .attributes = {{"symbols", AttributeType::kDims}},
    .infer = [](const NodeView& op) -> Types {
      SymbolSet fresh;
      for (const Dim& symbol : op.Get<Dims>("symbols")) {
        const std::string_view name = SymbolName(symbol).value_or("");
        const SymbolSource* source = op.ir().FindSymbol(name);
        const bool taken = source && source->value != op.input().id();
        if (!IsLifted(name) || taken || !fresh.emplace(name).second) {
          Fail(ErrorCode::kInvalidArgument, symbol, " is not a new value symbol.");
        }
      }
      if (std::ssize(fresh) != LiftedCount(op.input())) {
        Fail(ErrorCode::kShapeMismatch, "there are ", fresh.size(), " symbols, but ", op.input(),
             ".");
      }
      return {};
    },
    .differentiable = false,
    .defines_symbols = true,
});

}  // namespace

SDVariable Literal(Ir& ir, NDArray value) {
  return ir.AddNode({&kLiteral, {}, {{"value", std::move(value)}}}).front();
}

SDVariable DimValues(Ir& ir, Dims dims, DataType dtype) {
  return ir.AddNode({&kDimValues, {}, {{"dims", std::move(dims)}, {"dtype", dtype}}}).front();
}

SDVariable Full(Ir& ir, const TensorType& type, double value) {
  const Ir::Transaction transaction(ir);
  const SDVariable scalar = Literal(ir, NDArray::Full({}, value, type.dtype));
  return type.shape.empty() ? scalar : BroadcastTo({scalar, {}}, type.shape);
}

SDVariable Arange(Ir& ir, const Dim& count, DataType dtype) {
  return ir.AddNode({&kArange, {}, {{"count", count}, {"dtype", dtype}}}).front();
}

SDVariable Full(Graph& graph, const Dims& shape, double value, DataType dtype) {
  return Full(graph.ir(), {dtype, shape}, value);
}

SDVariable Arange(Graph& graph, const Dim& count, DataType dtype) {
  const Ir::Transaction transaction(graph.ir());
  return WithinType(Arange(graph.ir(), count, dtype), 0, MaxDim(count - 1, 0));
}

SDVariable ZerosLike(const Input& x) { return Full(x.ir(), x.type(), 0); }
SDVariable OnesLike(const Input& x) { return Full(x.ir(), x.type(), 1); }
SDVariable ShapeOf(const Input& x) { return DimValues(x.ir(), x.shape(), DataType::kInt64); }

Dims AsDims(const Input& integers) {
  Ir& ir = integers.ir();
  Dims symbols(BeforeNode(kAsDims, integers.location(), [&] { return LiftedCount(integers); }));
  const Value& value = ir.value(integers.id());
  if (value.kind == VariableKind::kConstant) return ToDims(value.array->ToVector<int64_t>());
  if (value.producer != kNoNode && ir.node(value.producer).op == &kDimValues) {
    return NodeView(ir, ir.node(value.producer)).Get<Dims>("dims");
  }
  for (Dim& symbol : symbols) symbol = ir.NewValueSymbol();
  ApplyAll(kAsDims, {&integers, 1}, {{"symbols", symbols}});
  return symbols;
}

}  // namespace cotangent
