#include "cotangent/kernels/cpu/elementwise/elementwise_loops.h"

#include <cmath>
#include <map>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/elementwise_loops.cc"
#include "hwy/foreach_target.h"
// These have to follow foreach_target.h.
#include "cotangent/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace cotangent::cpu::HWY_NAMESPACE {
namespace {

// `Function` maps one, two or three vectors to one.
template <typename T, typename Function>
HWY_FLATTEN void Vectorized(const void* a, const void* b, const void* c, void* out, int64_t count) {
  MapVectors(count, static_cast<T*>(out), [=](auto lanes) HWY_ATTR {
    const auto load = [&](const void* array)
                          HWY_ATTR { return lanes.Load(static_cast<const T*>(array)); };
    if constexpr (std::is_invocable_v<Function, Vector<T>>) {
      return Function()(load(a));
    } else if constexpr (std::is_invocable_v<Function, Vector<T>, Vector<T>>) {
      return Function()(load(a), load(b));
    } else {
      return Function()(load(a), load(b), load(c));
    }
  });
}

// `Function` maps one or two numbers to one.
template <typename T, typename Function>
void OneByOne(const void* a, const void* b, const void* /*c*/, void* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_invocable_v<Function, T>) {
      static_cast<T*>(out)[i] = Function()(static_cast<const T*>(a)[i]);
    } else {
      static_cast<T*>(out)[i] =
          Function()(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
    }
  }
}

template <typename T>
void Fill(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const Vector<T> value = Splat(*static_cast<const T*>(a));
  ForEachVector<T>(count, [&](auto lanes) HWY_ATTR { lanes.Store(value, static_cast<T*>(out)); });
}

template <typename T>
void FromBytes(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const hn::Rebind<uint8_t, Tag<T>> bytes;
  const hn::RebindToUnsigned<Tag<T>> words;
  ForEachVector<T>(count, [=](auto lanes) HWY_ATTR {
    const auto flags = hn::PromoteTo(
        words, hn::LoadN(bytes, static_cast<const uint8_t*>(a) + lanes.index, lanes.count));
    const auto is_false = hn::RebindMask(Tag<T>(), hn::Eq(flags, hn::Zero(words)));
    lanes.Store(hn::IfThenZeroElse(is_false, Splat<T>(1)), static_cast<T*>(out));
  });
}

template <typename T>
void ToBytes(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const hn::Rebind<uint8_t, Tag<T>> bytes;
  const hn::RebindToUnsigned<Tag<T>> words;
  ForEachVector<T>(count, [=](auto lanes) HWY_ATTR {
    const auto is_false = hn::Eq(lanes.Load(static_cast<const T*>(a)), Splat<T>(0));
    const auto flags = hn::IfThenZeroElse(hn::RebindMask(words, is_false), hn::Set(words, 1));
    hn::StoreN(hn::TruncateTo(bytes, flags), bytes, static_cast<uint8_t*>(out) + lanes.index,
               lanes.count);
  });
}

template <typename T>
struct Loops {
  using V = Vector<T>;
  using Table = std::map<std::string_view, ElementwiseLoop>;

  template <typename Function>
  static ElementwiseLoop Simd(Function) {
    return Vectorized<T, Function>;
  }
  template <typename Function>
  static ElementwiseLoop Scalar(Function) {
    return OneByOne<T, Function>;
  }
  static HWY_INLINE V Truth(hn::Mask<Tag<T>> mask) { return hn::IfThenElseZero(mask, Splat<T>(1)); }
  static HWY_INLINE hn::Mask<Tag<T>> IsZero(V x) { return hn::Eq(x, Splat<T>(0)); }

