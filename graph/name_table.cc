#include "cotangent/graph/name_table.h"

#include "cotangent/core/message.h"

namespace cotangent {

std::optional<int32_t> NameTable::Find(std::string_view name) const {
  const auto entry = ids_.find(name);
  return entry == ids_.end() ? std::nullopt : std::optional(entry->second);
}

std::vector<std::string_view> NameTable::All() const {
  std::vector<std::string_view> names;
  names.reserve(ids_.size());
  for (const auto& [name, id] : ids_) names.emplace_back(name);
  return names;
}

void NameTable::CheckFree(std::string_view name) const {
  if (name.empty()) Fail(ErrorCode::kInvalidArgument, "a name cannot be empty.");
  if (ids_.contains(name)) {
    Fail(ErrorCode::kAlreadyExists, "the graph already has a variable named ", Quoted(name),
         ". Choose another name, or open a name scope.");
  }
}

void NameTable::Erase(const std::string& name) {
  ids_.erase(name);
  arrays_.erase(name);
}

void NameTable::Rename(int32_t id, const std::string& from, const std::string& to) {
  Insert(to, id);
  if (arrays_.contains(from)) MarkArray(to);
  Erase(from);
}

bool NameTable::HasArraysIn(std::string_view scope_name) const {
  const std::string prefix = std::string(scope_name) + '/';
  const auto first = arrays_.lower_bound(prefix);
  return first != arrays_.end() && first->starts_with(prefix);
}

std::string NameTable::Scoped(std::string_view name) const {
  return name.empty() ? "" : scope + std::string(name);
}

std::string NameTable::Fresh(std::string_view stem) {
  std::string plain = Scoped(stem);
  if (!ids_.contains(plain)) return plain;
  for (int64_t& suffix = last_suffix_.try_emplace(plain, 1).first->second;; ++suffix) {
    std::string name = plain + '_' + std::to_string(suffix);
    if (!ids_.contains(name)) return name;
  }
}

std::string NameTable::FreshScope(std::string_view stem, std::string_view member) {
  const auto is_free = [&](const std::string& name) {
    return !HasArraysIn(name) && !ids_.contains(name + '/' + std::string(member));
  };
  std::string plain = Scoped(stem);
  if (is_free(plain)) return plain;
  for (int64_t& suffix = last_suffix_.try_emplace(plain + '/', 1).first->second;; ++suffix) {
    std::string name = plain + '_' + std::to_string(suffix);
    if (is_free(name)) return name;
  }
}

}  // namespace cotangent
