// Follows the arithmetic that a graph does on shapes, so that sizes stay known. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_KNOWN_INTEGERS_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_KNOWN_INTEGERS_H_

#include <optional>
#include <unordered_map>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent::samediff {

class KnownIntegers {
 public:
  explicit KnownIntegers(const Ir& ir) : ir_(ir) {}

  // The elements of a small integer array in C order, if constants and sizes alone decide them.
  std::optional<Dims> Find(const SDVariable& x);

 private:
  struct Known {
    Dims elements;
    // A bound on the length of their expressions, which sharing could make exponential.
    int64_t length = 1;
  };

  const Known* Lookup(ValueId id);
  void Follow(const NodeView& op);

  const Ir& ir_;
  NodeId followed_ = 0;  // The nodes before this one have been looked at.
  std::unordered_map<ValueId, Known> known_;
};

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_KNOWN_INTEGERS_H_
