#include "cotangent/ops/linalg/einsum.h"

#include <algorithm>
#include <limits>
#include <map>
#include <tuple>
#include <utility>

#include "cotangent/core/lists.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/ops/arrays/diagonals.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/linalg/einsum_equation.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/rules/composite_rules.h"
#include "cotangent/ops/rules/overflow_rules.h"
#include "cotangent/ops/rules/reduction_rules.h"

namespace cotangent {
namespace {

using Labels = EinsumEquation::Labels;

bool Has(const Labels& labels, int label) {
  return std::ranges::find(labels, label) != labels.end();
}

template <typename Predicate>
Labels Those(Labels labels, const Predicate& wanted) {
  std::erase_if(labels, [&](int label) { return !wanted(label); });
  return labels;
}

// An array, with a different label for each axis.
struct Term {
  SDVariable value;
  Labels labels;

  Dims AxesOf(const Labels& some) const {
    Dims axes;
    for (const int label : some)
      axes.emplace_back(std::ranges::find(labels, label) - labels.begin());
    return axes;
  }
};

// Takes a diagonal for each label that repeats.
Term WithoutRepeats(SDVariable x, Labels labels) {
  for (int first = 0; first < x.rank(); ++first) {
    const auto repeat = std::find(labels.begin() + first + 1, labels.end(), labels[first]);
    if (repeat == labels.end()) continue;
    const int second = static_cast<int>(repeat - labels.begin());
    if (!MayBeEqual(x.dim(first), x.dim(second))) {
      Fail(ErrorCode::kShapeMismatch, "the axes that share ", EinsumEquation::Name(*repeat),
           " in one operand must be equal, but have the sizes ", x.dim(first), " and ",
           x.dim(second), ".");
    }
    x = DiagPart(Transpose(x, Joined(OtherAxes({first, second}, x.rank()), {first, second})));
    labels.erase(repeat);
    std::rotate(labels.begin() + first, labels.begin() + first + 1, labels.end());
    return WithoutRepeats(x, std::move(labels));
  }
  return {x, std::move(labels)};
}

class Contraction {
 public:
  Contraction(const EinsumEquation& equation, const Variables& operands)
      : output_(equation.output) {
    for (size_t i = 0; i < operands.size(); ++i) {
      NoteSizes(terms_.emplace_back(WithoutRepeats(operands[i], equation.operands[i])));
    }
    for (Term& term : terms_) {
      const Dims shape = ShapeOf(term.labels);
      if (term.value.shape() != shape) term.value = BroadcastTo(term.value, shape);
      for (const int label : term.labels) ++uses_[label];
    }
    for (const int label : output_) ++uses_[label];
  }

  SDVariable Result() && {
    for (Term& term : terms_) {
      const Labels alone = Those(term.labels, [&](int label) { return uses_[label] == 1; });
      if (alone.empty()) continue;
      term = {Sum(term.value, term.AxesOf(alone)),
              Those(term.labels, [&](int label) { return !Has(alone, label); })};
    }
    while (terms_.size() > 1) {
      const auto [i, j] = BestPair();
      Term product = Multiply(terms_[i], terms_[j]);
      for (const int label : terms_[j].labels) uses_[label] -= Has(terms_[i].labels, label) ? 1 : 0;
      terms_[i] = std::move(product);
      terms_.erase(terms_.begin() + j);
    }
    return Transpose(terms_[0].value, terms_[0].AxesOf(output_));
  }

 private:
  // The labels of two terms, by the part that they play in a batched matrix product.
  struct Roles {
    Labels batch;
    Labels rows;
    Labels summed;
    Labels columns;

    Labels result() const { return Joined(Joined(batch, rows), columns); }
  };

  void NoteSizes(const Term& term) {
    for (int axis = 0; axis < term.value.rank(); ++axis) {
      Dim& size = sizes_.try_emplace(term.labels[axis], 1).first->second;
      const std::optional<Dims> both = BroadcastShapes({size}, {term.value.dim(axis)});
      if (!both) {
        Fail(ErrorCode::kShapeMismatch, EinsumEquation::Name(term.labels[axis]), " has the size ",
             size, " in one operand and ", term.value.dim(axis), " in another.");
      }
      size = both->front();
    }
  }

