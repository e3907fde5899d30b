// Jacobians and Hessians of which only the entries that can be other than zero are computed. The
// pattern is found while the graph is built, and holds for every value of the placeholders and the
// variables; constants count with the values that they have.
//
//   const SparseMatrix jacobian = SparseJacobian(defects, z);
//   const NDArray values = session.Eval(feeds, jacobian.values);
//   // values[k] is at jacobian.pattern.rows[k], jacobian.pattern.columns[k].

#ifndef COTANGENT_SPARSITY_SPARSE_DERIVATIVES_H_
#define COTANGENT_SPARSITY_SPARSE_DERIVATIVES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cotangent/graph/variable.h"

namespace cotangent {

// Positions count from 0, through the elements of a variable in C order, and through the variables
// of a list in turn. The entries are ordered by column, and within a column by row.
struct SparsityPattern {
  int64_t row_count = 0;
  int64_t column_count = 0;
  // With the values, these two are triplets.
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  // With `rows` and the values, compressed sparse columns: the first entry of each column, and then
  // the number of entries.
  std::vector<int64_t> column_starts;
};

struct SparseMatrix {
  // A vector with an element for each entry. It can be run, saved and differentiated like any other
  // variable.
  SDVariable values;
  SparsityPattern pattern;

  // What the values cost: how many directional derivatives are taken in each mode.
  int64_t forward_directions = 0;
  int64_t reverse_directions = 0;
  // The ops that counted as dense, because no rule tells which of their elements are related.
  std::vector<std::string> dense_ops;
};

// dy[row] / dx[column]. The sizes of `y` and `x` must be numbers. Throws `kLimitExceeded` for a
// pattern of more than 2^28 entries.
SparseMatrix SparseJacobian(const SDVariable& y, const SDVariable& x);
SparseMatrix SparseJacobian(const SDVariable& y, const std::vector<SDVariable>& x);
SparseMatrix SparseJacobian(const std::vector<SDVariable>& y, const SDVariable& x);
SparseMatrix SparseJacobian(const std::vector<SDVariable>& y, const std::vector<SDVariable>& x);

struct SparseHessianOptions {
  // OSQP needs the upper triangle. Ipopt and Eigen take either.
  bool lower = false;
};

// One triangle, with the diagonal, of the second derivatives of the sum of `loss`.
SparseMatrix SparseHessian(const SDVariable& loss, const SDVariable& x,
                           SparseHessianOptions options = {});
SparseMatrix SparseHessian(const SDVariable& loss, const std::vector<SDVariable>& x,
                           SparseHessianOptions options = {});

}  // namespace cotangent

#endif  // COTANGENT_SPARSITY_SPARSE_DERIVATIVES_H_
