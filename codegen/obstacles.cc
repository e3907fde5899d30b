#include "cotangent/codegen/obstacles.h"

#include "cotangent/compiler/passes/rebuild.h"
#include "cotangent/core/message.h"

namespace cotangent::codegen {

void Obstacles::Add(const NodeView& op, std::string_view reason) {
  Add(op.descriptor().name, NameOf(op), reason);
}

void Obstacles::Add(std::string_view what, std::string_view name, std::string_view reason) {
  Entry& entry = entries_[{std::string(reason), std::string(what)}];
  if (entry.count++ == 0) entry.first_name = name;
}

void Obstacles::ThrowIfAny() const {
  if (empty()) return;
  std::string list;
  for (const auto& [key, entry] : entries_) {
    list += Text("\n  ", key.second, ' ', Quoted(entry.first_name),
                 entry.count > 1 ? Text(" and ", entry.count - 1, " more") : "", ": ", key.first);
  }
  Fail(ErrorCode::kUnsupported, "the graph cannot be written as C, because of these:", list,
       "\nChoose outputs that do not depend on them, or compute that part outside the graph.");
}

}  // namespace cotangent::codegen
