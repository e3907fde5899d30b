// Gives imported values the names that their file has for them. Internal.

#ifndef COTANGENT_SERIALIZATION_IMPORTING_FILE_NAMES_H_
#define COTANGENT_SERIALIZATION_IMPORTING_FILE_NAMES_H_

#include <string>
#include <unordered_set>

#include "cotangent/graph/ir.h"

namespace cotangent {

class FileNames {
 public:
  explicit FileNames(Ir& ir) : ir_(ir) {}

  // Keeps a name of the file from the nodes that converters add on the way, until it is released.
  void Reserve(const std::string& name) { ir_.names().Insert(name, kDropped); }
  void Release(const std::string& name);

  // For a source, which is created with its name.
  void NoteNamed(const SDVariable& source) { named_.insert(source.id()); }
  // `value`, or an identity of it if it cannot take another name: because it has one of the file's
  // already, or is older than `first_new` and so is only being passed on.
  SDVariable Nameable(const SDVariable& value, ValueId first_new) const;
  // Releases the name, and gives it to the value with no scope before it.
  void Give(const SDVariable& value, const std::string& name);

 private:
  Ir& ir_;
  std::unordered_set<ValueId> named_;
};

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_IMPORTING_FILE_NAMES_H_
