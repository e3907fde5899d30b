// How the values behind a loss depend on the rows of a batch: whether each adds up over batches, is
// averaged over them, or is a function of values that do. Internal.

#ifndef COTANGENT_TRAINING_ROWS_ROW_ANALYSIS_H_
#define COTANGENT_TRAINING_ROWS_ROW_ANALYSIS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// What a value would be on the union of several batches, given what it is on each.
struct RowRole {
  enum class Kind : uint8_t {
    kFixed,    // The same: it does not depend on the rows.
    kRows,     // Their concatenation: it still has an axis of rows.
    kSum,      // Their sum.
    kMean,     // Their mean, weighted by `count`, or without one by rows.
    kFormula,  // The op of `definition`, applied to what its inputs would be.
  };

  bool is_divided() const { return count || divisor.valid(); }

  Kind kind = Kind::kFixed;
  // The size that a mean, or a value with rows, has been divided by, less any constant factor. A
  // sum has one if it is a multiple of that size.
  std::optional<Dim> count;
  // Or the statistic of the batch that a value with rows has been divided by, such as a mask's sum.
  SDVariable divisor;
  // Of a formula: whether a sum is among its terms, so that it may grow with the batch.
  bool has_sum = false;
  // Set where the graph does not tell, as for a maximum over rows. The value then counts as a mean.
  bool is_guess = false;
  // An equal value whose producer is a primitive.
  SDVariable definition;
};

// Rows lie along the first axis of the placeholders. The analysis follows the symbol of that size
// or, in a graph with a fixed batch size, the axes whose sizes are multiples of it.
class RowAnalysis {
 public:
  // It adds the decompositions of some composites to the graph of `loss`.
  explicit RowAnalysis(const SDVariable& loss);

  // The size of a batch.
  const Dim& rows() const { return rows_; }
  // Of `loss`, or of an input of a `definition`.
  const RowRole& Of(const SDVariable& value) const { return roles_.at(value.id()); }

 private:
  void FindRows(const SDVariable& loss);
  void Analyze(const Variables& values, NodeId first = 0);
  void Visit(const NodeView& op);
  bool VisitDecomposition(const NodeView& op);

  bool CountsRows(const Dims& dims) const;
  bool KeepsRows(const NodeView& op, const SDVariable& output) const;
  bool GrowsWithBatch(const SDVariable& statistic) const;
  bool DividesByFixedBatch(const NodeView& op, int scaled) const;

  RowRole OfProduct(const NodeView& op) const;
  RowRole OfRowwiseOp(const NodeView& op) const;
  RowRole OfReduction(const NodeView& op, const SDVariable& output);
  RowRole OfStatistics(const NodeView& op);
  std::optional<RowRole> OfScaledQuotient(const NodeView& op, int scaled);

  Ir& ir_;
  Dim rows_ = 1;
  SymbolSet row_symbols_;
  std::unordered_map<ValueId, RowRole> roles_;
  int open_decompositions_ = 0;
};

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_ROWS_ROW_ANALYSIS_H_
