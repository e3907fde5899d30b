#include "cotangent/codegen/sizes/fix_sizes.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "cotangent/codegen/sizes/size_fixer.h"
#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/reference/reference_backend.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/guards.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent::codegen {

namespace {

// The nodes in order, but with those last that only arrange the results. Such a node would
// otherwise end the unrolled code before it, and a Jacobian and a Hessian could share no
// arithmetic.
std::vector<NodeId> ArrangingLast(const Ir& ir, std::vector<NodeId> nodes) {
  absl::flat_hash_set<ValueId> read_early;
  absl::flat_hash_set<NodeId> late;
  for (const NodeId id : std::views::reverse(nodes)) {
    const NodeView op(ir, ir.node(id));
    if (op.IsOneOf({ops::kGather, ops::kScatterAdd, ops::kConcat, ops::kReshape, ops::kIdentity}) &&
        !read_early.contains(op.output().id())) {
      late.insert(id);
    } else {
      read_early.insert(op.node().inputs.begin(), op.node().inputs.end());
    }
  }
  std::ranges::stable_partition(nodes, [&](NodeId id) { return !late.contains(id); });
  return nodes;
}

}  // namespace

SizeFixer::SizeFixer(const Ir& from, const SizeOptions& options, Obstacles& obstacles)
    : from_(from),
      options_(options),
      obstacles_(obstacles),
      to_(Ir::Create(Ir::Purpose::kCompiled)),
      cloner_(from, *to_, options.sizes) {}

Function SizeFixer::Run(const Function& function) {
  Function fixed = {.ir = to_};
  for (const SDVariable& x : from_.Handles(function.inputs)) {
    const SDVariable copy =
        to_->AddSource({x.name(), cloner_.Translate(x.type()), VariableKind::kPlaceholder});
    cloner_.Map(x.id(), fixed.inputs.emplace_back(copy.id()));
  }
  const Needs needs(from_, kRootRegion, function.Results());
  for (const ValueId id : from_.sources()) {
    if (!needs.values.contains(id)) continue;
    const Value& source = from_.value(id);
    if (source.type.dtype == DataType::kString)
      obstacles_.Add(NameOf(source.kind), source.name, "C has no arrays of strings");
    if (cloner_.Find(id) != kNoValue) continue;
    const Node literal = {&ops::kLiteral.descriptor(), {}, {{"value", source.array.value()}}};
    cloner_.Map({&id, 1}, to_->AddNode(literal, {&source.name, 1}));
  }

  CopyRegion(kRootRegion, function.Results());
  for (const SDVariable& y : from_.Handles(function.outputs)) {
    if (IsOpen(y.shape())) obstacles_.Add("output", y.name(), "its size depends on data");
    fixed.outputs.push_back(CopyOf(y).id());
  }
  for (const auto [variable, value] : function.updates)
    fixed.updates.push_back({cloner_.Lookup(variable), cloner_.Lookup(value)});
  return fixed;
}

Variables SizeFixer::CopyRegion(RegionId region, const std::vector<ValueId>& results) {
  const Needs needs(from_, region, results);
  SymbolSet defined;
  for (const NodeId id :
       needs.has_inner_symbols ? needs.nodes : ArrangingLast(from_, needs.nodes)) {
    SymbolSet symbols;
    if (needs.has_inner_symbols) CollectFreeSymbols(from_, from_.node(id), symbols);
    for (const std::string& name : symbols) {
      if (IsLifted(name) && from_.FindSymbol(name)->region == region && defined.insert(name).second)
        DefineLifted(name);
    }
    Copy({from_, from_.node(id)}, needs.Wanted(from_.node(id)));
  }
  return cloner_.Lookup(results);
}

void SizeFixer::Copy(const NodeView& op, const std::vector<bool>& wanted) {
  const Node& node = op.node();
  const Ir::ScopedOrigin origin(*to_, node.location);
  if (op.Is(ops::kCond)) return CopyBranch(op, wanted);
  if (op.IsOneOf({ops::kScan, ops::kWhile})) return CopyLoop(op, wanted);
  if (!node.regions.empty()) return Inline(op, 0, wanted);
  if (op.Is(ops::kIsTraining))
    return cloner_.Map(node.outputs, {Literal(*to_, NDArray::Scalar(options_.training))});
  if (op.Is(ops::kLiteral) && op.output().dtype() == DataType::kString)
    obstacles_.Add(op, "C has no arrays of strings");

  Dims sizes = AttributeDims(node);
  for (const SDVariable& x : op.inputs()) sizes = Joined(std::move(sizes), x.shape());
  if (!IsOpen(sizes))
    return cloner_.Map(node.outputs, to_->AddNode(cloner_.Translate(node), {&NameOf(op), 1}));
  if (const SDVariable y = OnOpenArrays(op); y.valid()) return cloner_.Map(node.outputs, {y});
  Refuse(op, "a size or an axis of it depends on data");
}

