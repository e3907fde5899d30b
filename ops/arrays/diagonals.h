// The diagonals of the matrices in the last two axes, of any type. The diagonal at `offset` holds
// the elements [i, i + offset], so positive offsets lie above the main one.

#ifndef COTANGENT_OPS_ARRAYS_DIAGONALS_H_
#define COTANGENT_OPS_ARRAYS_DIAGONALS_H_

#include <optional>

#include "cotangent/graph/graph.h"

namespace cotangent {

struct EyeOptions {
  std::optional<Dim> columns;  // By default, as many as rows.
  Dim offset = 0;
  DataType dtype = DefaultFloatType();
};

// Ones on one diagonal, and zeros elsewhere.
SDVariable Eye(Graph& graph, const Dim& rows, const EyeOptions& options = {});
// Ones on one diagonal and below it, and zeros above.
SDVariable Tri(Graph& graph, const Dim& rows, const EyeOptions& options = {});

// Square matrices of zeros, with the vectors of the last axis on a diagonal.
SDVariable Diag(const Input& x, const Dim& offset = 0);
// The diagonals, as vectors. They are empty if the offset is outside the matrix.
SDVariable DiagPart(const Input& x, const Dim& offset = 0);
// `x` with a diagonal replaced. `diagonal` broadcasts to the shape of `DiagPart(x, offset)`.
SDVariable SetDiag(const Input& x, const Input& diagonal, const Dim& offset = 0);

// `x` with zeros below a diagonal, or above it.
SDVariable Triu(const Input& x, const Dim& offset = 0);
SDVariable Tril(const Input& x, const Dim& offset = 0);
// `x` with zeros outside the main diagonal, `below` diagonals under it and `above` over it. A
// negative number keeps all of that side.
SDVariable BandPart(const Input& x, const Dim& below, const Dim& above);

}  // namespace cotangent

#endif  // COTANGENT_OPS_ARRAYS_DIAGONALS_H_
