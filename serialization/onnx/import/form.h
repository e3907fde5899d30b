// How an item crosses the edge of a branch or a loop, where only tensors of fixed ranks can pass.
// Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_FORM_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_FORM_H_

#include <optional>
#include <set>
#include <vector>

#include "cotangent/serialization/onnx/import/item.h"

namespace cotangent::onnx {

// What some items have in common, which decides the tensors that each is packed into:
//
//   a tensor of one rank             itself
//   a tensor of several ranks        itself with leading axes of size 1, and its rank
//   a sequence with a `layout`       its elements
//   a sequence with an `element`     its elements, stacked
//   any other sequence               the `data` and `shapes` of a `List`
struct Form {
  bool is_sequence = false;
  // Of the tensor, or of the elements. There are none for a sequence that is always empty, and then
  // `dtype` means nothing.
  std::set<int> ranks;
  DataType dtype = DataType::kFloat32;
  // The rank of each element, if those and their number are fixed.
  std::optional<std::vector<int>> layout;
  // The shape of every element, if it is known to be the same.
  std::optional<Dims> element;

  int highest_rank() const { return *ranks.rbegin(); }
  // The number of tensors that an item is packed into.
  size_t part_count() const;

  friend bool operator==(const Form&, const Form&) = default;
};

// Of an item that is not `Open`.
Form FormOf(const Item& item);

// The narrowest form that holds the items of both. Throws if their kinds or types differ. An empty
// sequence is packed outside the construct whose values start at `first_inner`, so it cannot take
// on sizes that come from those values.
Form Common(const Ir& ir, const Form& a, const Form& b, ValueId first_inner);

// Of an item that is not `Open`, and that the form holds.
Variables Pack(Ir& ir, const Item& item, const Form& form);

// The inverse of `Pack` for a sequence. `Cases::Unpack` takes any form.
Item UnpackSequence(const Variables& parts, const Form& form);

// `shape`, after as many ones as make up that rank.
Dims PaddedTo(const Dims& shape, int rank);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_FORM_H_
