#include "cotangent/kernels/cpu/elementwise/chain_compiler.h"

#include <xbyak/xbyak.h>

#include <array>
#include <bit>
#include <map>
#include <ranges>

#include "cotangent/core/storage/weak_cache.h"
#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

namespace cotangent::cpu {
namespace {

using Xbyak::Ymm;

// The registers from 0 up to this hold values.
constexpr int kValueRegisters = 11;
// Operands that come from memory are loaded into the first three of these. An op may overwrite the
// last two, and the third is the loaded operand only of an op that has three.
const std::array kLoaded = {Ymm(11), Ymm(12), Ymm(13)};
const Ymm kSpare(13);
const Ymm kMask(14);
const Ymm kZero(15);

// What an op's instructions are written with. Only the last of them may write `y`, which can be the
// register of an operand.
struct Site {
  Xbyak::CodeGenerator& code;
  Ymm y;
  Ymm a;
  Ymm b;
  Ymm c;
  Xbyak::Address one;
  Xbyak::Address sign;
};

// The predicates of vcmpps.
enum Predicate : uint8_t {
  kEqual = 0,
  kLess = 1,
  kLessEqual = 2,
  kUnordered = 3,
  kNotEqual = 4,
  kGreaterEqual = 13,
  kGreater = 14,
};

template <Predicate kPredicate, bool kWithZero = false>
void Compare(const Site& s) {
  s.code.vcmpps(kMask, s.a, kWithZero ? kZero : s.b, kPredicate);
  s.code.vandps(s.y, kMask, s.one);
}

// The instructions give their second operand if either is NaN.
template <bool kMaximum>
void Extreme(const Site& s) {
  kMaximum ? s.code.vmaxps(kSpare, s.a, s.b) : s.code.vminps(kSpare, s.a, s.b);
  s.code.vcmpps(kMask, s.a, s.a, kUnordered);
  s.code.vblendvps(s.y, kSpare, s.a, kMask);
}

template <bool kEither>
void ProductUnlessZero(const Site& s) {
  s.code.vcmpps(kMask, s.a, kZero, kEqual);
  if (kEither) {
    s.code.vcmpps(kSpare, s.b, kZero, kEqual);
    s.code.vorps(kMask, kMask, kSpare);
  }
  s.code.vmulps(kSpare, s.a, s.b);
  s.code.vandnps(s.y, kMask, kSpare);
}

void Select(const Site& s) {
  s.code.vcmpps(kMask, s.a, kZero, kEqual);
  s.code.vblendvps(s.y, s.b, s.c, kMask);
}

void InverseRoot(const Site& s) {
  s.code.vsqrtps(kSpare, s.a);
  s.code.vmovups(kMask, s.one);
  s.code.vdivps(s.y, kMask, kSpare);
}

const std::map<std::string_view, void (*)(const Site&)>& Emitters() {
  static const auto* const kEmitters = new std::map<std::string_view, void (*)(const Site&)>{
      {"copy", [](const Site& s) { s.code.vmovaps(s.y, s.a); }},
      {"add", [](const Site& s) { s.code.vaddps(s.y, s.a, s.b); }},
      {"sub", [](const Site& s) { s.code.vsubps(s.y, s.a, s.b); }},
      {"mul", [](const Site& s) { s.code.vmulps(s.y, s.a, s.b); }},
      {"div", [](const Site& s) { s.code.vdivps(s.y, s.a, s.b); }},
      {"neg", [](const Site& s) { s.code.vxorps(s.y, s.a, s.sign); }},
      {"square", [](const Site& s) { s.code.vmulps(s.y, s.a, s.a); }},
      {"sqrt", [](const Site& s) { s.code.vsqrtps(s.y, s.a); }},
      {"and", [](const Site& s) { s.code.vandps(s.y, s.a, s.b); }},
      {"or", [](const Site& s) { s.code.vorps(s.y, s.a, s.b); }},
      {"abs",
       [](const Site& s) {
         s.code.vandps(kMask, s.a, s.sign);
         s.code.vxorps(s.y, s.a, kMask);
       }},
      {"rsqrt", InverseRoot},
      {"chain_mul", ProductUnlessZero<false>},
      {"cotangent_mul", ProductUnlessZero<true>},
      {"maximum", Extreme<true>},
      {"minimum", Extreme<false>},
      {"equal", Compare<kEqual>},
      {"not_equal", Compare<kNotEqual>},
      {"less", Compare<kLess>},
      {"less_equal", Compare<kLessEqual>},
      {"greater", Compare<kGreater>},
      {"greater_equal", Compare<kGreaterEqual>},
      {"not", Compare<kEqual, true>},
      {"nonzero", Compare<kNotEqual, true>},
      {"select", Select},
  };
  return *kEmitters;
}

// The vector register of each value that has one. A result keeps its register until its last use,
// or goes through memory if none is free. Scalars get those that no result ever needs.
std::map<int, int> AssignVectors(const std::vector<Link>& chain) {
  std::map<int, const Link*> last_use;
  for (const Link& link : chain) {
    for (const Link::Operand& operand : link.operands) last_use[operand.value] = &link;
  }
  std::map<int, int> registers;
  std::vector<int> idle;
  int untouched = 0;
  for (const Link& link : chain) {
    for (const auto& [value, index] : registers) {
      if (last_use[value] == &link) idle.push_back(index);
    }
    if (!last_use.contains(link.result)) continue;
    if (idle.empty() && untouched < kValueRegisters) idle.push_back(untouched++);
    if (idle.empty()) continue;
    registers[link.result] = idle.back();
    idle.pop_back();
  }
  for (const Link& link : chain) {
    for (const auto& [value, is_scalar] : link.operands) {
      if (is_scalar && untouched < kValueRegisters && !registers.contains(value))
        registers[value] = untouched++;
    }
  }
  return registers;
}

// The System V convention brings the table of addresses in rdi and the count in rsi. rcx is the
// index of the current element. The code is never writable and executable at once.
class ChainCode : Xbyak::CodeGenerator {
 public:
  explicit ChainCode(const std::vector<Link>& chain)
      : CodeGenerator(kBytesOfFrame + kBytesOfLink * chain.size(), Xbyak::DontSetProtectRWE),
        vectors_(AssignVectors(chain)) {
    const std::array saved = {rbx, r12, r13, r14, r15};
    endbr64();
    for (const Xbyak::Reg64& reg : saved) push(reg);
    LoadInvariants(chain);
    xor_(ecx, ecx);
    Loop(chain, kLanes);
    Loop(chain, 1);
    vzeroupper();
    for (const Xbyak::Reg64& reg : std::views::reverse(saved)) pop(reg);
    ret();
    Constant(one_, 1.0F);
    Constant(sign_, -0.0F);
    setProtectModeRE();
    entry = getCode<ChainLoop>();
  }

