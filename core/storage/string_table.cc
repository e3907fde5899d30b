#include "cotangent/core/storage/string_table.h"

#include <deque>
#include <mutex>
#include <unordered_map>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

struct StringTable {
  std::mutex mutex;
  std::deque<std::string> strings = {""};
  std::unordered_map<std::string_view, StringId> ids = {{"", 0}};
};

StringTable& TheTable() {
  static auto* const table = new StringTable;
  return *table;
}

}  // namespace

StringId InternString(std::string_view text) {
  StringTable& table = TheTable();
  const std::scoped_lock lock(table.mutex);
  if (const auto known = table.ids.find(text); known != table.ids.end()) return known->second;
  const StringId id = table.strings.size();
  return table.ids[table.strings.emplace_back(text)] = id;
}

std::string StringWithId(StringId id) {
  StringTable& table = TheTable();
  const std::scoped_lock lock(table.mutex);
  if (id >= table.strings.size()) {
    Fail(ErrorCode::kInvalidArgument, "the array does not hold strings. Make it with FromStrings.");
  }
  return table.strings[id];
}

}  // namespace cotangent
