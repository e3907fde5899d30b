// What a back end gives the compiler. Internal.

#ifndef COTANGENT_COMPILER_TARGET_H_
#define COTANGENT_COMPILER_TARGET_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "cotangent/compiler/cluster.h"
#include "cotangent/compiler/plan/plan_builder.h"
#include "cotangent/compiler/row_chain.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/kernels/scalar_code/code.h"
#include "cotangent/kernels/scalar_program.h"

namespace cotangent {

// Adds a node's steps to a plan, and binds its outputs.
using LowerNode = std::function<void(PlanBuilder&, const NodeView&)>;

// A back end's kernel for one op.
struct KernelRule {
  // The elementwise work that may join the node in `PlanBuilder::cluster`. A lowering has to
  // compute a prologue. An epilogue that it leaves unbound becomes a step of its own.
  enum class Fusion : uint8_t { kNone, kPrologue, kEpilogue };

  OpHandle op;
  // If no rule accepts a node, a composite is expanded and a primitive goes to the fallback. This
  // is asked before and after simplification, and must look at types and attributes alone.
  std::function<bool(const NodeView&)> accepts;
  LowerNode lower;
  Fusion fusion = Fusion::kNone;
  // Whether the op computes 16-bit floats in float32, between casts.
  bool widens = false;
  // For a `_grad` op: whether the kernel reads the first result of the forward node. If not, an
  // epilogue may overwrite that result.
  bool reads_forward_result = true;
  // Adds a step that throws if the kernel cannot take the values of its integer operands.
  LowerNode check_integers;
};

using KernelRules = std::vector<KernelRule>;

// A back end's rules by op, in the order in which they are tried.
class KernelTable {
 public:
  explicit KernelTable(std::initializer_list<KernelRules (*)()> families);

  const KernelRules& For(const OpDescriptor& op) const;

 private:
  std::map<std::string_view, KernelRules> rules_;
  KernelRules none_;
};

// A row chain, with its tiles compiled for one thread each.
struct TiledStep {
  struct Operand {
    Tensor tensor;
    int64_t tile_stride;  // In bytes, from one tile's part to the next one's.
    bool is_summed = false;
  };

  int64_t tiles;
  // One for all the tiles, or a second for a smaller last one. Both take the operands in order.
  std::vector<Plan> plans;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
};

// Scalar code, with the tensor that each of its buffers is.
struct ScalarCodeStep {
  ScalarCode code;
  Tensors reads;
  Tensors writes;  // These follow the reads among the code's buffers.
};

// How fast a target runs scalar code. The default asks for none.
struct ScalarCodeSpeed {
  double instruction_ns = 0;
  int lanes = 1;  // The rows of a batch that one instruction computes.
};

// A default one has no kernels, and serves to expand every composite.
struct Target {
  // The rule that lowers a node, or null. No rule for a composite sees an empty array.
  const KernelRule* FindRule(const NodeView& op) const;
  // Whether the node has 16-bit floats and is to be computed in float32.
  bool Widens(const NodeView& op) const;

  const KernelTable* kernels = nullptr;
  // Whether the rules for primitives take empty arrays.
  bool takes_empty_arrays = false;
  // Whether every op that multiplies `widens`.
  bool widens_products = false;
  // Whether it has kernels for the products of ops/quantization, which read operands as they are
  // stored; and whether it gains by having both operands of a product in bfloat16.
  bool has_narrow_products = false;
  bool multiplies_bfloat16 = false;
  RowTiling row_tiling;
  ScalarCodeSpeed scalar_code;

  // Whether its scalar programs have that op, on operands of that type.
  std::function<bool(ScalarOp, DataType)> has_scalar_op;
  // Computes primitives of constants during compilation.
  HostKernel evaluate;
  // The builder knows how the device copies, and how it places buffers.
  std::function<std::unique_ptr<PlanBuilder>(const Function&)> new_builder;

  std::function<void(PlanBuilder&, const ElementwiseGroup&)> lower_elementwise;
  std::function<void(PlanBuilder&, TiledStep)> lower_tiles;  // If there is a `row_tiling`.
  std::function<void(PlanBuilder&, ScalarCodeStep)> lower_scalar_code;  // If it has `scalar_code`.
  LowerNode lower_control_flow;
  // For a primitive that no rule accepts: runs its reference kernel.
  LowerNode lower_fallback;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_TARGET_H_
