#include "cotangent/codegen/printing/arithmetic.h"

#include <cmath>
#include <map>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/convert.h"

namespace cotangent::codegen {
namespace {

using enum ScalarOp;

constexpr Helper kFromFloat16 = {"from_float16", R"(
static inline float $N(uint16_t bits) {
  union { uint32_t bits; float value; } x = {(uint32_t)(bits & 0x7FFF) << 13};
  if ((bits & 0x7C00) == 0x7C00) x.bits |= 0x7F800000; else x.value *= 0x1p112f;
  x.bits |= (uint32_t)(bits & 0x8000) << 16;
  return x.value;
})"};

constexpr Helper kFromBFloat16 = {"from_bfloat16", R"(
static inline float $N(uint16_t bits) {
  union { uint32_t bits; float value; } x = {(uint32_t)bits << 16};
  return x.value;
})"};

constexpr Helper kToShortFloat = {"to_16_bits", R"(
/* The nearest float with that many bits of fraction. Rounding up carries into the exponent. */
static inline uint16_t $N($T x, int fraction) {
  const int bias = (1 << (14 - fraction)) - 1;
  const int32_t sign = signbit(x) ? 0x8000 : 0, infinity = (int32_t)(2 * bias + 1) << fraction;
  int exponent = 0;
  if (x != x) return (uint16_t)(sign | infinity | 1 << (fraction - 1));
  x = frexp$F(fabs$F(x), &exponent);
  if (x > 1 || exponent > bias + 1) return (uint16_t)(sign | infinity);
  if (x == 0) return (uint16_t)sign;
  const int kept = exponent < 2 - bias ? 2 - bias : exponent;
  const int32_t digits = (int32_t)nearbyint$F(ldexp$F(x, fraction + 1 + exponent - kept));
  return (uint16_t)(sign | (((int32_t)(kept + bias - 2) << fraction) + digits));
})"};

constexpr Helper kToSigned = {"to_signed", R"(
static inline int64_t $N($T x, int64_t most) {
  return x != x ? 0 : x >= ($T)most ? most : x <= ($T)(-most - 1) ? -most - 1 : (int64_t)x;
})"};

constexpr Helper kToUnsigned = {"to_unsigned", R"(
static inline uint64_t $N($T x, uint64_t most) {
  return !(x > 0) ? 0 : x >= ($T)most ? most : (uint64_t)x;
})"};

constexpr Helper kSigmoidOf = {"sigmoid", R"(
static inline $T $N($T x) {
  const $T small = exp$F(-fabs$F(x));
  return (x < 0 ? small : 1) / (1 + small);
})"};

constexpr Helper kFloatMod = {"mod", R"(
static inline $T $N($T a, $T b) {
  const $T rest = fmod$F(a, b);
  return rest + (rest != 0 && (rest < 0) != (b < 0) ? b : 0);
})"};

constexpr Helper kFloatFloorDiv = {"floor_div", R"(
static inline $T $N($T a, $T b) {
  if (b == 0 || !isfinite(a)) return floor$F(a / b);
  const $T rest = fmod$F(a, b);
  return round$F((a - rest) / b) - ($T)(rest != 0 && (rest < 0) != (b < 0));
})"};

constexpr Helper kSignedDiv = {"div", R"(
static inline $T $N($T a, $T b) { return ($T)(b == 0 ? 0 : b == -1 ? ($T)(0 - ($U)a) : a / b); })"};

constexpr Helper kSignedMod = {"mod", R"(
static inline $T $N($T a, $T b) {
  const $T rest = ($T)(b == 0 || b == -1 ? 0 : a % b);
  return ($T)(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest);
})"};

constexpr Helper kSignedFloorDiv = {"floor_div", R"(
static inline $T $N($T a, $T b) {
  return ($T)($H(a, b) - (b != 0 && b != -1 && a % b != 0 && (a < 0) != (b < 0)));
})",
                                    &kSignedDiv};

constexpr Helper kUnsignedDiv = {"div", R"(
static inline $T $N($T a, $T b) { return ($T)(b == 0 ? 0 : a / b); })"};

constexpr Helper kUnsignedMod = {"mod", R"(
static inline $T $N($T a, $T b) { return ($T)(b == 0 ? 0 : a % b); })"};

constexpr Helper kShiftedLeft = {"shift_left", R"(
static inline $T $N($T x, $T count) { return ($U)count < $B ? ($T)(($U)x << count) : 0; })"};

constexpr Helper kSignedShiftRight = {"shift_right", R"(
static inline $T $N($T x, $T count) { return ($T)(x >> (($U)count < $B ? count : $B - 1)); })"};

constexpr Helper kUnsignedShiftRight = {"shift_right", R"(
static inline $T $N($T x, $T count) { return ($T)(count < $B ? x >> count : 0); })"};

constexpr Helper kOnes = {"bit_count", R"(
static inline $T $N($T x) {
  $T count = 0;
  for (int bit = 0; bit < $B; ++bit) count = ($T)(count + (($U)x >> bit & 1));
  return count;
})"};

// Compilers warn of a comparison that the range of a type settles, unless a call hides it.
constexpr Helper kIsLess = {"less", R"(
static inline bool $N($T a, $T b) { return a < b; })"};

constexpr Helper kIsEqual = {"equal", R"(
static inline bool $N($T a, $T b) { return a == b; })"};

// In a formula, $0, $1 and $2 are the operands, $H is the helper, and the rest is as in a helper.
struct Formula {
  std::string_view text;
  const Helper* helper = nullptr;
};

using Formulas = std::map<ScalarOp, Formula>;

Formula Calling(const Helper& helper) { return {"$H($0, $1)", &helper}; }

// Any other op is the function of libm that has its name.
const Formulas& FloatFormulas() {
  static const auto* const kFormulas = new Formulas{
      {kAdd, {"$0 + $1"}},
      {kSub, {"$0 - $1"}},
      {kMul, {"$0 * $1"}},
      {kChainMul, {"$0 == 0 ? 0 : $0 * $1"}},
      {kCotangentMul, {"$0 == 0 || $1 == 0 ? 0 : $0 * $1"}},
      {kDiv, {"$0 / $1"}},
      {kFloorDiv, Calling(kFloatFloorDiv)},
      {kMod, Calling(kFloatMod)},
      {kMaximum, {"$0 > $1 || $0 != $0 ? $0 : $1"}},
      {kMinimum, {"$0 < $1 || $0 != $0 ? $0 : $1"}},
      {kNeg, {"-$0"}},
      {kAbs, {"fabs$F($0)"}},
      {kSign, {"$0 > 0 ? 1 : $0 < 0 ? -1 : $0"}},
      {kSquare, {"$0 * $0"}},
      {kRsqrt, {"1 / sqrt$F($0)"}},
      {kRound, {"nearbyint$F($0)"}},
      {kSigmoid, {"$H($0)", &kSigmoidOf}},
      {kEqual, {"$0 == $1"}},
      {kNotEqual, {"$0 != $1"}},
      {kLess, {"$0 < $1"}},
      {kLessEqual, {"$0 <= $1"}},
      {kGreater, {"$0 > $1"}},
      {kGreaterEqual, {"$0 >= $1"}},
  };
  return *kFormulas;
}

Formulas IntegerFormulas(bool is_signed) {
  const Formula product = {"($T)(($U)$0 * ($U)$1)"};
  return {
      {kAdd, {"($T)(($U)$0 + ($U)$1)"}},
      {kSub, {"($T)(($U)$0 - ($U)$1)"}},
      {kMul, product},
      {kChainMul, product},
      {kCotangentMul, product},
      {kDiv, Calling(is_signed ? kSignedDiv : kUnsignedDiv)},
      {kFloorDiv, Calling(is_signed ? kSignedFloorDiv : kUnsignedDiv)},
      {kMod, Calling(is_signed ? kSignedMod : kUnsignedMod)},
      {kMaximum, {"$H($0, $1) ? $1 : $0", &kIsLess}},
      {kMinimum, {"$H($0, $1) ? $0 : $1", &kIsLess}},
      {kNeg, {"($T)(0 - ($U)$0)"}},
      {kAbs, {"$H($0, 0) ? ($T)(0 - ($U)$0) : $0", &kIsLess}},
      {kSign, {"($T)($H(0, $0) - $H($0, 0))", &kIsLess}},
      {kSquare, {"($T)(($U)$0 * ($U)$0)"}},
      {kEqual, Calling(kIsEqual)},
      {kNotEqual, {"!$H($0, $1)", &kIsEqual}},
      {kLess, Calling(kIsLess)},
      {kLessEqual, {"!$H($1, $0)", &kIsLess}},
      {kGreater, {"$H($1, $0)", &kIsLess}},
      {kGreaterEqual, {"!$H($0, $1)", &kIsLess}},
      {kAnd, {"$0 && $1"}},
      {kOr, {"$0 || $1"}},
      {kNot, {"!$0"}},
      {kBitwiseAnd, {"($T)($0 & $1)"}},
      {kBitwiseOr, {"($T)($0 | $1)"}},
      {kBitwiseXor, {"($T)($0 ^ $1)"}},
      {kShiftLeft, Calling(kShiftedLeft)},
      {kShiftRight, Calling(is_signed ? kSignedShiftRight : kUnsignedShiftRight)},
      {kBitCount, {"$H($0)", &kOnes}},
  };
}

const Formulas& FormulasOf(DataType dtype) {
  static const auto* const kSigned = new Formulas(IntegerFormulas(true));
  static const auto* const kUnsigned = new Formulas(IntegerFormulas(false));
  if (IsFloat(dtype)) return FloatFormulas();
  return IsUnsigned(dtype) || dtype == DataType::kBool ? *kUnsigned : *kSigned;
}

DataType InArithmetic(DataType dtype) { return IsShortFloat(dtype) ? DataType::kFloat32 : dtype; }

// `x` has the type `from`, which is float32 or float64.
std::string ShortBits(SourceFile& file, const std::string& x, DataType from, DataType to) {
  return absl::StrCat(file.Use(kToShortFloat, from), "(", x,
                      to == DataType::kFloat16 ? ", 10)" : ", 7)");
}

}  // namespace

