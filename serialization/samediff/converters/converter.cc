#include "cotangent/serialization/samediff/converters/converter.h"

#include <array>
#include <unordered_map>

#include "absl/strings/str_split.h"

namespace cotangent::samediff {
namespace {

// libnd4j's hash of an op's name. Java's name for an op may change from one version to the next,
// but this does not.
int64_t HashOf(std::string_view name) {
  static const std::array<uint64_t, 256> kTable = [] {
    std::array<uint64_t, 256> table{};
    uint64_t x = 0x544B2FBACAAF1684;
    for (uint64_t& entry : table) {
      for (int round = 0; round < 31; ++round) {
        x ^= x >> 7;
        x ^= x << 11;
        x ^= x >> 10;
      }
      entry = x;
    }
    return table;
  }();
  constexpr uint64_t kMultiplier = 7664345821815920749;
  uint64_t hash = 0xBB40E64DA205B064;
  for (const unsigned char c : name) {
    hash = (((hash * kMultiplier) ^ kTable[c]) * kMultiplier) ^ kTable[0];
  }
  return static_cast<int64_t>(hash);
}

}  // namespace

std::vector<std::string_view> Converter::Names() const { return absl::StrSplit(names_, ' '); }

std::span<const Converter> AllConverters() {
  static const auto& kAll = *new Converters([] {
    Converters all;
    for (const auto family : {BinaryConverters, GeneratorConverters, ImageConverters,
                              IndexingConverters, LayerConverters, LinalgConverters, LossConverters,
                              RecurrentConverters, ReductionConverters, ShapeConverters,
                              ListConverters, UnaryConverters, WindowConverters}) {
      for (const Converter& converter : family()) all.push_back(converter);
    }
    return all;
  }());
  return kAll;
}

const Converter* FindConverter(const FileNode& node) {
  static const auto& kByHash = *new auto([] {
    std::unordered_map<int64_t, const Converter*> table;
    for (const Converter& converter : AllConverters()) {
      for (const std::string_view name : converter.Names()) table[HashOf(name)] = &converter;
    }
    return table;
  }());
  for (const int64_t hash : {HashOf(node.op), node.hash}) {
    if (const auto found = kByHash.find(hash); found != kByHash.end()) return found->second;
  }
  return nullptr;
}

}  // namespace cotangent::samediff
