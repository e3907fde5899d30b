// The names of a graph's values, and the scope that new names fall in. Internal.

#ifndef COTANGENT_GRAPH_NAME_TABLE_H_
#define COTANGENT_GRAPH_NAME_TABLE_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace cotangent {

class NameTable {
 public:
  std::optional<int32_t> Find(std::string_view name) const;
  std::vector<std::string_view> All() const;

  // Throws if `name` is empty or taken.
  void CheckFree(std::string_view name) const;
  void Insert(std::string name, int32_t id) { ids_.emplace(std::move(name), id); }
  // Records that the name is a variable's or a constant's, until it is erased.
  void MarkArray(std::string name) { arrays_.insert(std::move(name)); }
  void Erase(const std::string& name);
  // Moves the value `id`, with its mark, to a name that is free.
  void Rename(int32_t id, const std::string& from, const std::string& to);

  // Whether the name of a variable or a constant starts with `scope_name` and a '/'.
  bool HasArraysIn(std::string_view scope_name) const;

  // `name` within the current scope.
  std::string Scoped(std::string_view name) const;
  // The first of `stem`, `stem_1`, `stem_2`, ... that is free within the current scope.
  std::string Fresh(std::string_view stem);
  // The same for the name of a scope, which is free if it has no array and no value `member`.
  std::string FreshScope(std::string_view stem, std::string_view member);

  // "", or nested scope names that each end in '/'.
  std::string scope;

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name.
  };

  std::unordered_map<std::string, int32_t, Hash, std::equal_to<>> ids_;
  std::set<std::string> arrays_;
  // Where the search for a fresh name resumes, by its stem. That of a scope ends in '/'.
  std::unordered_map<std::string, int64_t> last_suffix_;
};

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_NAME_TABLE_H_