std::string Computed(SourceFile& file, ScalarOp op, DataType dtype,
                     const std::vector<std::string>& operands) {
  if (op == kSelect) return absl::StrCat(operands[0], " ? ", operands[1], " : ", operands[2]);
  dtype = InArithmetic(dtype);
  const std::string_view suffix = dtype == DataType::kFloat64 ? "" : "f";
  const Formulas& formulas = FormulasOf(dtype);
  const auto entry = formulas.find(op);
  if (entry == formulas.end()) {
    if (!IsFloat(dtype)) Fail(ErrorCode::kInternal, "C has no ", NameOf(op), " of ", dtype, ".");
    return absl::StrCat(NameOf(op), suffix, "(", absl::StrJoin(operands, ", "), ")");
  }
  const auto& [text, helper] = entry->second;
  return absl::StrReplaceAll(text, {{"$0", operands.front()},
                                    {"$1", operands.back()},
                                    {"$H", helper ? file.Use(*helper, dtype) : ""},
                                    {"$T", ValueType(dtype)},
                                    {"$U", SizeOf(dtype) == 8 ? "uint64_t" : "uint32_t"},
                                    {"$F", suffix}});
}

std::string Converted(SourceFile& file, const std::string& x, DataType from, DataType to) {
  from = InArithmetic(from);
  if (IsShortFloat(to)) {
    const bool is_float = IsFloat(from);
    const std::string wide = is_float ? x : "(double)" + x;
    return Loaded(file, ShortBits(file, wide, is_float ? from : DataType::kFloat64, to), to);
  }
  if (from == to) return x;
  if (to == DataType::kBool) return x + " != 0";
  const std::string cast = "(" + ValueType(to) + ")";
  if (!IsFloat(from) || IsFloat(to)) return cast + x;
  return Text(cast, file.Use(IsUnsigned(to) ? kToUnsigned : kToSigned, from), '(', x, ", ",
              IsUnsigned(to) ? "UINT" : "INT", 8 * SizeOf(to), "_MAX)");
}

std::string Loaded(SourceFile& file, const std::string& element, DataType dtype) {
  if (!IsShortFloat(dtype)) return element;
  return file.Use(dtype == DataType::kFloat16 ? kFromFloat16 : kFromBFloat16) + "(" + element + ")";
}

std::string Stored(SourceFile& file, const std::string& value, DataType dtype) {
  return IsShortFloat(dtype) ? ShortBits(file, value, DataType::kFloat32, dtype) : value;
}

}  // namespace cotangent::codegen
