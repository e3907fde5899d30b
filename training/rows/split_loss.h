// A loss as a function of sums over rows, so that batches and ranks can be merged exactly.
// Internal.

#ifndef COTANGENT_TRAINING_ROWS_SPLIT_LOSS_H_
#define COTANGENT_TRAINING_ROWS_SPLIT_LOSS_H_

#include <optional>
#include <unordered_map>
#include <vector>

#include "cotangent/training/rows/row_analysis.h"

namespace cotangent {

// Each batch gives a few *amounts*, and the loss of the union of some batches is a function of
// their totals. A mean is one sum over a count; a cross-entropy with class weights is the quotient
// of two sums; a root mean square is the root of a mean. By the chain rule, the gradient on the
// union is the sum over the amounts of that function's slope times the total of the amount's
// gradients.
//
// All amounts and totals are float64 arrays of fixed shapes, and all factors and slopes scalars.
class SplitLoss {
 public:
  struct Options {
    // Takes the loss for a sum over rows, whatever its graph looks like.
    bool sums_rows = false;
    // If valid and not negative, what the batch counts for in place of its size.
    SDVariable weight;
    // Without gradients there are no terms, and no limit on their number.
    bool has_gradients = true;
  };

  // An element of an amount that the loss has a slope in. Its gradient is `factor` times that of
  // `value`, which is scaled like a mean so that its gradients fit 16 bits as well as those of a
  // plain loss.
  struct Term {
    size_t amount;
    int64_t element;
    SDVariable value;
    SDVariable factor;
  };

  // `loss` is a float scalar. This and the other members add nodes to its graph.
  SplitLoss(const SDVariable& loss, const Options& options);

  // The first is the number of rows, or the weight.
  const Variables& amounts() const { return amounts_; }
  // One for the total of each amount.
  const Variables& placeholders() const { return placeholders_; }
  const std::vector<Term>& terms() const { return terms_; }
  // Whether it is just a sum, and whether just a sum or a mean.
  bool is_sum() const { return kind_ == RowRole::Kind::kSum; }
  bool is_linear() const { return kind_ != RowRole::Kind::kFormula; }

  SDVariable Loss(const Variables& totals) const { return Instantiate({merged_}, totals).front(); }
  // One for each term.
  Variables Slopes(const Variables& totals) const { return Instantiate(slopes_, totals); }

 private:
  SDVariable NewTotal(const SDVariable& amount);
  void AddTerms(const SDVariable& x, const SDVariable& value, const SDVariable& factor);
  SDVariable CountOf(const Dim& size) const;
  SDVariable MergedSum(const SDVariable& x);
  SDVariable MergedMean(const SDVariable& x, const RowRole& role);
  SDVariable Merged(const SDVariable& x, const RowAnalysis& analysis);
  Variables Instantiate(const Variables& results, const Variables& totals) const;

  Ir& ir_;
  Options options_;
  RowRole::Kind kind_;
  Dim rows_;
  Variables amounts_;
  std::vector<Term> terms_;
  int64_t terms_of_arrays_ = 0;

  // The loss and its slopes are built once, on placeholders for the totals.
  Variables placeholders_;
  std::unordered_map<ValueId, SDVariable> merged_values_;
  SDVariable merged_;
  Variables slopes_;
};

// The sum of all elements of float `losses`, in at least 32 bits.
SDVariable TotalOf(const Variables& losses);

}  // namespace cotangent

#endif  // COTANGENT_TRAINING_ROWS_SPLIT_LOSS_H_
