#include "cotangent/kernels/cpu/elementwise/vector_assembler.h"

#include <bit>

namespace cotangent::cpu {

// The float64 or the float32 form of an instruction, such as vaddpd or vaddps for `vadd`.
#define COTANGENT_PACKED(name, ...) (is_double() ? name##pd(__VA_ARGS__) : name##ps(__VA_ARGS__))

// The predicates of vcmpps.
enum VectorAssembler::Predicate : uint8_t {
  kIsEqual = 0,
  kIsLess = 1,
  kIsLessOrEqual = 2,
  kIsUnordered = 3,
  kIsNotEqual = 4,
  kIsLessOrGreater = 12,
};

namespace {

// The immediate operands of vroundps and vcvtps2ph.
constexpr uint8_t kToNearest = 0;
constexpr uint8_t kDownward = 1;
constexpr uint8_t kUpward = 2;

}  // namespace

// With AVX-512, k1 has the lanes of the tail and k2 the result of a comparison.
VectorAssembler::VectorAssembler(InstructionSet set, int lane_width, size_t most_bytes)
    : CodeGenerator(most_bytes, Xbyak::DontSetProtectRWE),
      avx512_(set == InstructionSet::kAvx512),
      lane_width_(lane_width),
      zero_(Vector(0)),
      spare_(Vector(1)),
      mask_(Vector(2)) {}

VectorAssembler::Register VectorAssembler::Part(const Register& x, int bytes) {
  if (bytes == 64) return Xbyak::Zmm(x.getIdx());
  if (bytes == 32) return Xbyak::Ymm(x.getIdx());
  return Xbyak::Xmm(x.getIdx());
}

VectorAssembler::Register VectorAssembler::Vector(int index) const {
  return Part(Xbyak::Xmm(index), vector_bytes());
}

Xbyak::Address VectorAssembler::Bits(uint64_t lane) { return ptr[rip + constants_[lane]]; }

Xbyak::Address VectorAssembler::Number(double value) {
  return Bits(is_double() ? std::bit_cast<uint64_t>(value)
                          : std::bit_cast<uint32_t>(static_cast<float>(value)));
}

void VectorAssembler::EmitSetup() {
  vxorps(zero_, zero_, zero_);
  if (!avx512_) return;
  mov(eax, -1);
  bzhi(eax, eax, edx);
  kmovw(k1, eax);
}

void VectorAssembler::EmitConstants() {
  align(vector_bytes());
  for (auto& [bits, label] : constants_) {
    L(label);
    for (int lane = 0; lane < lanes(); ++lane) db(bits, lane_width_);
  }
  if (avx512_) return;
  for (int lane = 0; lane < lanes(); ++lane) db(~uint64_t{0}, lane_width_);
  L(tail_masks_);
  for (int lane = 0; lane < lanes(); ++lane) db(uint64_t{0}, lane_width_);
}

// A window on a row of ones and zeros, which starts so many lanes before the first zero.
void VectorAssembler::LoadTailMask() {
  lea(r8, ptr[rip + tail_masks_]);
  neg(rdx);
  vmovups(mask_, ptr[r8 + rdx * lane_width_]);
  neg(rdx);
}

// AVX2 cannot mask elements of one or two bytes.
template <typename Emit>
void VectorAssembler::ForEachTailLane(const Emit& emit) {
  Xbyak::Label done;
  for (int lane = 0; lane + 1 < lanes(); ++lane) {
    emit(lane);
    cmp(edx, lane + 1);
    je(done, T_NEAR);
  }
  L(done);
}

void VectorAssembler::LoadTail(const Register& y, const Xbyak::RegExp& from, int width) {
  if (avx512_) {
    if (width == lane_width_) return COTANGENT_PACKED(vmovu, y | k1 | T_z, ptr[from]);
    if (width == 2) return vmovdqu16(y | k1 | T_z, ptr[from]);
    return vmovdqu8(y | k1 | T_z, ptr[from]);
  }
  if (width == lane_width_) {
    LoadTailMask();
    return vmaskmovps(y, mask_, ptr[from]);
  }
  vxorps(y, y, y);
  ForEachTailLane([&](int lane) {
    if (width == 2) return vpinsrw(y, y, ptr[from + 2 * static_cast<size_t>(lane)], lane);
    vpinsrb(y, y, ptr[from + lane], lane);
  });
}

void VectorAssembler::StoreTail(const Xbyak::RegExp& to, const Register& x, int width) {
  if (avx512_) {
    if (width == lane_width_) return COTANGENT_PACKED(vmovu, ptr[to] | k1, x);
    if (width == 2) return vmovdqu16(ptr[to] | k1, x);
    return vmovdqu8(ptr[to] | k1, x);
  }
  if (width == lane_width_) {
    LoadTailMask();
    return vmaskmovps(ptr[to], mask_, x);
  }
  ForEachTailLane([&](int lane) {
    if (width == 2) return vpextrw(ptr[to + 2 * static_cast<size_t>(lane)], x, lane);
    vpextrb(ptr[to + lane], x, lane);
  });
}

void VectorAssembler::BytesToBools(const Register& y) {
  const Register bytes = Part(y, 16);
  if (avx512_) {
    vptestmb(k2, bytes, bytes);
    MaskToBools(y);
  } else if (is_double()) {
    vpmovzxbq(y, bytes);
    vpcmpgtq(y, y, zero_);
  } else {
    vpmovzxbd(y, bytes);
    vpcmpgtd(y, y, zero_);
  }
}

// Narrows the lanes to bytes of -1 or 0, and takes their magnitudes.
void VectorAssembler::BoolsToBytes(const Register& y, const Register& x) {
  if (!avx512_) {
    vextracti128(y, Xbyak::Ymm(x.getIdx()), 1);
    vpackssdw(y, Part(x, 16), y);
    if (is_double()) vpackssdw(y, y, y);
    vpacksswb(y, y, y);
  } else if (is_double()) {
    vpmovqb(y, x);
  } else {
    vpmovdb(y, x);
  }
  vpabsb(y, y);
}

void VectorAssembler::Load(const Register& y, const Xbyak::RegExp& from, DataType dtype,
                           Extent extent) {
  const int width = static_cast<int>(SizeOf(dtype));
  const int bytes = lanes() * width;
  const Register part = Part(y, bytes);
  if (extent == Extent::kTail) {
    LoadTail(part, from, width);
  } else if (bytes == 4) {
    vmovss(part, ptr[from]);
  } else if (bytes == 8) {
    vmovsd(part, ptr[from]);
  } else {
    vmovups(part, ptr[from]);
  }
  if (dtype == DataType::kBool) BytesToBools(y);
}

void VectorAssembler::Broadcast(const Register& y, const Xbyak::RegExp& from, DataType dtype) {
  if (SizeOf(dtype) == 8) return vpbroadcastq(y, ptr[from]);
  if (SizeOf(dtype) == 4) return vbroadcastss(y, ptr[from]);
  if (SizeOf(dtype) == 2) return vpbroadcastw(y, ptr[from]);
  vpbroadcastb(y, ptr[from]);
  if (dtype == DataType::kBool) BytesToBools(y);
}

void VectorAssembler::Store(const Xbyak::RegExp& to, const Register& x, DataType dtype,
                            Extent extent) {
  const int width = static_cast<int>(SizeOf(dtype));
  const int bytes = lanes() * width;
  const Register part = Part(dtype == DataType::kBool ? spare_ : x, bytes);
  if (dtype == DataType::kBool) BoolsToBytes(part, x);
  if (extent == Extent::kTail) return StoreTail(to, part, width);
  if (bytes == 4) return vmovss(ptr[to], part);
  if (bytes == 8) return vmovsd(ptr[to], part);
  vmovups(ptr[to], part);
}

void VectorAssembler::CompareToMask(const Xbyak::Opmask& mask, const Register& a, const Register& b,
                                    Predicate predicate) {
  COTANGENT_PACKED(vcmp, mask, a, b, predicate);
}

void VectorAssembler::MaskToBools(const Register& y) {
  if (is_double()) return vpmovm2q(y, k2);
  vpmovm2d(y, k2);
}

void VectorAssembler::Compare(const Register& y, const Register& a, const Register& b,
                              Predicate predicate) {
  if (!avx512_) return COTANGENT_PACKED(vcmp, y, a, b, predicate);
  CompareToMask(k2, a, b, predicate);
  MaskToBools(y);
}

void VectorAssembler::Test(const Register& a, const Register& b, Predicate predicate) {
  if (avx512_) return CompareToMask(k2, a, b, predicate);
  Compare(mask_, a, b, predicate);
}

void VectorAssembler::Choose(const Register& y, const Xbyak::Operand& if_true,
                             const Register& if_false) {
  if (avx512_) return COTANGENT_PACKED(vblendm, y | k2, if_false, if_true);
  vblendvps(y, if_false, if_true, mask_);
}

void VectorAssembler::Select(const Register& y, const Register& condition, const Register& a,
                             const Register& b) {
  if (!avx512_) return vblendvps(y, b, a, condition);
  constexpr uint8_t kFirstChoosesSecondOrThird = 0xCA;
  vmovaps(spare_, condition);
  vpternlogd(spare_, a, b, kFirstChoosesSecondOrThird);
  vmovaps(y, spare_);
}

void VectorAssembler::ProductUnlessZero(ScalarOp op, const Register& y, const Register& a,
                                        const Register& b) {
  Test(a, zero_, kIsNotEqual);
  if (avx512_) {
    if (op == ScalarOp::kCotangentMul) CompareToMask(k2 | k2, b, zero_, kIsNotEqual);
    return COTANGENT_PACKED(vmul, y | k2 | T_z, a, b);
  }
  if (op == ScalarOp::kCotangentMul) {
    Compare(spare_, b, zero_, kIsNotEqual);
    vandps(mask_, mask_, spare_);
  }
  COTANGENT_PACKED(vmul, y, a, b);
  vandps(y, y, mask_);
}

void VectorAssembler::Round(const Register& y, const Register& x, uint8_t direction) {
  if (avx512_) return COTANGENT_PACKED(vrndscale, y, x, direction);
  COTANGENT_PACKED(vround, y, x, direction);
}

// Adding just under half of the last place, and the last bit that is kept, rounds ties to even.
void VectorAssembler::RoundToBFloat16(const Register& y, const Register& x) {
  vpsrld(spare_, x, 16);
  vandps(spare_, spare_, Bits(1));
  vpaddd(spare_, spare_, x);
  vpaddd(spare_, spare_, Bits(0x7FFF));
  Test(x, x, kIsUnordered);
  Choose(spare_, Bits(0x7FC00000), spare_);
  vpsrld(spare_, spare_, 16);
  const Register half = Part(y, vector_bytes() / 2);
  if (avx512_) return vpmovdw(half, spare_);
  vextracti128(half, Xbyak::Ymm(spare_.getIdx()), 1);
  vpackusdw(half, Part(spare_, 16), half);
}

bool VectorAssembler::CastsCodes(DataType from, DataType to) {
  const auto is_byte = [](DataType dtype) { return IsInteger(dtype) && SizeOf(dtype) == 1; };
  if (from == DataType::kFloat32) return is_byte(to);
  return to == DataType::kFloat32 && (is_byte(from) || from == DataType::kInt32);
}

void VectorAssembler::IntegersToFloats(DataType from, const Register& y, const Register& x) {
  if (from == DataType::kInt32) return vcvtdq2ps(y, x);
  if (from == DataType::kInt8) vpmovsxbd(y, Part(x, 16));
  if (from == DataType::kUInt8) vpmovzxbd(y, Part(x, 16));
  vcvtdq2ps(y, y);
}

// The cast saturates, and makes 0 of NaN, for which vmaxps gives its second operand.
void VectorAssembler::FloatsToBytes(DataType to, const Register& y, const Register& x) {
  const bool is_signed = to == DataType::kInt8;
  if (is_signed) {
    Test(x, x, kIsUnordered);
    Choose(spare_, zero_, x);
    vmaxps(spare_, spare_, Number(-128));
  } else {
    vmaxps(spare_, x, zero_);
  }
  vminps(spare_, spare_, Number(is_signed ? 127 : 255));
  vcvttps2dq(spare_, spare_);
  const Register bytes = Part(y, 16);
  if (avx512_) return vpmovdb(bytes, spare_);
  vextracti128(bytes, Xbyak::Ymm(spare_.getIdx()), 1);
  vpackssdw(bytes, Part(spare_, 16), bytes);
  if (is_signed) return vpacksswb(bytes, bytes, bytes);
  vpackuswb(bytes, bytes, bytes);
}

void VectorAssembler::Cast(DataType from, DataType to, const Register& y, const Register& x) {
  if (from == to) return vmovaps(y, x);
  if (IsInteger(from)) return IntegersToFloats(from, y, x);
  if (IsInteger(to)) return FloatsToBytes(to, y, x);
  if (from == DataType::kBool) return vandps(y, x, Number(1));
  if (to == DataType::kBool) return Compare(y, x, zero_, kIsNotEqual);
  if (to == DataType::kFloat16) return vcvtps2ph(Part(y, vector_bytes() / 2), x, kToNearest);
  if (to == DataType::kBFloat16) return RoundToBFloat16(y, x);
  if (from == DataType::kFloat16) return vcvtph2ps(y, Part(x, vector_bytes() / 2));
  vpmovzxwd(y, Part(x, vector_bytes() / 2));
  vpslld(y, y, 16);
}

void VectorAssembler::Arithmetic(ScalarOp op, const Register& y, const Register& a,
                                 const Register& b) {
  using enum ScalarOp;
  switch (op) {
    case kAdd:
      return COTANGENT_PACKED(vadd, y, a, b);
    case kSub:
      return COTANGENT_PACKED(vsub, y, a, b);
    case kMul:
      return COTANGENT_PACKED(vmul, y, a, b);
    case kDiv:
      return COTANGENT_PACKED(vdiv, y, a, b);
    case kSqrt:
      return COTANGENT_PACKED(vsqrt, y, a);
    case kNeg:
      return vxorps(y, a, Number(-0.0));
    case kAbs:
      return vandps(y, a, Bits(~uint64_t{0} >> (65 - 8 * lane_width_)));
    case kFloor:
      return Round(y, a, kDownward);
    case kCeil:
      return Round(y, a, kUpward);
    case kRound:
      return Round(y, a, kToNearest);
    case kChainMul:
    case kCotangentMul:
      return ProductUnlessZero(op, y, a, b);
    case kRsqrt:
      COTANGENT_PACKED(vsqrt, spare_, a);
      vmovups(mask_, Number(1));
      return COTANGENT_PACKED(vdiv, y, mask_, spare_);
    case kSign:
      vandps(spare_, a, Number(-0.0));
      vorps(spare_, spare_, Number(1));
      Test(a, zero_, kIsLessOrGreater);
      return Choose(y, spare_, a);
    default:
      // These instructions give `b` if either operand is NaN.
      if (op == kMaximum) COTANGENT_PACKED(vmax, spare_, a, b);
      if (op == kMinimum) COTANGENT_PACKED(vmin, spare_, a, b);
      Test(a, a, kIsUnordered);
      return Choose(y, a, spare_);
  }
}

void VectorAssembler::Compute(ScalarOp op, DataType from, DataType to, const Register& y,
                              const std::array<Register, 3>& operands) {
  using enum ScalarOp;
  const auto& [a, b, c] = operands;
  if (from == DataType::kBool && (op == kEqual || op == kNotEqual)) {
    vxorps(y, a, b);
    if (op == kEqual) vxorps(y, y, Bits(~uint64_t{0}));
    return;
  }
  switch (op) {
    case kCast:
      return Cast(from, to, y, a);
    case kSelect:
      return Select(y, a, b, c);
    case kEqual:
      return Compare(y, a, b, kIsEqual);
    case kNotEqual:
      return Compare(y, a, b, kIsNotEqual);
    case kLess:
      return Compare(y, a, b, kIsLess);
    case kLessEqual:
      return Compare(y, a, b, kIsLessOrEqual);
    case kAnd:
      return vandps(y, a, b);
    case kOr:
      return vorps(y, a, b);
    case kNot:
      return vxorps(y, a, Bits(~uint64_t{0}));
    default:
      return Arithmetic(op, y, a, b);
  }
}

#undef COTANGENT_PACKED

}  // namespace cotangent::cpu
