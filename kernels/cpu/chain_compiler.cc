#include "cotangent/kernels/cpu/chain_compiler.h"

#include <xbyak/xbyak.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "cotangent/core/storage/weak_cache.h"
#include "cotangent/kernels/cpu/elementwise_loops.h"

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

// The System V convention brings the table of addresses in rdi and the count in rsi. rcx is the
// index of the current element. The code is never writable and executable at once.
class ChainCode : Xbyak::CodeGenerator {
 public:
  explicit ChainCode(const std::vector<Link>& chain)
      : CodeGenerator(kBytesOfFrame + kBytesOfLink * chain.size(), Xbyak::DontSetProtectRWE) {
    endbr64();
    vxorps(kZero, kZero, kZero);
    xor_(ecx, ecx);
    Loop(chain, kLanes);
    Loop(chain, 1);
    vzeroupper();
    ret();
    Constant(one_, 1.0F);
    Constant(sign_, -0.0F);
    setProtectModeRE();
    entry = getCode<ChainLoop>();
  }

  ChainLoop entry;

 private:
  static constexpr int kLanes = 8;
  static constexpr size_t kBytesOfFrame = 256;
  static constexpr size_t kBytesOfLink = 192;

  void Constant(Xbyak::Label& label, float value) {
    align(kLanes * sizeof value);
    L(label);
    for (int lane = 0; lane < kLanes; ++lane) dd(std::bit_cast<uint32_t>(value));
  }

  // Goes on for as long as so many elements are left.
  void Loop(const std::vector<Link>& chain, int lanes) {
    Xbyak::Label body;
    Xbyak::Label test;
    lea(rdx, ptr[rsi - lanes]);
    jmp(test, T_NEAR);
    L(body);
    Body(chain, lanes);
    add(rcx, lanes);
    L(test);
    cmp(rcx, rdx);
    jle(body, T_NEAR);
  }

  Xbyak::Address Element(int value) {
    mov(rax, ptr[rdi + value * sizeof(void*)]);
    return ptr[rax + rcx * static_cast<int>(sizeof(float))];
  }

  void Load(const Ymm& to, const Link::Operand& operand, int lanes) {
    const Xbyak::Address element = Element(operand.value);
    if (operand.is_scalar || lanes == 1) {
      vbroadcastss(to, operand.is_scalar ? ptr[rax] : element);
    } else {
      vmovups(to, element);
    }
  }

  void Store(const Ymm& from, int value, int lanes) {
    const Xbyak::Address element = Element(value);
    lanes == 1 ? vmovss(element, Xbyak::Xmm(from.getIdx())) : vmovups(element, from);
  }

  // A result keeps a register until its last use, or goes through memory if none is free.
  void Body(const std::vector<Link>& chain, int lanes) {
    std::map<int, const Link*> last_use;
    for (const Link& link : chain) {
      for (const Link::Operand& operand : link.operands) last_use[operand.value] = &link;
    }
    constexpr int kFree = -1;
    std::array<int, kValueRegisters> held;
    held.fill(kFree);
    const auto holder = [&](int value) {
      return static_cast<int>(std::ranges::find(held, value) - held.begin());
    };

    for (const Link& link : chain) {
      std::array operands = kLoaded;
      for (size_t i = 0; i < link.operands.size(); ++i) {
        const int index = holder(link.operands[i].value);
        if (index < kValueRegisters) operands[i] = Ymm(index);
        if (index == kValueRegisters) Load(operands[i], link.operands[i], lanes);
      }
      std::ranges::replace_if(
          held, [&](int value) { return value != kFree && last_use[value] == &link; }, kFree);

      const bool is_used = last_use.contains(link.result);
      const int index = is_used ? holder(kFree) : kValueRegisters;
      const bool is_held = index < kValueRegisters;
      if (is_held) held[index] = link.result;
      const Ymm result = is_held ? Ymm(index) : kSpare;
      Emitters().at(link.op)({*this, result, operands[0], operands[1], operands[2], ptr[rip + one_],
                              ptr[rip + sign_]});
      if (link.is_stored || !is_held) Store(result, link.result, lanes);
    }
  }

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
