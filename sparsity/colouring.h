// Groups the columns or the rows of a pattern, so that one directional derivative for each group
// gives all the entries. The methods are the greedy ones of Gebremedhin, Manne and Pothen, "What
// color is your Jacobian?" (2005). Internal.

#ifndef COTANGENT_SPARSITY_COLOURING_H_
#define COTANGENT_SPARSITY_COLOURING_H_

#include <cstdint>
#include <vector>

#include "cotangent/sparsity/adjacency.h"

namespace cotangent::sparsity {

inline constexpr int32_t kNoColour = -1;

struct Colouring {
  std::vector<int32_t> colours;
  int32_t count = 0;
};

// An entry is read from the forward derivative for its column's colour, or from the reverse one for
// its row's. The few dense rows of a pattern that is otherwise coloured by columns go to reverse
// mode, or its few dense columns to forward mode.
struct JacobianColouring {
  bool IsForward(int32_t row, int32_t column) const {
    return prefers_forward ? rows.colours[row] == kNoColour : columns.colours[column] != kNoColour;
  }

  Colouring columns;
  Colouring rows;
  bool prefers_forward = true;
};

JacobianColouring ColourJacobian(const Adjacency& pattern);

// A set of colours, as bits.
class ColourSet {
 public:
  bool Has(int32_t colour) const;
  void Add(int32_t colour);
  void Add(const ColourSet& other);
  void Clear() { words_.clear(); }
  int32_t FirstAbsent() const;

 private:
  std::vector<uint64_t> words_;
};

// A star colouring: neighbours differ in colour, and no path of four vertices has only two colours.
// So of each pair of symmetric entries, at least one shares its row with no other of its colour.
struct HessianColouring {
  bool IsAlone(int32_t row, int32_t column) const {
    return !repeated[row].Has(columns.colours[column]);
  }

  Colouring columns;
  std::vector<ColourSet> repeated;  // By row: the colours of which it has several entries.
};

// The pattern is symmetric.
HessianColouring ColourHessian(const Adjacency& pattern);

}  // namespace cotangent::sparsity

#endif  // COTANGENT_SPARSITY_COLOURING_H_
