// What an ONNX name stands for while a model is imported. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_ITEM_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_ITEM_H_

#include <functional>
#include <set>
#include <variant>
#include <vector>

#include "cotangent/graph/ir.h"

namespace cotangent::onnx {

// A sequence whose length only a run settles. Appending to it appends to its arrays.
struct List {
  // If the elements are known to share one shape, they are stacked here and `shapes` is not
  // `valid()`. Otherwise this is a vector of all their numbers.
  SDVariable data;
  // A row for each element: its sizes, after as many ones as make up the highest rank, and then
  // its rank.
  SDVariable shapes;
  // The ranks that its elements may have.
  std::set<int> ranks;
};

// The outcome of one of the tests that `Cases` has numbered.
struct Decision {
  int test;
  bool outcome;

  Decision operator!() const { return {test, !outcome}; }
  friend bool operator==(const Decision&, const Decision&) = default;
};

// The runs in which all of these hold. A test may be computed only if those before it have held.
using Case = std::vector<Decision>;

struct Alternative;

// A value that differs between runs in a way that no one type describes, usually in its rank.
struct Open {
  // Their cases exclude each other, and none of them is `Open` itself.
  std::vector<Alternative> alternatives;
};

// A tensor, a sequence whose length is fixed, or one of the above. An input that is left out is a
// tensor that is not `valid()`.
using Item = std::variant<SDVariable, Variables, List, Open>;
using Items = std::vector<Item>;
using ItemFunction = std::function<Items(const Items&)>;

struct Alternative {
  Case when;
  Item item;
};

inline bool IsOpen(const Item& item) { return std::holds_alternative<Open>(item); }

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_ITEM_H_
