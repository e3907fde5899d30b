#include "cotangent/ops/special/derivative_family.h"

#include <utility>

#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/rules/transform_rules.h"

namespace cotangent {
namespace {

Types BroadcastFloats(const NodeView& op) {
  RequireFloats(op.inputs());
  return {{op.input().dtype(), ElementwiseShape(op)}};
}

void CheckOrders(const NodeView& op, const std::vector<std::string>& orders, int highest) {
  int64_t left = highest;
  for (const std::string& name : orders) {
    const int64_t order = op.Get<int64_t>(name);
    if (order < 0) {
      Fail(ErrorCode::kInvalidArgument, "the order must be 0 or more, not ", order, ".");
    }
    if (order > left) {
      Fail(ErrorCode::kUnsupported, "there are no derivatives beyond order ", highest, ".");
    }
    left -= order;
  }
}

}  // namespace

const OpDescriptor& SmoothOp(OpDescriptor op, Formula formula, Slope slope) {
  if (!op.infer) op.infer = BroadcastFloats;
  op.decompose =
      OverFloats([formula = std::move(formula)](const NodeView& node, const Variables& in) {
        const SDVariable y = formula(node, in);
        const Dims shape = ElementwiseShape(node);
        return y.shape() == shape ? y : BroadcastTo(y, shape);
      });
  op.gradient = PerInput([slope](const Backward& node, int i) {
    return SumTo(ChainMul(node.cotangent(), slope(node, i)), node.input(i).shape());
  });
  op.tangent = [slope = std::move(slope)](const ForwardNode& node) {
    return SumOverInputs(node, [&](int i) { return ChainMul(node.tangent(i), slope(node, i)); });
  };
  op.elementwise = true;
  return RegisterOp(std::move(op));
}

const OpDescriptor& DerivativeFamily(OpDescriptor op, std::vector<std::string> orders, int highest,
                                     Formula formula) {
  op.operands = {static_cast<int>(orders.size())};
  for (const std::string& name : orders) {
    op.attributes.push_back({name, AttributeType::kInt, int64_t{0}});
  }
  op.infer = [orders, highest](const NodeView& node) {
    CheckOrders(node, orders, highest);
    return BroadcastFloats(node);
  };
  const Slope raise_order = [orders = std::move(orders)](const NodeView& node, int i) {
    Attributes raised = node.attributes();
    raised[orders[i]] = node.Get<int64_t>(orders[i]) + 1;
    return ApplyAll(node.descriptor(), AsInputs(node.inputs()), std::move(raised)).front();
  };
  return SmoothOp(std::move(op), std::move(formula), raise_order);
}

Formula InBlocks(Formula formula) {
  return [formula = std::move(formula)](const NodeView& op, const Variables& inputs) {
    constexpr int64_t kBlockBytes = int64_t{64} * 1024;
    const int64_t block = kBlockBytes / SizeOf(inputs[0].dtype());
    const Dims shape = ElementwiseShape(op);
    const Dim count = Product(shape);
    if (!count.is_constant() || count.value() <= 2 * block) return formula(op, inputs);

    const int64_t blocks = (count.value() + block - 1) / block;
    const int64_t length = (count.value() + blocks - 1) / blocks;
    Variables sequences;
    for (const SDVariable& x : inputs) {
      if (x.rank() == 0) continue;
      const SDVariable flat = Reshape(BroadcastTo(x, shape), {count});
      sequences.push_back(Reshape(WithSize(flat, 0, blocks * length), {blocks, length}));
    }
    const auto one_block = [&](const Variables& /*state*/, const Variables& elements) {
      Variables parts = inputs;
      auto next = elements.begin();
      for (SDVariable& x : parts) x = x.rank() == 0 ? x : *next++;
      return ScanResult{.outputs = {formula(op, parts)}};
    };
    const SDVariable stacked = Scan({}, sequences, one_block).outputs.front();
    return Reshape(WithSize(Reshape(stacked, {blocks * length}), 0, count), shape);
  };
}

int OrderOf(const NodeView& op, std::string_view name) {
  return static_cast<int>(op.Get<int64_t>(name));
}

}  // namespace cotangent