  ChainLoop entry;

 private:
  static constexpr int kLanes = 8;
  static constexpr size_t kBytesOfFrame = 512;
  static constexpr size_t kBytesOfLink = 256;

  void Constant(Xbyak::Label& label, float value) {
    align(kLanes * sizeof value);
    L(label);
    for (int lane = 0; lane < kLanes; ++lane) dd(std::bit_cast<uint32_t>(value));
  }

  // The scalars that have registers, and the addresses of the first few arrays.
  void LoadInvariants(const std::vector<Link>& chain) {
    vxorps(kZero, kZero, kZero);
    const std::array spare = {r8, r9, r10, r11, rbx, r12, r13, r14, r15};
    const auto keep_address = [&](int value) {
      if (bases_.size() == spare.size() || bases_.contains(value)) return;
      const Xbyak::Reg64 base = spare[bases_.size()];
      mov(base, Base(value));
      bases_.emplace(value, base);
    };
    for (const Link& link : chain) {
      for (const auto& [value, is_scalar] : link.operands) {
        const auto held = vectors_.find(value);
        if (held == vectors_.end() && !is_scalar) keep_address(value);
        if (held != vectors_.end() && is_scalar) vbroadcastss(Ymm(held->second), ptr[Base(value)]);
      }
      if (link.is_stored) keep_address(link.result);
    }
  }

  // Goes on for as long as so many elements are left.
  void Loop(const std::vector<Link>& chain, int lanes) {
    Xbyak::Label body;
    Xbyak::Label test;
    lea(rdx, ptr[rsi - lanes]);
    jmp(test, T_NEAR);
    L(body);
    for (const Link& link : chain) Compute(link, lanes);
    add(rcx, lanes);
    L(test);
    cmp(rcx, rdx);
    jle(body, T_NEAR);
  }

  // A register with the address of a value's first element.
  Xbyak::Reg64 Base(int value) {
    if (const auto kept = bases_.find(value); kept != bases_.end()) return kept->second;
    mov(rax, ptr[rdi + value * sizeof(void*)]);
    return rax;
  }

  Xbyak::Address Element(int value) {
    return ptr[Base(value) + rcx * static_cast<int>(sizeof(float))];
  }

  Ymm InRegister(const Link::Operand& operand, const Ymm& spare, int lanes) {
    if (const auto held = vectors_.find(operand.value); held != vectors_.end())
      return Ymm(held->second);
    const Xbyak::Address from =
        operand.is_scalar ? ptr[Base(operand.value)] : Element(operand.value);
    operand.is_scalar || lanes == 1 ? vbroadcastss(spare, from) : vmovups(spare, from);
    return spare;
  }

  void Compute(const Link& link, int lanes) {
    std::array operands = kLoaded;
    for (size_t i = 0; i < link.operands.size(); ++i)
      operands[i] = InRegister(link.operands[i], kLoaded[i], lanes);
    const auto held = vectors_.find(link.result);
    const Ymm y = held == vectors_.end() ? kSpare : Ymm(held->second);
    Emitters().at(link.op)(
        {*this, y, operands[0], operands[1], operands[2], ptr[rip + one_], ptr[rip + sign_]});
    if (!link.is_stored && held != vectors_.end()) return;
    const Xbyak::Address to = Element(link.result);
    lanes == 1 ? vmovss(to, Xbyak::Xmm(y.getIdx())) : vmovups(to, y);
  }

  std::map<int, int> vectors_;
  std::map<int, Xbyak::Reg64> bases_;
  Xbyak::Label one_;
  Xbyak::Label sign_;
};

}  // namespace

bool FitsInChain(std::string_view op) { return Emitters().contains(op); }

std::shared_ptr<const ChainLoop> CompileChain(const std::vector<Link>& chain) {
  if (!LoopsUseAvx2()) return nullptr;
  static auto* const cache = new WeakCache<std::vector<Link>, const ChainCode>;
  try {
    const std::shared_ptr<const ChainCode> code = cache->Get(chain, chain);
    return {code, &code->entry};
  } catch (const Xbyak::Error& error) {
    if (error != Xbyak::ERR_CANT_ALLOC && error != Xbyak::ERR_CANT_PROTECT) throw;
    return nullptr;
  }
}

}  // namespace cotangent::cpu
