// Converts ops on values whose rank only a run settles. Internal.
//
// A graph's ranks are fixed. So such a value is `Open`: it has an alternative for each case that a
// run may meet, and an op on it is converted once for each case. A case in which an op cannot be
// converted is ruled out from there on, and a run that meets it throws. As soon as the alternatives
// that are left agree in rank, a `Cond` makes one ordinary value of them.
//
// Cases are made of shared tests, so values whose ranks follow from one another add no cases.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_CASES_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_CASES_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "cotangent/serialization/importing/value_folder.h"
#include "cotangent/serialization/onnx/import/form.h"
#include "cotangent/serialization/onnx/import/item.h"
#include "cotangent/serialization/onnx/import/speculation.h"

namespace cotangent::onnx {

class Cases {
 public:
  // The errors that rule a case out. Any other refuses the whole model.
  enum class Excuse : uint8_t { kShapeErrors, kAllButLimits };

  Cases(Ir& ir, ValueFolder& folder) : ir_(ir), folder_(folder), speculation_(ir) {}

  // Whether what is being built lies outside all loops and cases.
  bool IsInEveryRun() const { return assumed_.empty() && ir_.current_region() == kRootRegion; }

  // That a condition of one element holds, or that a `Dim` which is 1 or 0 is 1.
  Decision Holds(const SDVariable& condition);
  Decision Holds(const Dim& condition);
  // Each case with either outcome of a further test. Throws if that makes too many.
  static std::vector<Case> Doubled(const std::vector<Case>& cases, Decision decision);

  // Calls `build` with the position of each case that can occur, and returns its results as `Open`
  // items. The cases exclude each other. Throws if every one is ruled out.
  Items Fork(const std::vector<Case>& cases, const std::function<Items(size_t)>& build,
             Excuse excuse = Excuse::kAllButLimits);
  // The same for the values that an int64 scalar can have.
  Item ByRank(const SDVariable& rank, const std::set<int>& ranks,
              const std::function<Item(int)>& build);

  // Calls `convert` for each case of the inputs, so that it never sees an `Open` item. Results
  // whose alternatives agree in rank become ordinary, and so do `Open` results of `convert` itself.
  Items Convert(const Items& inputs, const ItemFunction& convert);

  // As the functions in form.h, for any item.
  Form FormOf(const Item& item) const;
  Variables Pack(const Item& item, const Form& form);
  Item Unpack(const Variables& parts, const Form& form);
  // For the parts of several items, one item after another.
  Items Unpack(const Variables& parts, const std::vector<Form>& forms);

  // The tensor that all readers of an item read, if every other alternative has been ruled out.
  std::optional<SDVariable> Survivor(const Item& item);

  // Builds the whole graph or a loop's body, and drops what was built in vain. What a body rules
  // out stays possible after it, since it may never run.
  void InRegion(const std::function<void()>& build);

 private:
  // What some runs cannot do, and why.
  struct Failure {
    Case when;
    std::string reason;
  };
  using Alternatives = std::vector<Alternative>;
  using Test = std::variant<Dim, SDVariable>;

  // `a` and then the new decisions of `b`, or nothing if no run can meet both and go on.
  std::optional<Case> Both(Case a, const Case& b) const;
  // Those that can still occur, without the decisions that are assumed.
  Alternatives Possible(const Item& item) const;
  std::string RefusalOf(const Case& when) const;

  // The parts of items that have the same cases, one item after another.
  Variables Select(const std::vector<Alternatives>& items, const std::vector<Form>& forms,
                   bool checked);
  // If each alternative's elements follow from constants and sizes, the item as it is best kept.
  std::optional<Item> Folded(const Alternatives& alternatives, bool has_failed);
  Items Settle(Items items, bool has_failed);

  Ir& ir_;
  ValueFolder& folder_;
  Speculation speculation_;
  std::vector<Test> tests_;
  std::vector<Failure> failures_;
  // The case that is being built, and the first node that was built for it.
  Case assumed_;
  NodeId first_node_ = 0;
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_CASES_H_
