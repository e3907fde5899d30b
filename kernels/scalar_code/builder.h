// Writes scalar code, and optimises it on the way: constants are folded, common subexpressions are
// merged, and what does not change in a loop is moved before it. No result changes by that, not
// even a NaN or the sign of a zero.

#ifndef COTANGENT_KERNELS_SCALAR_CODE_BUILDER_H_
#define COTANGENT_KERNELS_SCALAR_CODE_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "cotangent/kernels/scalar_code/arithmetic.h"
#include "cotangent/kernels/scalar_code/code.h"

namespace cotangent {

class ScalarCodeBuilder {
 public:
  using Value = ScalarCode::Value;
  using Values = std::vector<Value>;
  static constexpr Value kNone = ScalarCode::kNone;

  // Element `offset + stride * index` of a buffer. The index is an int64, or absent.
  struct Element {
    int buffer;
    int64_t offset;
    Value index = kNone;
    int64_t stride = 0;
  };

  ScalarCodeBuilder();
  ScalarCodeBuilder(const ScalarCodeBuilder&) = delete;
  ScalarCodeBuilder& operator=(const ScalarCodeBuilder&) = delete;

  DataType TypeOf(Value value) const { return code_[value].dtype; }
  // The bits of a constant, and nothing for any other value.
  std::optional<ScalarBits> Known(Value value) const;

  Value Constant(ScalarBits bits, DataType dtype);
  Value Number(double number, DataType dtype) { return Constant(BitsOf(number, dtype), dtype); }
  Value Integer(int64_t number) { return Constant(number, DataType::kInt64); }

  // Any op but a cast or a select.
  Value Compute(ScalarOp op, Value a, Value b = kNone);
  Value Cast(Value x, DataType dtype);
  Value Select(Value condition, Value if_true, Value if_false);
  Value MultiplyAdd(Value a, Value b, Value c);

  // A buffer that the code writes is added in the block of its stores, or in one around that. Each
  // pass through that block writes an element at most once, and before it is loaded.
  int AddBuffer(int64_t row_stride, bool is_written);
  Value Load(Element element, DataType dtype);
  void Store(Element element, Value value);
  void Check(Value condition, Value detail, ScalarCode::Failure failure);

  // The results of the branch that `condition` chooses.
  using Branch = absl::FunctionRef<Values()>;
  Values If(Value condition, Branch if_true, Branch if_false);
  // The state for which `condition` first fails.
  Values Loop(const Values& initial, absl::FunctionRef<Value(const Values&)> condition,
              absl::FunctionRef<Values(const Values&)> body);

  ScalarCode Finish(int64_t rows = 1) &&;

 private:
  using Instruction = ScalarCode::Instruction;

  // The whole code, a branch or a loop.
  struct Block {
    int id;
    bool is_loop;
    Values values;
  };
  // A block, by its place among the open ones and by its id.
  struct Scope {
    int depth;
    int block;
  };
  // Hashes and compares values by their instructions.
  struct ByInstruction {
    const ScalarCode* code;

    size_t operator()(Value value) const;
    bool operator()(Value a, Value b) const { return (*code)[a] == (*code)[b]; }
  };

  int depth() const { return static_cast<int>(blocks_.size()) - 1; }
  bool IsVisible(Value value) const;
  void Open(bool is_loop);
  void Close();
  Value Append(const Instruction& instruction, int to_depth);
  Value Append(const Instruction& instruction) { return Append(instruction, depth()); }
  // For an instruction without effects: an equal one that is visible, or else a new one.
  Value Pure(const Instruction& instruction, int least_depth = 0);
  Value Phi(Value a, Value b);

  bool Is(Value value, double number) const;
  bool Computes(Value value, ScalarOp op) const;
  bool MayBeNegativeZero(const Instruction& instruction) const;
  // `x` if the value is `x + 0`, which differs from `x` only for -0; and otherwise the value.
  Value BeforeAddedZero(Value value) const;
  // Each of these gives `kNone` if it has nothing to change.
  Value InOtherOps(ScalarOp op, Value a, Value b);
  Value SimplerLogic(ScalarOp op, Value a, Value b);
  Value SimplerSum(ScalarOp op, Value a, Value b);
  Value SimplerProduct(ScalarOp op, Value a, Value b);
  Value SimplerQuotient(Value a, Value b);
  Value Simpler(ScalarOp op, Value a, Value b);

  ScalarCode code_;                         // In the order of creation.
  std::vector<Scope> scopes_;               // By value.
  std::vector<bool> may_be_negative_zero_;  // By value.
  std::vector<int> buffer_depths_;
  std::vector<Block> blocks_;
  int block_count_ = 0;
  absl::flat_hash_set<Value, ByInstruction, ByInstruction> expressions_;
};

}  // namespace cotangent

#endif  // COTANGENT_KERNELS_SCALAR_CODE_BUILDER_H_
