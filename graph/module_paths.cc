#include "cotangent/graph/module_paths.h"

#include <algorithm>
#include <array>
#include <utility>

namespace cotangent {
namespace {

constexpr std::array<std::string_view, 8> kRoleNames = {
    "value", "output", "parameter", "transposed", "lstm_part", "gru_part", "rnn_part", "folded"};

}  // namespace

std::string_view NameOf(PathRole role) { return kRoleNames[static_cast<size_t>(role)]; }

std::optional<PathRole> PathRoleNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kRoleNames, name);
  if (found == kRoleNames.end()) return std::nullopt;
  return static_cast<PathRole>(found - kRoleNames.begin());
}

std::string_view ModulePath::module() const {
  if (role == PathRole::kOutput) return path;
  const size_t dot = path.rfind('.');
  return std::string_view(path).substr(0, dot == std::string::npos ? 0 : dot);
}

bool ModulePaths::Add(ModulePath path) {
  if (!by_path_.emplace(path.path, paths_.size()).second) return false;
  by_value_.emplace(path.value, paths_.size());
  paths_.push_back(std::move(path));
  return true;
}

const ModulePath* ModulePaths::Find(std::string_view path) const {
  const auto entry = by_path_.find(path);
  return entry == by_path_.end() ? nullptr : &paths_[entry->second];
}

std::vector<const ModulePath*> ModulePaths::Of(ValueId value) const {
  std::vector<const ModulePath*> paths;
  for (auto [entry, end] = by_value_.equal_range(value); entry != end; ++entry) {
    paths.push_back(&paths_[entry->second]);
  }
  return paths;
}

// Each part between two stars is taken where it first fits, which never rules a match out.
bool FitsPattern(std::string_view name, std::string_view pattern) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return name == pattern;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (name.remove_prefix(star);; name.remove_prefix(star)) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
    const size_t found = name.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found);
  }
}

}  // namespace cotangent
