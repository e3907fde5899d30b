#include "cotangent/ops/rules/op_families.h"

#include <algorithm>
#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

OpDescriptor Elementwise(std::string name, std::string summary, int arity, TypeClass allowed,
                         bool gives_bool) {
  const auto infer = [=](const NodeView& op) -> Types {
    for (const SDVariable& x : op.inputs()) {
      RequireType(x, allowed);
      RequireSameType(op.input(), x);
    }
    return {{gives_bool ? DataType::kBool : op.input().dtype(), ElementwiseShape(op)}};
  };
  return {.name = std::move(name),
          .summary = std::move(summary),
          .operands = {arity},
          .infer = infer,
          .differentiable = false,
          .elementwise = true};
}

// The number as a scalar of that type, which must hold it unless it is a float.
NDArray Typed(const NDArray& number, DataType dtype) {
  NDArray typed = number.Cast(dtype);
  if (!IsFloat(dtype) && typed.Item<double>() != number.Item<double>()) {
    Fail(ErrorCode::kTypeMismatch, "the number ", number,
         " does not fit the other operand's type, ", dtype, ".\nConvert that operand with Cast.");
  }
  return typed;
}

SDVariable Resolve(const Operand::Value& value, Ir& ir, DataType dtype) {
  if (const auto* variable = std::get_if<SDVariable>(&value)) return *variable;
  if (const auto* real = std::get_if<double>(&value)) {
    return Literal(ir, Typed(NDArray::Scalar(*real), dtype));
  }
  if (const auto* natural = std::get_if<uint64_t>(&value)) {
    return Literal(ir, Typed(NDArray::Scalar(*natural), dtype));
  }
  const Dim& dim = std::get<Dim>(value);
  return dim.is_constant() ? Literal(ir, Typed(NDArray::Scalar(dim.value()), dtype))
                           : Reshape(DimValues(ir, {dim}, dtype), {});
}

Types BackwardTypes(const NodeView& op) {
  const Node forward = ForwardNodeOf(op);
  const Types expected = InferTypes({op.ir(), forward});
  for (int i = forward.operand_count; i < op.input_count(); ++i) {
    const SDVariable given = op.input(i);
    const TensorType& type = expected[(i - forward.operand_count) % expected.size()];
    if (given.dtype() != type.dtype || !MayBeEqual(given.shape(), type.shape)) {
      Fail(ErrorCode::kShapeMismatch, "expected ", type, " from ", forward.op->name, ", but ",
           given, ".");
    }
  }
  Types types = TypesOf(op.ir().Handles(forward.inputs));
  std::erase_if(types, [](const TensorType& type) { return !IsFloat(type.dtype); });
  return types;
}

Variables FusedGradient(const Backward& op, int saved) {
  const int primary = op.output_count() - saved;
  if (std::any_of(op.cotangents().begin() + primary, op.cotangents().end(),
                  std::mem_fn(&SDVariable::valid))) {
    return op.ThroughDecomposition();
  }
  Variables inputs = op.inputs();
  for (const SDVariable& output : op.outputs()) inputs.push_back(output);
  for (int i = 0; i < primary; ++i) {
    inputs.push_back(op.cotangent(i).valid() ? op.cotangent(i) : ZerosLike(op.output(i)));
  }
  const Variables floats =
      ApplyAll(FindOp(op.descriptor().name + "_grad"), AsInputs(inputs), op.attributes());
  Variables cotangents;
  auto next = floats.begin();
  for (const SDVariable& x : op.inputs()) {
    cotangents.push_back(IsFloat(x.dtype()) ? *next++ : SDVariable());
  }
  return cotangents;
}

}  // namespace

GradientRule PerInput(std::function<SDVariable(const Backward&, int)> rule) {
  return [rule = std::move(rule)](const Backward& op) {
    Variables cotangents(op.input_count());
    for (int i = 0; i < op.input_count(); ++i) {
      if (op.Needs(i)) cotangents[i] = rule(op, i);
    }
    return cotangents;
  };
}

Dims ElementwiseShape(const NodeView& op) {
  std::optional<Dims> shape = Dims();
  for (int i = 0; i < op.input_count() && shape; ++i) {
    shape = BroadcastShapes(*shape, op.input(i).shape());
  }
  if (shape) return *std::move(shape);
  std::string all;
  for (const SDVariable& x : op.inputs()) all += Text(all.empty() ? "" : ", ", x);
  Fail(ErrorCode::kShapeMismatch, "the shapes do not broadcast: ", all,
       ".\nCounting from the last axis, sizes must be equal or 1.");
}

