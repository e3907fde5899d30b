#include "cotangent/kernels/cpu/scalar_code/assembled_code.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "cotangent/kernels/cpu/scalar_code/lane_assembler.h"
#include "cotangent/kernels/cpu/scalar_code/register_allocator.h"
#include "cotangent/kernels/scalar_code/arithmetic.h"

namespace cotangent::cpu {
namespace {

using enum ScalarCode::Kind;
using Value = ScalarCode::Value;
using Instruction = ScalarCode::Instruction;
constexpr Value kNone = ScalarCode::kNone;

// Computes an op that has no instructions. The result replaces `a`.
void EvaluateLanes(ScalarOp op, DataType from, DataType to, ScalarBits* a, const ScalarBits* b,
                   int lanes) noexcept {
  const ScalarBits used = from == DataType::kBool ? 1 : ~ScalarBits{0};
  for (int lane = 0; lane < lanes; ++lane) {
    const ScalarBits result = Evaluate(op, from, to, a[lane] & used, b[lane] & used);
    a[lane] = to == DataType::kBool ? 0 - result : result;
  }
}

// Returns the sine.
double SineAndCosine(double x, double* cosine) noexcept {
  *cosine = std::cos(x);
  return std::sin(x);
}

// Whether the instruction is a cosine that the call for the sine before it has computed.
bool IsPairedCosine(const ScalarCode& code, Value at) {
  const auto computes = [&](Value value, ScalarOp op) {
    return code[value].kind == kCompute && code[value].op == op;
  };
  return code.rows == 1 && at < code.size() && computes(at, ScalarOp::kCos) &&
         computes(at - 1, ScalarOp::kSin) && code[at].operands == code[at - 1].operands;
}

std::vector<bool> FindCalls(const ScalarCode& code) {
  std::vector<bool> calls(code.size());
  for (Value at = 0; at < code.size(); ++at)
    calls[at] = code[at].kind == kCompute && !HasInstructions(code, code[at]);
  return calls;
}

// Whether every displacement and factor of the access fits an instruction.
bool IsNear(const ScalarCode& code, const Instruction& access) {
  constexpr int64_t kFar = int64_t{1} << 24;
  return (access.kind != kLoad && access.kind != kStore) ||
         std::max({std::abs(access.immediate) / 8, std::abs(access.stride),
                   std::abs(code.buffers[access.buffer].row_stride)}) < kFar;
}

// rbx has the buffers, rbp the frame, r13 the guard and r14 the first row. The frame holds the
// operands of a call, a copy of the registers for the guard's call, and then the values' homes.
// The code is never writable and executable at once.
class CodeAssembler : LaneAssembler {
 public:
  CodeAssembler(const ScalarCode& code, InstructionSet set, int lanes, int register_count,
                const Allocation& allocation)
      : LaneAssembler(set, lanes, kFixedBytes + kBytesPerStep * allocation.steps.size()),
        code_(code),
        allocation_(allocation),
        register_count_(register_count),
        first_home_(kCallSlots + (lanes == 1 ? register_count : 0)) {
    const std::array saved = {rbx, rbp, r12, r13, r14};
    endbr64();
    for (const Xbyak::Reg64& reg : saved) push(reg);
    mov(rbx, rdi);
    mov(rbp, rsi);
    mov(r14, rdx);
    mov(r13, rcx);
    mov(r12, ptr[rip + constants_address_]);
    for (const Allocation::Step& step : allocation.steps) Emit(step);
    mov(eax, AssembledCode::kFinished);
    L(exit_);
    if (lanes > 1) vzeroupper();
    for (const Xbyak::Reg64& reg : std::views::reverse(saved)) pop(reg);
    ret();
    EmitGuardCall();
    L(constants_address_);
    dq(reinterpret_cast<uintptr_t>(constants()));
    setProtectModeRE();
    assembled = {getCode<decltype(assembled.entry)>(), lanes,
                 int64_t{first_home_ + allocation.slot_count} * vector_bytes()};
  }

  AssembledCode assembled;

 private:
  static constexpr size_t kFixedBytes = 1024;
  static constexpr size_t kBytesPerStep = 192;
  static constexpr int kCallSlots = 2;

  // The two places that the markers of a branch or a loop jump to.
  struct Construct {
    Xbyak::Label other;  // The second branch, or the start of the loop.
    Xbyak::Label end;
  };

  Xbyak::RegExp Slot(int slot) const { return rbp + static_cast<size_t>(slot) * vector_bytes(); }

