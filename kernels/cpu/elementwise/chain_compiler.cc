#include "cotangent/kernels/cpu/elementwise/chain_compiler.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "cotangent/core/storage/weak_cache.h"
#include "cotangent/kernels/cpu/elementwise/vector_assembler.h"

namespace cotangent::cpu {
namespace {

constexpr int kNone = -1;

bool IsArray(const Chain::Value& value) { return value.operands.empty() && !value.is_scalar; }

// The vector register of each value, among those from `first` up to `end`. A result keeps its
// register until its last use, and scalars get those that no result ever needs. The others of both
// live on the stack, while arrays are loaded at each use.
std::vector<int> AssignRegisters(const Chain& chain, int first, int end) {
  const int count = static_cast<int>(chain.values.size());
  std::vector<int> last_use(count, kNone);
  for (int user = 0; user < count; ++user) {
    for (const int operand : chain.values[user].operands) last_use[operand] = user;
  }
  std::vector<int> registers(count, kNone);
  std::vector<int> idle;
  for (int value = 0; value < count; ++value) {
    for (const int operand : chain.values[value].operands) {
      if (last_use[operand] != value || registers[operand] == kNone) continue;
      idle.push_back(registers[operand]);
      last_use[operand] = kNone;
    }
    if (chain.values[value].operands.empty() || last_use[value] == kNone) continue;
    if (idle.empty() && first < end) idle.push_back(first++);
    if (idle.empty()) continue;
    registers[value] = idle.back();
    idle.pop_back();
  }
  for (int value = 0; value < count && first < end; ++value) {
    if (chain.values[value].is_scalar) registers[value] = first++;
  }
  return registers;
}

// The System V convention brings the places in rdi, the rows in rsi and the columns in rdx. Then
// r9 has the columns that fill whole vectors and rdx the rest, r10 is the row and rcx the column.
// The code is never writable and executable at once.
class ChainCode : VectorAssembler {
 public:
  ChainCode(InstructionSet set, const Chain& chain)
      : VectorAssembler(set, chain.lane_width, kBytesPerValue * (chain.values.size() + 1)),
        values_(chain.values),
        registers_(AssignRegisters(chain, kFirstOperandRegister + 3, register_count())) {
    const std::array saved = {rbx, r12, r13, r14, r15, rbp};
    endbr64();
    for (const Xbyak::Reg64& reg : saved) push(reg);
    mov(rbp, rsp);
    sub(rsp, LayOutFrame());
    and_(rsp, -vector_bytes());
    mov(r9, rdx);
    and_(r9, -lanes());
    sub(rdx, r9);
    EmitSetup();
    EmitRows();
    vzeroupper();
    mov(rsp, rbp);
    for (const Xbyak::Reg64& reg : std::views::reverse(saved)) pop(reg);
    ret();
    EmitConstants();
    setProtectModeRE();
    entry = getCode<ChainLoop>();
  }

  ChainLoop entry;

 private:
  static constexpr size_t kBytesPerValue = 1024;
  // Operands that are in memory pass through three registers, and a result through the first.
  static constexpr int kFirstOperandRegister = kFirstFreeRegister;

  // Where a value is kept, as far as it is not in a vector register.
  struct Home {
    std::optional<Xbyak::Reg64> row;  // Has the address of its current row.
    size_t row_slot = 0;              // Or else this part of the frame has.
    std::optional<size_t> vector_slot;
  };

  // Returns the size of the frame.
  uint32_t LayOutFrame() {
    std::vector<Xbyak::Reg64> spare = {r15, r14, r13, r12, rbx, r11};
    homes_.resize(values_.size());
    uint32_t bytes = 0;
    for (const Chain::Value& user : values_) {
      for (const int value : user.operands) {
        if (registers_[value] == kNone && !IsArray(values_[value]) && !homes_[value].vector_slot)
          homes_[value].vector_slot = std::exchange(bytes, bytes + vector_bytes());
      }
    }
    for (size_t value = 0; value < values_.size(); ++value) {
      if (values_[value].place == Chain::kNoPlace || values_[value].is_scalar) continue;
      if (spare.empty()) {
        homes_[value].row_slot = std::exchange(bytes, bytes + sizeof(void*));
      } else {
        homes_[value].row = spare.back();
        spare.pop_back();
      }
    }
    return bytes;
  }

  void EmitRows() {
    Xbyak::Label row;
    Xbyak::Label vector;
    Xbyak::Label tail;
    Xbyak::Label next_row;
    xor_(r10d, r10d);
    L(row);
    for (size_t value = 0; value < values_.size(); ++value) StartRow(value);
    xor_(ecx, ecx);
    test(r9, r9);
    jz(tail, T_NEAR);
    align(32);
    L(vector);
    EmitInstructions(Extent::kWhole);
    add(rcx, lanes());
    cmp(rcx, r9);
    jb(vector, T_NEAR);
    L(tail);
    test(edx, edx);
    jz(next_row, T_NEAR);
    EmitInstructions(Extent::kTail);
    L(next_row);
    inc(r10);
    cmp(r10, rsi);
    jb(row, T_NEAR);
  }

