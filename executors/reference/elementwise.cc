#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstring>

#include "cotangent/core/message.h"
#include "cotangent/core/storage/string_table.h"
#include "cotangent/executors/reference/primitives.h"

namespace cotangent {
namespace {

// One function, for each of the widest types. A unary one ignores its second argument.
struct Scalar {
  std::tuple<double (*)(double, double), int64_t (*)(int64_t, int64_t),
             uint64_t (*)(uint64_t, uint64_t)>
      each;
};

ReferenceKernel Map(Scalar function) {
  return [function](const NodeView& op, Arrays inputs) {
    return InWidestType(inputs[0].dtype(), [&]<typename T>(T) {
      std::vector<T> a = inputs.front().BroadcastTo(OutputShape(op)).ToVector<T>();
      const std::vector<T> b = inputs.back().BroadcastTo(OutputShape(op)).ToVector<T>();
      std::transform(a.begin(), a.end(), b.begin(), a.begin(),
                     std::get<T (*)(T, T)>(function.each));
      return MakeOutput(op, a);
    });
  };
}

// `function` is a generic lambda without captures.
template <typename Function>
ReferenceKernel OfNumbers(Function) {
  const auto typed = []<typename T>(T a, T b) { return static_cast<T>(Function()(a, b)); };
  return Map({{typed, typed, typed}});
}

template <typename Function>
ReferenceKernel OfFloat(Function) {
  return Map({{[](double x, double) { return Function()(x); }, nullptr, nullptr}});
}

// Strings are equal where their numbers in the table of strings are.
ReferenceKernel OfAnything(ReferenceKernel comparison) {
  return [comparison = std::move(comparison)](const NodeView& op, Arrays inputs) {
    if (inputs[0].dtype() != DataType::kString) return comparison.function()(op, inputs);
    const NDArray a = inputs[0].Contiguous();
    const NDArray b = inputs[1].Contiguous();
    const std::array ids = {NDArray::Wrap(a.raw_data(), a.shape(), DataType::kUInt64),
                            NDArray::Wrap(b.raw_data(), b.shape(), DataType::kUInt64)};
    return comparison.function()(op, ids);
  };
}

template <typename T>
Wrapping<T> Wrap(T x) {
  return static_cast<Wrapping<T>>(x);
}

template <typename T>
bool Negative(T x) {
  return std::is_signed_v<T> && static_cast<double>(x) < 0;
}

template <typename T>
T Quotient(T a, T b) {
  if constexpr (std::integral<T>) {
    if (b == 0) return 0;
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(0 - Wrap(a));
  }
  return a / b;
}

// With the sign of `a`.
template <typename T>
T Remainder(T a, T b) {
  if constexpr (std::integral<T>) {
    return b == 0 ? 0 : static_cast<T>(Wrap(a) - Wrap(Quotient(a, b)) * Wrap(b));
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
bool RoundedUp(T a, T b) {
  return Remainder(a, b) != 0 && Negative(Remainder(a, b)) != Negative(b);
}

template <typename T>
T FloorQuotient(T a, T b) {
  if constexpr (std::integral<T>) {
    return Quotient(a, b) - RoundedUp(a, b);
  } else {
    // From the exact remainder, so that a = b floor_div(a, b) + mod(a, b) even where a / b rounds.
    if (b == 0 || !std::isfinite(a)) return std::floor(a / b);
    return std::round((a - Remainder(a, b)) / b) - RoundedUp(a, b);
  }
}

NDArray SelectElements(const NodeView& op, Arrays inputs) {
  const Shape shape = OutputShape(op);
  const std::vector<bool> condition = inputs[0].BroadcastTo(shape).ToVector<bool>();
  const NDArray taken = inputs[1].BroadcastTo(shape).Contiguous();
  NDArray result = inputs[2].BroadcastTo(shape).Dup();
  const int64_t width = SizeOf(result.dtype());
  for (int64_t i = 0; i < std::ssize(condition); ++i) {
    if (!condition[i]) continue;
    std::memcpy(static_cast<std::byte*>(result.raw_data()) + i * width,
                static_cast<const std::byte*>(taken.raw_data()) + i * width, width);
  }
  KeepStrings(result);
  return result;
}

NDArray CheckCondition(const NodeView& op, Arrays inputs) {
  const std::vector<bool> holds = inputs[1].ToVector<bool>();
  if (const auto miss = std::find(holds.begin(), holds.end(), false); miss != holds.end()) {
    Fail(ErrorCode::kOutOfRange, op.Get<std::string>("message"), " See element ",
         miss - holds.begin(), ".");
  }
  return inputs[0];
}

NDArray First(const NodeView&, Arrays inputs) { return inputs[0]; }

const KernelFamily kKernels({
    {"identity", First},
    {"stop_gradient", First},
    {"cast", [](const NodeView& op, Arrays in) { return in[0].Cast(op.output().dtype()); }},
    {"select", SelectElements},
    {"check", CheckCondition},

    {"add", OfNumbers([](auto a, auto b) { return Wrap(a) + Wrap(b); })},
    {"sub", OfNumbers([](auto a, auto b) { return Wrap(a) - Wrap(b); })},
    {"mul", OfNumbers([](auto a, auto b) { return Wrap(a) * Wrap(b); })},
    {"chain_mul", OfNumbers([](auto a, auto b) { return a == 0 ? 0 : Wrap(a) * Wrap(b); })},
    {"cotangent_mul",
     OfNumbers([](auto a, auto b) { return a == 0 || b == 0 ? 0 : Wrap(a) * Wrap(b); })},
    {"div", OfNumbers([](auto a, auto b) { return Quotient(a, b); })},
    {"floor_div", OfNumbers([](auto a, auto b) { return FloorQuotient(a, b); })},
    {"mod", OfNumbers([](auto a, auto b) { return Remainder(a, b) + (RoundedUp(a, b) ? b : 0); })},
    {"pow", Map({{[](double a, double b) { return std::pow(a, b); }, nullptr, nullptr}})},
    {"maximum", OfNumbers([](auto a, auto b) { return a > b || std::isnan(a) ? a : b; })},
    {"minimum", OfNumbers([](auto a, auto b) { return a < b || std::isnan(a) ? a : b; })},

    {"neg", OfNumbers([](auto x, auto) { return -Wrap(x); })},
    {"abs", OfNumbers([](auto x, auto) { return std::signbit(x) ? -Wrap(x) : Wrap(x); })},
    {"sign", OfNumbers([]<typename T>(T x, T) { return x > 0         ? T(1)
                                                       : Negative(x) ? T(-1)
                                                                     : x; })},
    {"square", OfNumbers([](auto x, auto) { return Wrap(x) * Wrap(x); })},
    {"sqrt", OfFloat([](double x) { return std::sqrt(x); })},
    {"rsqrt", OfFloat([](double x) { return 1 / std::sqrt(x); })},
    {"exp", OfFloat([](double x) { return std::exp(x); })},
    {"expm1", OfFloat([](double x) { return std::expm1(x); })},
    {"log", OfFloat([](double x) { return std::log(x); })},
    {"log1p", OfFloat([](double x) { return std::log1p(x); })},
    {"sin", OfFloat([](double x) { return std::sin(x); })},
    {"cos", OfFloat([](double x) { return std::cos(x); })},
    {"tanh", OfFloat([](double x) { return std::tanh(x); })},
    {"sigmoid", OfFloat([](double x) {
       const double small = std::exp(-std::abs(x));
       return (x < 0 ? small : 1) / (1 + small);
     })},
    {"erf", OfFloat([](double x) { return std::erf(x); })},
    {"floor", OfFloat([](double x) { return std::floor(x); })},
    {"ceil", OfFloat([](double x) { return std::ceil(x); })},
    {"round", OfFloat([](double x) { return std::nearbyint(x); })},

    {"equal", OfAnything(OfNumbers(std::equal_to<>()))},
    {"not_equal", OfAnything(OfNumbers(std::not_equal_to<>()))},
    {"less", OfNumbers(std::less<>())},
    {"less_equal", OfNumbers(std::less_equal<>())},
    {"greater", OfNumbers(std::greater<>())},
    {"greater_equal", OfNumbers(std::greater_equal<>())},
    {"and", OfNumbers(std::logical_and<>())},
    {"or", OfNumbers(std::logical_or<>())},
    {"not", OfNumbers([](auto x, auto) { return x == 0; })},
});

}  // namespace
}  // namespace cotangent