  Xbyak::Address HomeOf(Value value) {
    const Instruction& instruction = code_[value];
    if (instruction.kind != kConstant) return ptr[Slot(first_home_ + allocation_.slots[value])];
    return Constant(instruction.dtype == DataType::kBool ? -instruction.immediate
                                                         : instruction.immediate);
  }

  void Move(Place to, const Operand& from) {
    if (to.is_register()) return vmovaps(Vector(to.index), from);
    vmovaps(HomeOf(to.index), InRegister(from, 0));
  }

  // rax keeps the address of the latest buffer for the accesses that follow.
  Xbyak::RegExp AddressOf(const Instruction& access, const Operand* index) {
    const int64_t width = SizeOf(access.dtype);
    if (std::exchange(buffer_in_rax_, access.buffer) != access.buffer) {
      mov(rax, ptr[rbx + access.buffer * sizeof(void*)]);
      if (RowBytes(access) != 0) {
        imul(rdx, r14, static_cast<int>(RowBytes(access)));
        add(rax, rdx);
      }
    }
    if (!index) return rax + access.immediate * width;
    ToGeneral(rdx, *index);
    imul(rdx, rdx, static_cast<int>(access.stride * width));
    return rax + rdx + access.immediate * width;
  }

  int64_t RowBytes(const Instruction& access) const {
    return code_.buffers[access.buffer].row_stride * SizeOf(access.dtype);
  }

  template <typename Function>
  void Call(Function* function) {
    if (lanes() > 1) vzeroupper();
    mov(rax, reinterpret_cast<uintptr_t>(function));
    call(rax);
    buffer_in_rax_ = -1;
  }

  void CallEvaluate(const Instruction& instruction, const Register& y, const Operands& x) {
    vmovaps(ptr[Slot(0)], InRegister(*x[0], 0));
    vmovaps(ptr[Slot(1)], InRegister(*x[x[1] ? 1 : 0], 0));
    mov(edi, static_cast<int>(instruction.op));
    mov(esi, static_cast<int>(code_[instruction.operands[0]].dtype));
    mov(edx, static_cast<int>(instruction.dtype));
    lea(rcx, ptr[Slot(0)]);
    lea(r8, ptr[Slot(1)]);
    mov(r9d, lanes());
    Call(EvaluateLanes);
    Load(y, Slot(0), sizeof(ScalarBits), DataType::kInt64);
  }

  // From the first two registers to the first, in float64.
  void CallFunction(Value at) {
    const ScalarOp op = code_[at].op;
    if (lanes() > 1) {
      for (const int i : {0, 1}) vmovaps(ptr[Slot(i)], Vector(i));
      lea(rdi, ptr[Slot(0)]);
      lea(rsi, ptr[Slot(1)]);
      mov(rdx, rsi);
      mov(rcx, rdi);
      mov(r8d, lanes());
      Call(FindElementwiseLoop(op, DataType::kFloat64));
      vmovaps(Vector(0), ptr[Slot(0)]);
    } else if (IsPairedCosine(code_, at)) {
      vmovsd(xmm0, ptr[Slot(0)]);
    } else if (IsPairedCosine(code_, at + 1)) {
      lea(rdi, ptr[Slot(0)]);
      Call(SineAndCosine);
    } else {
      Call(LibraryFunctionOf(op));
    }
  }

  void EmitFunction(Value at, const Register& y, const Operands& x) {
    const bool is_narrow = code_[at].dtype == DataType::kFloat32;
    for (const int i : {1, 0}) {
      if (!x[i]) continue;
      is_narrow ? Cast(DataType::kFloat32, DataType::kFloat64, Vector(i), *x[i])
                : vmovaps(Vector(i), *x[i]);
    }
    CallFunction(at);
    is_narrow ? Cast(DataType::kFloat64, DataType::kFloat32, y, xmm0) : vmovaps(y, Vector(0));
  }

  void EmitCompute(Value at, const Register& y, const Operands& x) {
    const Instruction& instruction = code_[at];
    const DataType from = code_[instruction.operands[0]].dtype;
    if (HasInstructions(code_, instruction))
      return Compute(instruction.op, from, instruction.dtype, y, x);
    if (IsFloat(from) && LibraryFunctionOf(instruction.op)) return EmitFunction(at, y, x);
    CallEvaluate(instruction, y, x);
  }

  void Test(const Operand& condition) {
    ToGeneral(rcx, condition);
    test(ecx, ecx);
  }

  void EmitCheck(Value at, const Operands& x) {
    Xbyak::Label holds;
    Test(*x[0]);
    jnz(holds);
    vmovaps(ptr[Slot(0)], InRegister(*x[1], 0));
    mov(eax, at);
    jmp(exit_, T_NEAR);
    L(holds);
  }