  static Table All() {
    Table table = {
        {"fill", Fill<T>},
        {"from_bytes", FromBytes<T>},
        {"to_bytes", ToBytes<T>},
        {"copy", Simd([](V x) HWY_ATTR { return x; })},
        {"add", Simd([](V a, V b) HWY_ATTR { return hn::Add(a, b); })},
        {"sub", Simd([](V a, V b) HWY_ATTR { return hn::Sub(a, b); })},
        {"mul", Simd([](V a, V b) HWY_ATTR { return hn::Mul(a, b); })},
        {"div", Simd([](V a, V b) HWY_ATTR { return hn::Div(a, b); })},
        {"chain_mul",
         Simd([](V a, V b) HWY_ATTR { return hn::IfThenZeroElse(IsZero(a), hn::Mul(a, b)); })},
        {"cotangent_mul", Simd([](V a, V b) HWY_ATTR {
           return hn::IfThenZeroElse(hn::Or(IsZero(a), IsZero(b)), hn::Mul(a, b));
         })},
        {"maximum", Simd([](V a, V b) HWY_ATTR { return MaxOrNan(a, b); })},
        {"minimum", Simd([](V a, V b) HWY_ATTR { return MinOrNan(a, b); })},
        {"neg", Simd([](V x) HWY_ATTR { return hn::Neg(x); })},
        {"abs", Simd([](V x) HWY_ATTR { return hn::Abs(x); })},
        {"sign", Simd([](V x) HWY_ATTR {
           return hn::IfThenElse(hn::Gt(hn::Abs(x), Splat<T>(0)), hn::CopySign(Splat<T>(1), x), x);
         })},
        {"square", Simd([](V x) HWY_ATTR { return hn::Mul(x, x); })},
        {"sqrt", Simd([](V x) HWY_ATTR { return hn::Sqrt(x); })},
        {"rsqrt", Simd([](V x) HWY_ATTR { return hn::Div(Splat<T>(1), hn::Sqrt(x)); })},
        {"floor", Simd([](V x) HWY_ATTR { return hn::Floor(x); })},
        {"ceil", Simd([](V x) HWY_ATTR { return hn::Ceil(x); })},
        {"round", Simd([](V x) HWY_ATTR { return hn::Round(x); })},

        {"equal", Simd([](V a, V b) HWY_ATTR { return Truth(hn::Eq(a, b)); })},
        {"not_equal", Simd([](V a, V b) HWY_ATTR { return Truth(hn::Not(hn::Eq(a, b))); })},
        {"less", Simd([](V a, V b) HWY_ATTR { return Truth(hn::Lt(a, b)); })},
        {"less_equal", Simd([](V a, V b) HWY_ATTR { return Truth(hn::Le(a, b)); })},
        {"greater", Simd([](V a, V b) HWY_ATTR { return Truth(hn::Gt(a, b)); })},
        {"greater_equal", Simd([](V a, V b) HWY_ATTR { return Truth(hn::Ge(a, b)); })},
        {"and", Simd([](V a, V b) HWY_ATTR { return hn::And(a, b); })},
        {"or", Simd([](V a, V b) HWY_ATTR { return hn::Or(a, b); })},
        {"not", Simd([](V x) HWY_ATTR { return Truth(IsZero(x)); })},
        {"nonzero", Simd([](V x) HWY_ATTR { return Truth(hn::Not(IsZero(x))); })},
        {"select", Simd([](V c, V a, V b) HWY_ATTR { return hn::IfThenElse(IsZero(c), b, a); })},

        {"pow", Scalar([](T a, T b) { return std::pow(a, b); })},
        {"sin", Scalar([](T x) { return std::sin(x); })},
        {"cos", Scalar([](T x) { return std::cos(x); })},
    };
    if constexpr (std::is_same_v<T, float>) {
      table.insert({{"exp", Simd([](V x) HWY_ATTR { return Exp(x); })},
                    {"log", Simd([](V x) HWY_ATTR { return Log(x); })},
                    {"expm1", Simd([](V x) HWY_ATTR { return Expm1(x); })},
                    {"log1p", Simd([](V x) HWY_ATTR { return Log1p(x); })},
                    {"tanh", Simd([](V x) HWY_ATTR { return Tanh(x); })},
                    {"sigmoid", Simd([](V x) HWY_ATTR { return Sigmoid(x); })},
                    {"erf", Simd([](V x) HWY_ATTR { return Erf(x); })}});
    } else {
      table.insert({{"exp", Scalar([](T x) { return std::exp(x); })},
                    {"log", Scalar([](T x) { return std::log(x); })},
                    {"expm1", Scalar([](T x) { return std::expm1(x); })},
                    {"log1p", Scalar([](T x) { return std::log1p(x); })},
                    {"tanh", Scalar([](T x) { return std::tanh(x); })},
                    {"sigmoid", Scalar([](T x) {
                       const T small = std::exp(-std::abs(x));
                       return (x < 0 ? small : 1) / (1 + small);
                     })},
                    {"erf", Scalar([](T x) { return std::erf(x); })}});
    }
    return table;
  }

  static ElementwiseLoop Find(std::string_view op) {
    static const Table* const kTable = new Table(All());
    const auto entry = kTable->find(op);
    return entry == kTable->end() ? nullptr : entry->second;
  }
};

ElementwiseLoop FindLoop(std::string_view op, DataType dtype) {
  if (dtype == DataType::kFloat32) return Loops<float>::Find(op);
  return dtype == DataType::kFloat64 ? Loops<double>::Find(op) : nullptr;
}

// Highway numbers its targets from the best down.
bool HasAvx2() { return HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2; }

}  // namespace
}  // namespace cotangent::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace cotangent::cpu {

HWY_EXPORT(FindLoop);
HWY_EXPORT(HasAvx2);

bool LoopsUseAvx2() { return HWY_DYNAMIC_DISPATCH(HasAvx2)(); }

ElementwiseLoop FindElementwiseLoop(std::string_view op, DataType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindLoop)(op, dtype);
}

}  // namespace cotangent::cpu
#endif
