#include "cotangent/serialization/weights/pairing.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/random_state.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/serialization/weights/array_names.h"
#include "cotangent/serialization/weights/strays.h"

namespace cotangent {
namespace {

using Names = std::vector<std::string>;

// A line of the error, or "" if there are no items.
std::string Listed(std::string_view title, std::span<const std::string> items) {
  constexpr size_t kMostListed = 10;
  if (items.empty()) return "";
  const size_t listed = std::min(items.size(), kMostListed);
  return Text("\n  ", items.size(), ' ', title, ": ", absl::StrJoin(items.first(listed), ", "),
              listed < items.size() ? ", ..." : "");
}

class Pairer {
 public:
  Pairer(const Ir& ir, const NamedArrays& arrays) : ir_(ir), arrays_(arrays) {
    const auto keys = std::views::keys(arrays);
    names_ = MatchArrayNames(ir, {keys.begin(), keys.end()});
    std::set<std::string_view> paired;
    for (const auto& [path, name] : names_.matched) paired.insert(name);
    has_folded_norms_ = std::ranges::any_of(keys, [&](const std::string& name) {
      return name.ends_with("running_var") && !paired.contains(name);
    });
  }

  Pairing Run(SetWeightsOptions options) && {
    for (const ValueId id : ir_.sources()) Pair(id);
    for (const std::string& name : std::views::keys(arrays_)) {
      if (!used_.contains(name)) result_.report.unexpected.push_back(name);
    }
    const Names strays = StrayArrays(ir_, arrays_, names_, result_.report.unexpected);
    const size_t loaded = result_.report.loaded.size();
    const bool complete = lacking_.empty() && folded_.empty() && strays.empty() &&
                          (loaded > 0 || result_.report.unexpected.empty());
    const bool partial_would_do = misshapen_.empty() && loaded > 0;
    if ((complete && misshapen_.empty()) || (options.partial && partial_would_do))
      return std::move(result_);
    // With folded weights, the arrays that went into those are unexpected as a matter of course.
    Names unexpected = loaded > 0 ? strays : result_.report.unexpected;
    if (!folded_.empty()) unexpected.clear();
    Fail(misshapen_.empty() ? ErrorCode::kNotFound : ErrorCode::kShapeMismatch,
         "the arrays do not fit the graph's weights, so none was set.",
         Listed("of another shape", misshapen_), Listed("missing", lacking_),
         Listed("that the exporter computed from parameters", folded_),
         Listed("unexpected", unexpected),
         folded_.empty() ? ""
                         : "\nExport the model with do_constant_folding=False or optimize=False, "
                           "which keeps its parameters and batch norms as they are.",
         partial_would_do ? Text("\nA partial load sets the ", loaded, " that match.") : "");
  }

 private:
  void Pair(ValueId id) {
    const Value& source = ir_.value(id);
    const auto own = names_.matched.find(source.name);
    if (source.kind == VariableKind::kConstant && own != names_.matched.end() &&
        AllClose(arrays_.at(own->second), *source.array, {0, 0})) {
      used_.insert(own->second);
    }
    if (!IsWeight(source)) return;

    std::vector<const ModulePath*> paths = ir_.record().paths.Of(id);
    std::erase_if(paths, [](const ModulePath* path) { return !path->NamesParameter(); });
    const bool is_folded = std::ranges::count(paths, PathRole::kFolded, &ModulePath::role) > 0;
    // A folded weight may have kept its parameter's name, and is then another array by that name.
    if (own != names_.matched.end() && !(is_folded && has_folded_norms_)) {
      if (!Take(source, own->second, nullptr)) return;
      for (const ModulePath* path : paths) PassOver(*path);
      result_.report.loaded.push_back(source.name);
    } else if (!is_folded && TakeParameters(source, paths)) {
      result_.report.loaded.push_back(source.name);
    } else {
      result_.report.missing.push_back(source.name);
      if (!IsExpected(source, paths)) return;
      (is_folded ? folded_ : lacking_).push_back(ir_.Handle(id).path());
    }
  }