  void EmitIterationCount() {
    Xbyak::Label counted;
    test(r13, r13);
    jz(counted);
    call(guard_call_);
    mov(eax, AssembledCode::kStopped);
    jz(exit_, T_NEAR);
    L(counted);
  }

  // Keeps every value, and sets the zero flag if the run has to end.
  void EmitGuardCall() {
    if (lanes() > 1) return;
    const auto kept = std::views::iota(Allocation::kFirstRegister, register_count_);
    L(guard_call_);
    for (const int i : kept) vmovaps(ptr[Slot(kCallSlots + i)], Vector(i));
    push(rax);  // Aligns the stack.
    mov(rdi, r13);
    call(ptr[r13]);
    pop(rcx);
    for (const int i : kept) vmovaps(Vector(i), ptr[Slot(kCallSlots + i)]);
    test(al, al);
    ret();
  }

  void EmitMarker(ScalarCode::Kind kind, const Operand* condition) {
    buffer_in_rax_ = -1;
    if (kind == kIf || kind == kLoop) constructs_.emplace_back();
    Construct& construct = constructs_.back();
    if (condition) {
      Test(*condition);
      jz(kind == kIf ? construct.other : construct.end, T_NEAR);
    }
    if (kind == kWhile) EmitIterationCount();
    if (kind == kElse) jmp(construct.end, T_NEAR);
    if (kind == kElse || kind == kLoop) L(construct.other);
    if (kind == kEndLoop) jmp(construct.other, T_NEAR);
    if (kind == kEndIf || kind == kEndLoop) {
      L(construct.end);
      constructs_.pop_back();
    }
  }

  void EmitInstruction(Value at, const Register& y, const Operands& x) {
    const Instruction& instruction = code_[at];
    const DataType dtype = instruction.dtype;
    switch (instruction.kind) {
      case kCompute:
        return EmitCompute(at, y, x);
      case kMultiplyAdd:
        return MultiplyAdd(dtype, y, x);
      case kLoad:
        return Load(y, AddressOf(instruction, x[0]), RowBytes(instruction), dtype);
      case kStore:
        return Store(AddressOf(instruction, x[0]), RowBytes(instruction), *x[1], dtype);
      case kCheck:
        return EmitCheck(at, x);
      case kPhi:
        return;
      default:
        return EmitMarker(instruction.kind, x[0]);
    }
  }

  void Emit(const Allocation::Step& step) {
    std::array<Register, 3> registers;
    std::array<std::optional<Xbyak::Address>, 3> homes;
    Operands x = {};
    for (size_t i = 0; i < x.size(); ++i) {
      const Place place = step.operands[i];
      if (place.is_register()) x[i] = &(registers[i] = Vector(place.index));
      if (place.kind == Place::Kind::kHome) x[i] = &homes[i].emplace(HomeOf(place.index));
    }
    if (step.instruction == kNone) return Move(step.result, *x[0]);
    const Register y = Vector(step.result.index);
    EmitInstruction(step.instruction, y, x);
    if (allocation_.slots[step.instruction] >= 0) vmovaps(HomeOf(step.instruction), y);
  }

  // These two last only as long as the constructor runs.
  const ScalarCode& code_;
  const Allocation& allocation_;
  int register_count_;
  int first_home_;
  int buffer_in_rax_ = -1;
  std::deque<Construct> constructs_;
  Xbyak::Label exit_;
  Xbyak::Label guard_call_;
  Xbyak::Label constants_address_;
};

}  // namespace

std::shared_ptr<const AssembledCode> Assemble(const ScalarCode& code) {
  const InstructionSet set = LoopInstructionSet();
  const bool avx512 = set == InstructionSet::kAvx512;
  const int lanes = code.rows == 1 ? 1 : avx512 ? 8 : 4;
  const auto is_near = [&](const Instruction& instruction) { return IsNear(code, instruction); };
  if (set == InstructionSet::kBaseline || code.rows < lanes ||
      !std::ranges::all_of(code.instructions, is_near)) {
    return nullptr;
  }
  const int register_count = avx512 ? 32 : 16;
  try {
    const auto assembler = std::make_shared<const CodeAssembler>(
        code, set, lanes, register_count, AllocateRegisters(code, FindCalls(code), register_count));
    return {assembler, &assembler->assembled};
  } catch (const Xbyak::Error& error) {
    if (error != Xbyak::ERR_CANT_ALLOC && error != Xbyak::ERR_CANT_PROTECT) throw;
    return nullptr;
  }
}

}  // namespace cotangent::cpu
