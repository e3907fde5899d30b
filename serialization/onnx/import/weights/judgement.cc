// The choice for an array that no exporter has marked.

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "cotangent/serialization/importing/uniform.h"
#include "cotangent/serialization/onnx/import/weights.h"

namespace cotangent::onnx {
namespace {

Choice Trained(std::string reason) { return {Role::kTrained, std::move(reason)}; }
Choice Frozen(std::string reason) { return {Role::kFrozen, std::move(reason)}; }
Choice Doubtful(Choice choice) {
  choice.doubtful = true;
  return choice;
}

enum class NameHint : uint8_t { kNone, kWeight, kFixed };

// Only the last part of a path counts, so that "fc_mean.weight" is a weight. Numbers are no part,
// as in Paddle's "conv2d_0.w_0".
NameHint HintOf(std::string_view name) {
  static const auto& kWeightWords = *new std::set<std::string_view>{
      "alpha", "b",      "beta",  "bias",        "embed", "embedding", "embeddings", "gain",
      "gamma", "kernel", "logit", "temperature", "token", "w",         "weight",     "weights"};
  static const auto& kFixedWords = *new std::set<std::string_view>{
      "anchor", "anchors", "cos",   "eps",    "epsilon", "freq",   "freqs",   "grid",
      "mask",   "mean",    "means", "moving", "rope",    "rotary", "running", "sin",
      "std",    "stddev",  "stds",  "stride", "strides", "var",    "variance"};
  const std::vector<std::string_view> path = absl::StrSplit(name, absl::ByAnyChar("./"));
  const auto last = std::find_if(path.rbegin(), path.rend(), [](std::string_view part) {
    return std::ranges::any_of(part, absl::ascii_isalpha);
  });
  if (last == path.rend()) return NameHint::kNone;
  const std::string lower = absl::AsciiStrToLower(*last);
  NameHint hint = NameHint::kNone;
  // The last word that is known decides, as in "mask_token" and "weight_mask".
  for (const std::string_view word : absl::StrSplit(lower, absl::ByAnyChar("_-:0123456789"))) {
    if (kWeightWords.contains(word)) hint = NameHint::kWeight;
    if (kFixedWords.contains(word)) hint = NameHint::kFixed;
  }
  return hint;
}

// Such as "affine_block_3.w_0" or "linear_1.b_0".
bool IsPaddleParameter(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return stem != name && (stem.ends_with(".w_") || stem.ends_with(".b_"));
}

// Calls `holds` on the elements until it fails, without a copy of a large array.
template <typename Predicate>
bool AllElements(const NDArray& array, Predicate holds) {
  constexpr int64_t kChunk = 1 << 12;
  const NDArray flat = array.Reshape({array.size()});
  for (int64_t start = 0; start < flat.size(); start += kChunk) {
    const NDArray chunk = flat.Slice(0, {start, std::min(start + kChunk, flat.size())});
    if (!std::ranges::all_of(chunk.ToVector<float>(), holds)) return false;
  }
  return true;
}

// What is added to scores to hide some: zeros, and a number far below any score. One that reaches
// the end of its type may also hold other numbers, such as biases by distance.
bool IsAdditiveMask(const NDArray& array) {
  if (!IsUniform(array) && AllElements(array, [](float x) { return x == 0 || x <= -1e3F; })) {
    return true;
  }
  const float huge = array.dtype() == DataType::kFloat16 ? 6e4F : 1e9F;
  return !AllElements(array, [&](float x) { return !(std::abs(x) >= huge); });
}

bool IsZerosAndOnes(const NDArray& array) {
  return !IsUniform(array) && AllElements(array, [](float x) { return x == 0 || x == 1; });
}

// Whether each column is sin(p a) or cos(p a) of the row p, for an angle a of its own. The first
// three rows show that, by the formulas for a double angle.
bool IsSinusoidTable(const NDArray& array) {
  const auto rows = std::ranges::find_if(array.shape(), [](int64_t size) { return size != 1; });
  if (array.size() == 0 || rows == array.shape().end() || *rows < 3 || *rows == array.size()) {
    return false;
  }
  const NDArray table = array.Reshape({*rows, -1});
  const std::vector<double> zero = table.At(0).ToVector<double>();
  const std::vector<double> once = table.At(1).ToVector<double>();
  const std::vector<double> twice = table.At(2).ToVector<double>();
  const double tolerance = SizeOf(array.dtype()) == 2 ? 4e-2 : 1e-4;
  for (size_t i = 0; i < zero.size(); ++i) {
    const double square = once[i] * once[i];
    const double error = zero[i] == 1 ? twice[i] - ((2 * square) - 1)
                                      : (twice[i] * twice[i]) - (4 * square * (1 - square));
    if ((zero[i] != 0 && zero[i] != 1) || !(std::abs(error) <= tolerance)) return false;
  }
  // A table that starts near zero, as a learned one may, meets the formula for the sine too.
  return std::ranges::any_of(once, [](double x) { return std::abs(x) > 0.5 && std::abs(x) < 1; });
}

int LongAxes(const NDArray& array) {
  return static_cast<int>(std::ranges::count_if(array.shape(), [](int64_t n) { return n > 1; }));
}

// For the uses that settle the matter whatever the array holds.
std::optional<Choice> ByUseAlone(Use use) {
  static const auto& kReasons = *new std::map<Use, std::string_view>{
      {Use::kNone, "no result depends on its elements"},
      {Use::kBound, "a bound or a threshold"},
      {Use::kExponent, "an exponent"},
      {Use::kQuantization, "a scale of quantisation"},
      {Use::kWindow, "the window of a Fourier transform"},
      {Use::kClassWeights, "the class weights of a loss"},
      {Use::kLabels, "a table of labels or targets"},
      {Use::kInitialState, "the initial state of a recurrent layer"},
      {Use::kStatistic, "a running statistic of a batch norm"},
      {Use::kRotary, "a rotary table, or the frequencies of one"},
  };
  if (use == Use::kSetting) return Choice{Role::kConstant, "it sets a size or a rate"};
  const auto reason = kReasons.find(use);
  if (reason == kReasons.end()) return std::nullopt;
  return Frozen(std::string(reason->second));
}

Choice OfOneNumber(Use use, std::string_view name, const NDArray& array) {
  const NameHint hint = HintOf(name);
  if (hint != NameHint::kFixed && array.rank() > 0 && use == Use::kBias) {
    return Trained("the bias of a product");
  }
  if (IsPaddleParameter(name))
    return Trained("a single number with the name of a Paddle parameter");
  // A bare "alpha" or "b" is as likely to be a coefficient of a formula.
  if (hint == NameHint::kWeight && absl::StrContains(name, '.')) {
    return Doubtful(Trained("a single number with a weight's name"));
  }
  return Frozen("a single number, such as an epsilon or a scale");
}

// For an array that meets activations in arithmetic, or in an op that says nothing about it.
Choice OfOperand(Use use, NameHint hint, const NDArray& array) {
  if (IsZerosAndOnes(array)) {
    const Choice mask = Frozen("a mask: it holds only zeros and ones");
    return LongAxes(array) > 1 ? mask : Doubtful(mask);
  }
  if (use == Use::kInputStatistic) return Frozen("it standardises an input before the first layer");
  if (hint == NameHint::kWeight) {
    const Choice named = Trained("it has a weight's name");
    return use == Use::kOperand ? named : Doubtful(named);
  }
  if (use == Use::kInputScaler) {
    return Doubtful(LongAxes(array) > 1
                        ? Trained("a table that meets an input, as learned positions do")
                        : Frozen("it scales or shifts an input before the first layer"));
  }
  if (use == Use::kDivisor) {
    return Doubtful(Frozen("it is subtracted or divided by, as a statistic is"));
  }
  return Doubtful(Trained("several numbers outside any layer, as in a layer scale or positions"));
}

}  // namespace

bool HasWeightName(std::string_view name) { return HintOf(name) == NameHint::kWeight; }

Choice JudgeByUse(Use use, std::string_view name, const NDArray& array) {
  if (const std::optional<Choice> choice = ByUseAlone(use)) return *choice;
  const NameHint hint = HintOf(name);
  if (use == Use::kLayer && array.rank() > 0) {
    const Choice layer = Trained("a weight of a product, a convolution, a norm or another layer");
    return hint == NameHint::kFixed ? Doubtful(layer) : layer;
  }
  if (IsAdditiveMask(array)) return Frozen("a mask: it holds numbers far below any score");
  if (array.size() <= 1) return OfOneNumber(use, name, array);
  if (IsSinusoidTable(array)) return Frozen("a table of sines and cosines of positions");
  if (hint == NameHint::kFixed) {
    const Choice named = Frozen("it has the name of a statistic, a mask or a fixed table");
    return use == Use::kBias || use == Use::kAffine ? Doubtful(named) : named;
  }
  if (use == Use::kBias) return Trained("the bias of a product");
  if (use == Use::kAffine) return Trained("the scale or the bias of a norm");
  if (use == Use::kTable) return Trained("an embedding table");
  return OfOperand(use, hint, array);
}

}  // namespace cotangent::onnx