  // A weight of parts needs all of them. A tied one needs any of its paths.
  bool TakeParameters(const Value& weight, std::span<const ModulePath* const> paths) {
    const auto is_given = [&](const ModulePath* path) {
      return names_.matched.contains(path->path);
    };
    const auto first = std::ranges::find_if(paths, is_given);
    if (first == paths.end()) return false;
    const bool has_parts = IsPartOfWeight((*first)->role);
    if (has_parts && !std::ranges::all_of(paths, is_given)) return false;
    for (const ModulePath* path : paths) {
      if (has_parts || path == *first) {
        Take(weight, names_.matched.at(path->path), path);
      } else {
        PassOver(*path);
      }
    }
    return true;
  }

  // Without a path, the array must be laid out as the weight is.
  bool Take(const Value& weight, const std::string& name, const ModulePath* path) try {
    used_.insert(name);
    const NDArray array = CheckedCast(arrays_.at(name).To(Device::kCpu), weight.type.dtype);
    std::optional<std::vector<Transfer>> transfers;
    if (path) {
      transfers = TransfersFor(*path, *weight.array, array);
    } else if (array.shape() == weight.array->shape()) {
      transfers = {Transfer{*weight.array, array}};
    }
    if (!transfers) {
      misshapen_.push_back(Text(path ? path->path : weight.name, " is ",
                                Bracketed(weight.array->shape()),
                                path && path->role == PathRole::kTransposed ? " transposed," : "",
                                " but its array ", Bracketed(array.shape())));
      return false;
    }
    result_.transfers.insert(result_.transfers.end(), transfers->begin(), transfers->end());
    return true;
  } catch (const Error& error) {
    throw error.In(Quoted(name));
  }

  // A file may hold a tied weight under each of its paths. If those differ, it is for another
  // model.
  void PassOver(const ModulePath& path) {
    const auto entry = names_.matched.find(path.path);
    if (entry == names_.matched.end() || !used_.insert(entry->second).second) return;
    if (result_.transfers.empty() || path.role == PathRole::kFolded) return;
    const NDArray taken = result_.transfers.back().from;
    const NDArray array = arrays_.at(entry->second).To(Device::kCpu).Cast(taken.dtype());
    const auto equal = [](const Transfer& x) { return AllClose(x.from, x.to, {0, 0}); };
    const auto copies = TransfersFor(path, taken, array);
    if (!copies || !std::ranges::all_of(*copies, equal))
      misshapen_.push_back(Text(path.path, " is tied to another weight, but its array differs"));
  }

  // A module's saved state lacks the masks, the epsilons and the buffers that it computes itself,
  // which are the arrays that an importer leaves frozen.
  bool IsExpected(const Value& weight, std::span<const ModulePath* const> paths) const {
    const auto is_statistic = [](const ModulePath* x) {
      return absl::StrContains(x->path, "running_");
    };
    return ir_.record().paths.all().empty() || weight.trainable ||
           !weight.annotations.contains("training/reason") ||
           weight.annotations.contains(kFrozenByUser) || std::ranges::any_of(paths, is_statistic);
  }

  const Ir& ir_;
  const NamedArrays& arrays_;
  ArrayNames names_;
  // Whether the arrays include a batch norm that the graph does not have.
  bool has_folded_norms_ = false;
  std::set<std::string> used_;
  Names misshapen_;
  Names lacking_;
  Names folded_;
  Pairing result_;
};

}  // namespace

bool IsWeight(const Value& value) {
  return value.kind == VariableKind::kVariable && value.name != kRandomState;
}

Pairing PairWithWeights(const Ir& ir, const NamedArrays& arrays, SetWeightsOptions options) {
  return Pairer(ir, arrays).Run(options);
}

}  // namespace cotangent
