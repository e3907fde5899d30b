// The operations on a `List`. A position may count from the end, and one that is out of range
// throws when the graph runs. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_LISTS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_LISTS_H_

#include <cstdint>
#include <optional>

#include "cotangent/serialization/onnx/import/cases.h"

namespace cotangent::onnx {

// Of either kind of sequence. Throws if it is always empty, since it then has no type.
List AsList(Ir& ir, const Item& sequence);

Dim LengthOf(const List& list);

// Either kind of sequence with `x` before that position, or by default at its end.
List Inserted(const Item& sequence, const SDVariable& x, const std::optional<Dim>& position);
List Erased(const List& list, const Dim& position);

// `position` is an integer scalar.
Item ElementOf(Cases& cases, const List& list, const SDVariable& position);

// The elements, joined along a new axis or along one of theirs.
Item Stacked(Cases& cases, const List& list, int64_t axis);
Item Concatenated(Cases& cases, const List& list, int64_t axis);

// The parts of `x` along an axis, which have the lengths in an int64 vector.
List Cut(const SDVariable& x, const SDVariable& lengths, int64_t axis);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_LISTS_H_