const OpDescriptor& ElementwiseOp(std::string name, std::string summary, int arity,
                                  TypeClass allowed, Chain chain) {
  OpDescriptor op = Elementwise(std::move(name), std::move(summary), arity, allowed, false);
  if (chain) {
    op.differentiable = true;
    op.gradient = PerInput([chain](const Backward& node, int i) {
      return SumTo(chain(node.cotangent(), node, i), node.input(i).shape());
    });
    op.tangent = [chain = std::move(chain)](const ForwardNode& node) {
      return SumOverInputs(node, [&](int i) { return chain(node.tangent(i), node, i); });
    };
  }
  return RegisterOp(std::move(op));
}

const OpDescriptor& PredicateOp(std::string name, std::string summary, int arity,
                                TypeClass allowed) {
  return RegisterOp(Elementwise(std::move(name), std::move(summary), arity, allowed, true));
}

const OpDescriptor& UnaryFloatOp(std::string name, std::string summary,
                                 SDVariable (*slope)(const SDVariable&, const SDVariable&)) {
  return ElementwiseOp(std::move(name), std::move(summary), 1, TypeClass::kFloat,
                       [slope](const SDVariable& g, const NodeView& op, int) {
                         return ChainMul(g, slope(op.input(), op.output()));
                       });
}

const OpDescriptor& FusedOp(OpDescriptor forward, int outputs, int saved) {
  forward.saved_outputs = [saved](const NodeView&) { return saved; };
  forward.gradient = [saved](const Backward& op) { return FusedGradient(op, saved); };
  const OpDescriptor& op = RegisterOp(std::move(forward));
  const int extra = 2 * outputs - saved;
  RegisterOp({.name = op.name + "_grad",
              .summary = "The gradient of " + op.name + ", as one op.",
              .operands = {op.operands.least + extra, op.operands.most + extra},
              .attributes = op.attributes,
              .infer = BackwardTypes,
              .backward_of = &op,
              .forward_outputs = outputs});
  return op;
}

SDVariable ApplyToOperands(const OpDescriptor& op, std::vector<Input> inputs,
                           std::initializer_list<Operand> operands) {
  const std::source_location location = operands.begin()->location();
  const auto first = [&]<typename T>(T) -> const T* {
    for (const Operand& x : operands) {
      if (const T* held = std::get_if<T>(&x.value())) return held;
    }
    return nullptr;
  };
  const SDVariable* like = first(SDVariable());
  Ir& ir = *BeforeNode(op, location, [&] {
    if (!like && inputs.empty()) {
      Fail(ErrorCode::kInvalidArgument, "at least one operand must be an SDVariable.");
    }
    return like ? &like->ir() : &inputs.front().ir();
  });
  const DataType dtype = like              ? like->dtype()
                         : first(double{}) ? DefaultFloatType()
                                           : DataType::kInt64;

  const Ir::Transaction transaction(ir);
  const Ir::ScopedOrigin origin(ir, location);
  BeforeNode(op, location, [&] {
    for (const Operand& x : operands) inputs.emplace_back(Resolve(x.value(), ir, dtype), location);
  });
  return ApplyAll(op, inputs).front();
}

SDVariable ApplyBinary(const OpDescriptor& op, const Operand& a, const Operand& b) {
  return ApplyToOperands(op, {}, {a, b});
}

SDVariable CastLike(const SDVariable& x, const SDVariable& like) {
  return x.dtype() == like.dtype() ? x : Cast(x, like.dtype());
}

SDVariable InWideFloat(const SDVariable& x, const std::function<SDVariable(SDVariable)>& body) {
  return SizeOf(x.dtype()) > 2 ? body(x) : Cast(body(Cast(x, DataType::kFloat32)), x.dtype());
}

Variables InWideFloat(const Variables& inputs,
                      const std::function<Variables(const Variables&)>& body) {
  const auto is_float = [](const SDVariable& x) { return IsFloat(x.dtype()); };
  const auto first = std::ranges::find_if(inputs, is_float);
  if (first == inputs.end() || SizeOf(first->dtype()) > 2) return body(inputs);
  Variables values = inputs;
  for (SDVariable& x : values) {
    if (is_float(x) && SizeOf(x.dtype()) == 2) x = Cast(x, DataType::kFloat32);
  }
  values = body(values);
  for (SDVariable& y : values) {
    if (is_float(y)) y = CastLike(y, *first);
  }
  return values;
}

}  // namespace cotangent
