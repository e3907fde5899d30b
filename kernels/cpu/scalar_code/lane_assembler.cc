#include "cotangent/kernels/cpu/scalar_code/lane_assembler.h"

#include <algorithm>

#include "cotangent/kernels/scalar_code/arithmetic.h"

// The form of a float instruction for `dtype`, on one lane or on all.
#define COTANGENT_FLOAT(stem, ...)                                                           \
  (dtype == DataType::kFloat64 ? lanes_ == 1 ? stem##sd(__VA_ARGS__) : stem##pd(__VA_ARGS__) \
   : lanes_ == 1               ? stem##ss(__VA_ARGS__)                                       \
                               : stem##ps(__VA_ARGS__))

namespace cotangent::cpu {
namespace {

using enum ScalarOp;
using Xbyak::Xmm;
using Xbyak::Ymm;
using Xbyak::Zmm;

constexpr uint64_t kAllOnes = ~uint64_t{0};

bool IsOneOf(ScalarOp op, std::initializer_list<ScalarOp> ops) {
  return std::ranges::count(ops, op) > 0;
}

bool HasCast(DataType from, DataType to, bool is_batch) {
  if (from == DataType::kBool || (IsFloat(from) && IsFloat(to))) return true;
  if (IsFloat(from) || from == DataType::kUInt64) return false;
  return to == DataType::kInt64 || (!is_batch && (IsFloat(to) || to == DataType::kInt32));
}

}  // namespace

bool HasInstructions(const ScalarCode& code, const ScalarCode::Instruction& instruction) {
  const ScalarOp op = instruction.op;
  const DataType from = code[instruction.operands[0]].dtype;
  const bool is_batch = code.rows > 1;
  if (op == kSelect) return true;
  if (op == kCast) return HasCast(from, instruction.dtype, is_batch);
  if (IsFloat(from)) return !LibraryFunctionOf(op);
  if (from == DataType::kBool) return IsOneOf(op, {kAnd, kOr, kNot, kEqual, kNotEqual});
  if (IsOneOf(op, {kBitwiseAnd, kBitwiseOr, kBitwiseXor})) return true;
  if (is_batch) return false;
  if (IsOneOf(op, {kEqual, kNotEqual, kLess, kLessEqual})) return from != DataType::kUInt64;
  return IsOneOf(op, {kAdd, kSub, kMul}) && (SizeOf(from) == 8 || from == DataType::kInt32);
}

LaneAssembler::LaneAssembler(InstructionSet set, int lanes, size_t most_bytes)
    : CodeGenerator(most_bytes, Xbyak::DontSetProtectRWE),
      avx512_(set == InstructionSet::kAvx512),
      lanes_(lanes) {}

LaneAssembler::Register LaneAssembler::Vector(int index) const {
  if (lanes_ == 8) return Zmm(index);
  if (lanes_ == 4) return Ymm(index);
  return Xmm(index);
}

Xbyak::Address LaneAssembler::Constant(uint64_t bits) {
  const int next = static_cast<int>(constant_offsets_.size()) * vector_bytes();
  const auto [entry, is_new] = constant_offsets_.try_emplace(bits, next);
  if (is_new) {
    if (next % sizeof(CacheLine) == 0) constants_.emplace_back();
    std::fill_n(&constants_.back().lanes[next % sizeof(CacheLine) / 8], vector_bytes() / 8, bits);
  }
  return ptr[r12 + entry->second];
}

LaneAssembler::Register LaneAssembler::InRegister(const Operand& x, int scratch) {
  if (!x.isMEM()) return Vector(x.getIdx());
  vmovaps(Vector(scratch), x);
  return Vector(scratch);
}

void LaneAssembler::ToGeneral(const Xbyak::Reg64& y, const Operand& x) {
  if (x.isMEM()) return mov(y, x);
  vmovq(y, Xmm(x.getIdx()));
}

void LaneAssembler::CompareToMask(DataType dtype, const Register& a, const Operand& b,
                                  Predicate predicate) {
  COTANGENT_FLOAT(vcmp, k1, a, b, predicate);
}

// AVX's comparison has less latency than a mask register, but reaches only 16 registers.
void LaneAssembler::Compare(DataType dtype, const Register& y, const Register& a, const Operand& b,
                            Predicate predicate) {
  const bool is_narrow = dtype == DataType::kFloat32;
  if (lanes_ == 8 || std::max({y.getIdx(), a.getIdx(), b.isMEM() ? 0 : b.getIdx()}) >= 16) {
    CompareToMask(dtype, a, b, predicate);
    if (!is_narrow) return vpmovm2q(y, k1);
    vpmovm2d(y, k1);
  } else {
    COTANGENT_FLOAT(vcmp, y, a, b, predicate);
  }
  if (is_narrow) vmovsldup(y, y);
}

void LaneAssembler::Select(const Register& y, const Operand& condition, const Operand& a,
                           const Operand& b) {
  if (!avx512_) {
    const Register mask = InRegister(condition, 1);
    return vblendvpd(y, InRegister(b, 0), a, mask);
  }
  constexpr uint8_t kFirstChoosesThirdOverSecond = 0xAC;
  if (condition.isMEM() || condition.getIdx() != 1) vmovaps(Vector(1), condition);
  vpternlogq(Vector(1), InRegister(b, 0), a, kFirstChoosesThirdOverSecond);
  vmovaps(y, Vector(1));
}

void LaneAssembler::MultiplyUnlessZero(ScalarOp op, DataType dtype, const Register& y,
                                       const Operands& x) {
  const Register mask = Vector(1);
  if (avx512_) {
    const Register a = InRegister(*x[0], 0);
    CompareToMask(dtype, a, Constant(0), kIsNotEqual);
    if (op == kCotangentMul)
      COTANGENT_FLOAT(vcmp, k1 | k1, InRegister(*x[1], 1), Constant(0), kIsNotEqual);
    return COTANGENT_FLOAT(vmul, y | k1 | T_z, a, *x[1]);
  }
  if (op == kCotangentMul) {
    COTANGENT_FLOAT(vcmp, mask, InRegister(*x[1], 1), Constant(0), kIsNotEqual);
    COTANGENT_FLOAT(vcmp, Vector(0), InRegister(*x[0], 0), Constant(0), kIsNotEqual);
    vandpd(mask, mask, Vector(0));
  }
  const Register a = InRegister(*x[0], 0);
  if (op == kChainMul) COTANGENT_FLOAT(vcmp, mask, a, Constant(0), kIsNotEqual);
  COTANGENT_FLOAT(vmul, y, a, *x[1]);
  vandpd(y, y, mask);
}

// The instructions give their second operand if either is NaN.
void LaneAssembler::Extreme(ScalarOp op, DataType dtype, const Register& y, const Operands& x) {
  const Register a = InRegister(*x[0], 0);
  Compare(dtype, Vector(1), a, a, kIsUnordered);
  if (op == kMaximum) {
    COTANGENT_FLOAT(vmax, Vector(0), a, *x[1]);
  } else {
    COTANGENT_FLOAT(vmin, Vector(0), a, *x[1]);
  }
  Select(y, Vector(1), *x[0], Vector(0));
}

void LaneAssembler::Round(DataType dtype, const Register& y, const Register& x, uint8_t mode) {
  constexpr uint8_t kQuietly = 8;
  if (dtype == DataType::kFloat64)
    return avx512_ ? vrndscalepd(y, x, mode | kQuietly) : vroundpd(y, x, mode | kQuietly);
  return avx512_ ? vrndscaleps(y, x, mode | kQuietly) : vroundps(y, x, mode | kQuietly);
}

void LaneAssembler::OfFloats(ScalarOp op, DataType dtype, const Register& y, const Operands& x) {
  if (op == kChainMul || op == kCotangentMul) return MultiplyUnlessZero(op, dtype, y, x);
  if (op == kMaximum || op == kMinimum) return Extreme(op, dtype, y, x);
  const bool swaps = (op == kAdd || op == kMul) && x[0]->isMEM();
  const Register a = InRegister(*x[swaps ? 1 : 0], 0);
  const Operand* const b = x[swaps ? 0 : 1];
  const uint64_t sign = BitsOf(-0.0, dtype);
  const bool is_wide = dtype == DataType::kFloat64;
  switch (op) {
    case kAdd:
      return COTANGENT_FLOAT(vadd, y, a, *b);
    case kSub:
      return COTANGENT_FLOAT(vsub, y, a, *b);
    case kMul:
      return COTANGENT_FLOAT(vmul, y, a, *b);
    case kDiv:
      return COTANGENT_FLOAT(vdiv, y, a, *b);
    case kNeg:
      return vxorpd(y, a, Constant(sign));
    case kAbs:
      return vandpd(y, a, Constant(sign - 1));
    case kFloor:
      return Round(dtype, y, a, 1);
    case kCeil:
      return Round(dtype, y, a, 2);
    case kRound:
      return Round(dtype, y, a, 0);
    case kEqual:
      return Compare(dtype, y, a, *b, kIsEqual);
    case kNotEqual:
      return Compare(dtype, y, a, *b, kIsNotEqual);
    case kLess:
      return Compare(dtype, y, a, *b, kIsLess);
    case kLessEqual:
      return Compare(dtype, y, a, *b, kIsLessOrEqual);
    default:
      if (lanes_ == 1) return is_wide ? vsqrtsd(y, a, a) : vsqrtss(y, a, a);
      return is_wide ? vsqrtpd(y, a) : vsqrtps(y, a);
  }
}

void LaneAssembler::OfIntegers(ScalarOp op, DataType dtype, const Register& y, const Operands& x) {
  const Register a = InRegister(*x[0], 0);
  if (op == kNot) return vxorpd(y, a, Constant(kAllOnes));
  const Operand& b = *x[1];
  if (op == kAnd || op == kBitwiseAnd) return vandpd(y, a, b);
  if (op == kOr || op == kBitwiseOr) return vorpd(y, a, b);
  if (op == kBitwiseXor || dtype == DataType::kBool) {
    vxorpd(y, a, b);
    if (op == kEqual) vxorpd(y, y, Constant(kAllOnes));
    return;
  }
  if (op == kAdd) {
    vpaddq(y, a, b);
  } else if (op == kSub) {
    vpsubq(y, a, b);
  } else if (op == kMul) {
    ToGeneral(rcx, a);
    ToGeneral(rdx, b);
    imul(rcx, rdx);
    vmovq(y, rcx);
  } else {
    ToGeneral(rcx, a);
    ToGeneral(rdx, b);
    cmp(rcx, rdx);
    if (op == kEqual) sete(cl);
    if (op == kNotEqual) setne(cl);
    if (op == kLess) setl(cl);
    if (op == kLessEqual) setle(cl);
    movzx(ecx, cl);
    neg(rcx);
    return vmovq(y, rcx);
  }
  if (dtype == DataType::kInt32) vpmovsxdq(y, y);
}

void LaneAssembler::Compute(ScalarOp op, DataType from, DataType to, const Register& y,
                            const Operands& x) {
  if (op == kSelect) return Select(y, *x[0], *x[1], *x[2]);
  if (op == kCast) return Cast(from, to, y, *x[0]);
  if (IsFloat(from)) return OfFloats(op, from, y, x);
  OfIntegers(op, from, y, x);
}

void LaneAssembler::MultiplyAdd(DataType dtype, const Register& y, const Operands& x) {
  const auto is_result = [&](const Operand* z) { return !z->isMEM() && z->getIdx() == y.getIdx(); };
  const bool swaps = is_result(x[1]) || (x[0]->isMEM() && !x[1]->isMEM());
  const Operand& a = *x[swaps ? 1 : 0];
  const Operand& b = *x[swaps ? 0 : 1];
  if (is_result(&a)) return COTANGENT_FLOAT(vfmadd213, y, InRegister(b, 0), *x[2]);
  if (!is_result(x[2])) vmovaps(y, *x[2]);
  COTANGENT_FLOAT(vfmadd231, y, InRegister(a, 0), b);
}

void LaneAssembler::Widen(const Register& y, const Register& x) {
  if (lanes_ == 1) return vcvtss2sd(y, x, x);
  if (lanes_ == 8) {
    vpmovqd(ymm0, x);
    return vcvtps2pd(y, ymm0);
  }
  constexpr uint8_t kEvenOnesFirst = 0x08;
  vpshufd(ymm0, x, kEvenOnesFirst);
  vpermq(ymm0, ymm0, kEvenOnesFirst);
  vcvtps2pd(y, xmm0);
}

void LaneAssembler::Cast(DataType from, DataType to, const Register& y, const Operand& x) {
  const Register a = InRegister(x, 0);
  if (from == DataType::kBool) return vandpd(y, a, Constant(BitsOf(1, to)));
  if (from == DataType::kFloat32) return Widen(y, a);
  if (from == DataType::kFloat64) {
    if (lanes_ == 1) return vcvtsd2ss(y, a, a);
    const Register half = lanes_ == 8 ? Register(ymm0) : Register(xmm0);
    vcvtpd2ps(half, a);
    return vpmovzxdq(y, half);
  }
  if (to == DataType::kInt64) return vmovaps(y, a);
  if (to == DataType::kInt32) return vpmovsxdq(y, a);
  ToGeneral(rcx, a);
  return to == DataType::kFloat64 ? vcvtsi2sd(y, a, rcx) : vcvtsi2ss(y, a, rcx);
}

void LaneAssembler::LoadOne(const Register& y, const Xbyak::RegExp& from, DataType dtype) {
  const int64_t width = SizeOf(dtype);
  if (width == 8) return lanes_ == 1 ? vmovsd(y, ptr[from]) : vpbroadcastq(y, ptr[from]);
  if (dtype == DataType::kFloat32 && lanes_ == 1) return vmovss(y, ptr[from]);
  const bool is_signed = IsInteger(dtype) && !IsUnsigned(dtype);
  if (width == 4) {
    is_signed ? movsxd(rcx, dword[from]) : mov(ecx, dword[from]);
  } else {
    const Xbyak::Address source = width == 2 ? word[from] : byte[from];
    is_signed ? movsx(rcx, source) : movzx(ecx, source);
  }
  if (dtype == DataType::kBool) neg(rcx);
  vmovq(Xmm(y.getIdx()), rcx);
  if (lanes_ > 1) vpbroadcastq(y, Xmm(y.getIdx()));
}

// The lanes are extended with zeros.
void LaneAssembler::LoadTwo(const Xmm& y, const Xbyak::RegExp& from, int64_t stride,
                            int64_t width) {
  if (width == 8) {
    vmovsd(y, ptr[from]);
    return vmovhpd(y, y, ptr[from + stride]);
  }
  vxorpd(y, y, y);
  for (const int lane : {0, 1}) {
    const Xbyak::Address source = ptr[from + lane * stride];
    if (width == 4) vpinsrd(y, y, source, 2 * lane);
    if (width == 2) vpinsrw(y, y, source, 4 * lane);
    if (width == 1) vpinsrb(y, y, source, 8 * lane);
  }
}

// Gathers and scatters take longer than these single accesses on many processors.
void LaneAssembler::Load(const Register& y, const Xbyak::RegExp& from, int64_t stride,
                         DataType dtype) {
  if (lanes_ == 1 || stride == 0) return LoadOne(y, from, dtype);
  const int64_t width = SizeOf(dtype);
  if (stride != width) {
    for (int lane = 0; lane < lanes_; lane += 4) {
      const int part = lane == 0 ? y.getIdx() : 1;
      LoadTwo(Xmm(part), from + lane * stride, stride, width);
      LoadTwo(xmm0, from + (lane + 2) * stride, stride, width);
      if (!avx512_) vinsertf128(y.cvt256(), y.cvt256(), xmm0, 1);
      if (avx512_) vinsertf64x2(Ymm(part), Ymm(part), xmm0, 1);
    }
    if (lanes_ == 8) vinsertf64x4(y.cvt512(), y.cvt512(), ymm1, 1);
  } else if (width == 8) {
    vmovups(y, ptr[from]);
  } else if (width == 4) {
    vpmovzxdq(y, ptr[from]);
  } else {
    width == 2 ? vpmovzxwq(y, ptr[from]) : vpmovzxbq(y, ptr[from]);
  }
  const bool is_signed = IsInteger(dtype) && !IsUnsigned(dtype);
  if (is_signed && width < 8) {
    const uint64_t sign = uint64_t{1} << (8 * width - 1);
    vxorpd(y, y, Constant(sign));
    vpsubq(y, y, Constant(sign));
  } else if (dtype == DataType::kBool) {
    vxorpd(Vector(0), Vector(0), Vector(0));
    vpsubq(y, Vector(0), y);
  }
}

void LaneAssembler::StoreLane(const Xbyak::RegExp& to, const Xmm& x, int lane, int64_t width) {
  if (width == 8) return lane == 0 ? vmovsd(ptr[to], x) : vmovhpd(ptr[to], x);
  if (width == 4) return lane == 0 ? vmovss(ptr[to], x) : vpextrd(ptr[to], x, 2);
  return width == 2 ? vpextrw(ptr[to], x, 4 * lane) : vpextrb(ptr[to], x, 8 * lane);
}

void LaneAssembler::Store(const Xbyak::RegExp& to, int64_t stride, const Operand& x,
                          DataType dtype) {
  Register value = InRegister(x, 0);
  if (dtype == DataType::kBool) {
    vandpd(Vector(0), value, Constant(1));
    value = Vector(0);
  }
  const int64_t width = SizeOf(dtype);
  if (lanes_ > 1 && width == 8 && stride == 8) return vmovups(ptr[to], value);
  for (int lane = 0; lane < lanes_; ++lane) {
    if (lane > 0 && lane % 2 == 0) {
      avx512_ ? vextractf64x2(xmm1, value.cvt512(), lane / 2)
              : vextractf128(xmm1, value.cvt256(), 1);
    }
    StoreLane(to + lane * stride, Xmm(lane < 2 ? value.getIdx() : 1), lane % 2, width);
  }
}

}  // namespace cotangent::cpu