  // Finds a value's row, and loads it if it is a scalar.
  void StartRow(size_t value) {
    if (values_[value].place == Chain::kNoPlace) return;
    const Home& home = homes_[value];
    const Xbyak::RegExp place = rdi + values_[value].place * sizeof(Place);
    const Xbyak::Reg64 row = home.row.value_or(rax);
    mov(row, ptr[place + offsetof(Place, step)]);
    imul(row, r10);
    add(row, ptr[place + offsetof(Place, address)]);
    if (values_[value].is_scalar) {
      Broadcast(Destination(value), row, values_[value].dtype);
      Spill(value);
    } else if (!home.row) {
      mov(ptr[rsp + home.row_slot], row);
    }
  }

  Xbyak::RegExp Element(size_t value) {
    const Home& home = homes_[value];
    if (!home.row) mov(rax, ptr[rsp + home.row_slot]);
    return home.row.value_or(rax) + rcx * static_cast<int>(SizeOf(values_[value].dtype));
  }

  Register Destination(size_t value) const {
    return Vector(registers_[value] == kNone ? kFirstOperandRegister : registers_[value]);
  }

  void Spill(size_t value) {
    if (const auto slot = homes_[value].vector_slot) vmovaps(ptr[rsp + *slot], Destination(value));
  }

  Register InRegister(int value, const Register& spare, Extent extent) {
    if (registers_[value] != kNone) return Vector(registers_[value]);
    if (const auto slot = homes_[value].vector_slot) {
      vmovaps(spare, ptr[rsp + *slot]);
    } else {
      Load(spare, Element(value), values_[value].dtype, extent);
    }
    return spare;
  }

  void EmitInstructions(Extent extent) {
    for (size_t value = 0; value < values_.size(); ++value) {
      const auto& [op, dtype, operands, place, is_scalar] = values_[value];
      if (operands.empty()) continue;
      std::array<Register, 3> loaded;
      for (int i = 0; i < std::ssize(operands); ++i) {
        const bool is_repeated = i > 0 && operands[i] == operands[i - 1];
        loaded[i] = is_repeated
                        ? loaded[i - 1]
                        : InRegister(operands[i], Vector(kFirstOperandRegister + i), extent);
      }
      Compute(op, values_[operands.back()].dtype, dtype, Destination(value), loaded);
      Spill(value);
      if (place != Chain::kNoPlace) Store(Element(value), Destination(value), dtype, extent);
    }
  }

  std::vector<Chain::Value> values_;
  std::vector<int> registers_;
  std::vector<Home> homes_;
};

}  // namespace

std::optional<int> ChainLaneWidth(const ScalarProgram& program,
                                  const ScalarProgram::Instruction& instruction) {
  using enum ScalarOp;
  static constexpr std::array kChainOps = {
      kCast,    kSelect,   kAdd,  kSub,       kMul,  kChainMul, kCotangentMul, kDiv,  kMaximum,
      kMinimum, kNeg,      kAbs,  kSign,      kSqrt, kRsqrt,    kFloor,        kCeil, kRound,
      kEqual,   kNotEqual, kLess, kLessEqual, kAnd,  kOr,       kNot};
  if (std::ranges::count(kChainOps, instruction.op) == 0) return std::nullopt;
  if (instruction.op == kCast &&
      VectorAssembler::CastsCodes(program.TypeOf(instruction.operands[0]), instruction.dtype))
    return 4;
  int width = 0;
  for (const DataType dtype : {instruction.dtype, program.TypeOf(instruction.operands.back())}) {
    if (dtype == DataType::kBool) continue;
    if (SizeOf(dtype) == 2 && instruction.op != kCast) return std::nullopt;
    const int own = dtype == DataType::kFloat64 ? 8 : 4;
    if (!IsFloat(dtype) || (width != 0 && width != own)) return std::nullopt;
    width = own;
  }
  return width;
}

std::shared_ptr<const ChainLoop> CompileChain(const Chain& chain) {
  const InstructionSet set = LoopInstructionSet();
  if (set == InstructionSet::kBaseline) return nullptr;
  static auto* const cache = new WeakCache<std::pair<InstructionSet, Chain>, const ChainCode>;
  try {
    const std::shared_ptr<const ChainCode> code = cache->Get({set, chain}, set, chain);
    return {code, &code->entry};
  } catch (const Xbyak::Error& error) {
    if (error != Xbyak::ERR_CANT_ALLOC && error != Xbyak::ERR_CANT_PROTECT) throw;
    return nullptr;
  }
}

}  // namespace cotangent::cpu
