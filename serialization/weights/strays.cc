#include "cotangent/serialization/weights/strays.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string_view>

#include "absl/strings/ascii.h"
#include "cotangent/core/compare.h"
#include "cotangent/serialization/importing/uniform.h"

namespace cotangent {
namespace {

std::string_view ModuleOf(std::string_view path) {
  const size_t dot = path.rfind('.');
  return path.substr(0, dot == std::string_view::npos ? 0 : dot);
}

// "layer..dense" of "layer.3.dense": what the same module of every layer has in common.
std::string KindOf(std::string_view module) {
  std::string kind(module);
  std::erase_if(kind, absl::ascii_isdigit);
  return kind;
}

// Counters and positions, what the transformers library saves of masks and rotary tables, the
// tokens that only pretraining uses, and a bias of zeros.
bool HasNoEffect(std::string_view name, const NDArray& array) {
  constexpr std::array kEndings = {"attn.bias",    "attention.bias",     "masked_bias",
                                   "inv_freq",     "mask_token",         "masked_spec_embed",
                                   "position_ids", "num_batches_tracked"};
  const bool is_known =
      std::ranges::any_of(kEndings, [&](auto end) { return name.ends_with(end); });
  if (is_known) return !name.ends_with(".bias") || array.rank() > 1;
  return name.ends_with("bias") && IsFloat(array.dtype()) &&
         std::ranges::all_of(array.ToVector<double>(), [](double x) { return x == 0; });
}

// A module may save a parameter that it shares with a layer within it under both names, as in
// "predictions.bias" and "predictions.decoder.bias".
bool RepeatsInnerArray(const std::string& name, const NamedArrays& arrays,
                       const ArrayNames& names) {
  const std::string_view module = ModuleOf(name);
  return std::ranges::any_of(names.matched, [&](const auto& entry) {
    const std::string& inner = entry.second;
    return !module.empty() && ModuleOf(ModuleOf(inner)) == module &&
           inner.ends_with(name.substr(module.size())) &&
           AllClose(arrays.at(name), arrays.at(inner), {0, 0});
  });
}

class Modules {
 public:
  explicit Modules(const Ir& ir) {
    for (const ModulePath& path : ir.record().paths.all()) {
      for (std::string_view x = path.module(); present_.insert(x).second;) x = ModuleOf(x);
      const Value& value = ir.value(path.value);
      if (!path.NamesParameter() || !value.array) continue;
      kinds_.insert(KindOf(path.module()));
      if (IsUniform(*value.array)) filled_sizes_.insert(value.array->size());
    }
  }

  // Whether the array belongs to a module that the graph has, or to a further layer of a stack.
  bool HasPlaceFor(std::string_view path) const {
    return present_.contains(ModuleOf(path)) || kinds_.contains(KindOf(ModuleOf(path)));
  }

  // The outermost of the modules around the array that the graph lacks.
  std::string_view AbsentModuleOf(std::string_view path) const {
    while (!ModuleOf(path).empty() && !present_.contains(ModuleOf(path))) path = ModuleOf(path);
    return path;
  }

  bool HasFilledWeightLike(const NDArray& array) const {
    return filled_sizes_.contains(array.size());
  }

 private:
  std::set<std::string_view> present_ = {""};
  std::set<std::string> kinds_;
  std::set<int64_t> filled_sizes_;
};

}  // namespace

std::vector<std::string> StrayArrays(const Ir& ir, const NamedArrays& arrays,
                                     const ArrayNames& names, std::vector<std::string> unused) {
  if (ir.record().paths.all().empty() || unused.empty()) return unused;
  const Modules modules(ir);
  // An absent module may have been merged with a fresh one if the graph has a filled weight for
  // each of its arrays.
  std::map<std::string, bool, std::less<>> may_be_merged;
  for (const std::string& name : unused) {
    const std::optional<std::string> path = names.PathOf(name);
    if (!path) continue;
    may_be_merged.try_emplace(std::string(modules.AbsentModuleOf(*path)), true).first->second &=
        modules.HasFilledWeightLike(arrays.at(name));
  }
  std::erase_if(unused, [&](const std::string& name) {
    const std::optional<std::string> path = names.PathOf(name);
    if (!path || HasNoEffect(name, arrays.at(name))) return true;
    const bool may_count =
        modules.HasPlaceFor(*path) || may_be_merged.find(modules.AbsentModuleOf(*path))->second;
    return !may_count || RepeatsInnerArray(name, arrays, names);
  });
  return unused;
}

}  // namespace cotangent