  Dims ShapeOf(const Labels& labels) const {
    Dims shape;
    for (const int label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  double Elements(const Labels& labels) const {
    constexpr double kUnknownSize = 64;
    double count = 1;
    for (const Dim& size : ShapeOf(labels))
      count *= size.is_constant() ? size.value() : kUnknownSize;
    return count;
  }

  Roles RolesOf(const Term& a, const Term& b) const {
    const Labels shared = Those(a.labels, [&](int label) { return Has(b.labels, label); });
    const auto unshared = [&](int label) { return !Has(shared, label); };
    return {.batch = Those(shared, [&](int label) { return uses_.at(label) > 2; }),
            .rows = Those(a.labels, unshared),
            .summed = Those(shared, [&](int label) { return uses_.at(label) == 2; }),
            .columns = Those(b.labels, unshared)};
  }

  // The two terms whose product adds the fewest elements to those that are held.
  std::pair<size_t, size_t> BestPair() const {
    std::pair<size_t, size_t> best = {0, 1};
    double least = std::numeric_limits<double>::infinity();
    for (size_t j = 1; j < terms_.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const double growth = Elements(RolesOf(terms_[i], terms_[j]).result()) -
                              Elements(terms_[i].labels) - Elements(terms_[j].labels);
        if (growth < least) std::tie(least, best) = std::pair(growth, std::pair(i, j));
      }
    }
    return best;
  }

  // The term with one axis for each group of labels.
  SDVariable Grouped(const Term& term, std::initializer_list<Labels> groups) const {
    Labels order;
    Dims shape;
    for (const Labels& group : groups) {
      order = Joined(std::move(order), group);
      shape.push_back(Product(ShapeOf(group)));
    }
    return Reshape(Transpose(term.value, term.AxesOf(order)), shape);
  }

  Term Multiply(const Term& a, const Term& b) const {
    const Roles roles = RolesOf(a, b);
    const SDVariable left = Grouped(a, {roles.batch, roles.rows, roles.summed});
    const SDVariable right = Grouped(b, {roles.batch, roles.summed, roles.columns});
    // Outer and inner products are faster as elementwise ones than as many tiny matrices.
    const bool inner = roles.rows.empty() && roles.columns.empty();
    const SDVariable product = roles.summed.empty() ? left * right
                               : inner              ? Sum(left * SwapAxes(right, 1, 2), 2)
                                                    : MatMul(left, right);
    return {Reshape(product, ShapeOf(roles.result())), roles.result()};
  }

  Labels output_;
  std::vector<Term> terms_;
  std::map<int, Dim> sizes_;
  std::map<int, int> uses_;  // By the terms and the output.
};

const OpDescriptor& kEinsum = RegisterOp({
    .name = "einsum",
    .summary = "A sum of products over labelled axes.",
    .operands = {1, Arity::kAny},
    .attributes = {{"equation", AttributeType::kString}},
    .decompose = OverNumbers([](const NodeView& op, const Variables& operands) {
      // Choosing the order of the products takes cubic time.
      constexpr size_t kMostOperands = 128;
      if (operands.size() > kMostOperands) {
        Fail(ErrorCode::kLimitExceeded, "it takes up to ", kMostOperands, " operands, not ",
             operands.size(), ".");
      }
      const auto equation = EinsumEquation::Parse(op.Get<std::string>("equation"), op.inputs());
      return Contraction(equation, operands).Result();
    }),
    .multiplies = true,
});

}  // namespace

SDVariable Einsum(std::string equation, const Variables& operands, std::source_location location) {
  return WithoutOverflow(
      ApplyAll(kEinsum, AsInputs(operands, location), {{"equation", std::move(equation)}}).front());
}

}  // namespace cotangent