// Arrays of any size will do for the rest of the search.
void SizeFixer::Refuse(const NodeView& op, std::string_view reason) {
  obstacles_.Add(op, reason);
  for (const SDVariable& y : op.outputs()) {
    TensorType type = y.type();
    for (Dim& size : type.shape) {
      size = IsOpen({size}) ? 1 : Capacity({size})[0];
      if (!size.is_constant()) size = 1;
    }
    cloner_.Map(y.id(), Undefined(*to_, type).id());
  }
}

void SizeFixer::DefineLifted(const std::string& symbol) {
  const SymbolSource& source = *from_.FindSymbol(symbol);
  const SDVariable integers = CopyOf(from_.Handle(source.value));
  const SDVariable value = As(At(Reshape(integers, {-1}), source.index), DataType::kInt64);
  const std::optional<NDArray> fixed = FixedValue(value);
  cloner_.Bind(symbol, fixed ? fixed->Item<int64_t>() : options_.max_iterations);
  open_.erase(symbol);
  if (!fixed) open_.emplace(symbol, value);
}

std::optional<NDArray> SizeFixer::FixedValue(const SDVariable& copy) {
  const auto is_fixed = [&](ValueId id) {
    const NodeId producer = to_->value(id).producer;
    return producer != kNoNode && is_fixed_[producer];
  };
  while (std::ssize(is_fixed_) < to_->node_count()) {
    const NodeView op(*to_, to_->node(static_cast<NodeId>(is_fixed_.size())));
    is_fixed_.push_back(!op.IsOneOf({ops::kUndefined, ops::kFail}) &&
                        std::ranges::all_of(op.node().inputs, is_fixed));
  }
  if (!is_fixed(copy.id())) return std::nullopt;
  const std::unique_ptr<Backend> reference = MakeReferenceBackend({.device = Device::kReference});
  return reference->Compile({to_, {}, {copy.id()}}, {})->Run({}).front();
}

bool SizeFixer::IsOpen(const Dims& sizes) const {
  if (open_.empty()) return false;
  SymbolSet symbols;
  CollectSymbols(sizes, symbols);
  return std::ranges::any_of(symbols,
                             [&](const std::string& name) { return open_.contains(name); });
}

Dims SizeFixer::Capacity(const Dims& sizes) const {
  return cloner_.Translate(TensorType{DataType::kBool, sizes}).shape;
}

void SizeFixer::Open(const Dim& symbol, const SDVariable& value) {
  open_.insert_or_assign(std::string(*SymbolName(symbol)), value);
}

SDVariable SizeFixer::ValueOf(const Dim& size) {
  const auto number = [&](int64_t value) { return Literal(*to_, NDArray::Scalar(value)); };
  if (!IsOpen({size})) return number(Capacity({size})[0].value());
  const auto of_atom = [&](const DimAtom& atom) {
    if (atom.function == DimFunction::kSymbol) {
      const auto entry = open_.find(atom.symbol);
      if (entry != open_.end()) return entry->second;
      return ValueOf(DimExpression::Sum(0, {{1, {std::make_shared<DimAtom>(atom)}}}));
    }
    SDVariable value = ValueOf(atom.arguments[0]);
    if (atom.function == DimFunction::kIsZero) return Cast(Equal(value, 0), DataType::kInt64);
    for (const Dim& argument : std::span(atom.arguments).subspan(1)) {
      const SDVariable other = ValueOf(argument);
      value = atom.function == DimFunction::kFloorDiv ? FloorDiv(value, other)
              : atom.function == DimFunction::kMax    ? Maximum(value, other)
                                                      : Select(Equal(value, 1), other, value);
    }
    return value;
  };
  SDVariable sum = number(DimExpression::Constant(size));
  for (const DimTerm& term : DimExpression::Terms(size)) {
    SDVariable product = number(term.coefficient);
    for (const auto& atom : term.factors) product *= of_atom(*atom);
    sum += product;
  }
  return sum;
}

Function FixSizes(const Function& function, const SizeOptions& options, Obstacles& obstacles,
                  bool& bounds_loops) {
  SizeFixer fixer(*function.ir, options, obstacles);
  Function fixed = fixer.Run(function);
  bounds_loops = fixer.bounds_loops();
  return fixed;
}

}  // namespace cotangent::codegen
