// If, Loop and Scan.

#include "cotangent/ops/control/control_flow.h"

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/ops/arrays/open_rank.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {
namespace {

// A condition that is known leaves one branch. Otherwise each is a case, so one that is a shape
// error is ruled out, and their results may differ in rank.
Items Branches(const Op& op) {
  const auto branch = [&](size_t i) {
    return op.Get<Body>(i == 0 ? "then_branch" : "else_branch").build({});
  };
  if (const std::optional<bool> verdict = op.folder.VerdictOf(op[0]))
    return branch(*verdict ? 0 : 1);
  const Decision holds = op.cases.Holds(op[0]);
  return op.cases.Fork({{holds}, {!holds}}, branch, Cases::Excuse::kShapeErrors);
}

Items Step(const Body& body, const Items& arguments, size_t least_results) {
  Items results = body.build(arguments);
  if (results.size() < least_results)
    Fail(ErrorCode::kCorruptData, "its body has too few outputs.");
  return results;
}

// `function` of a tensor, in each of its cases.
Item Applied(Cases& cases, const Item& item,
             const std::function<SDVariable(const SDVariable&)>& function) {
  const auto apply = [&](const Items& given) {
    const auto* x = std::get_if<SDVariable>(&given.front());
    if (!x) Fail(ErrorCode::kTypeMismatch, "its body gives a sequence in the place of a tensor.");
    return Items{function(*x)};
  };
  return cases.Convert({item}, apply).front();
}

// The same, for a function whose results all have one rank.
SDVariable AppliedAsOne(Cases& cases, const Item& item,
                        const std::function<SDVariable(const SDVariable&)>& function) {
  const Item result = Applied(cases, item, function);
  return cases.Pack(result, cases.FormOf(result)).front();
}

// The results of a body that its loop stacks.
class Stacks {
 public:
  // `declared` is like `Body::result_shapes`, and may be shorter.
  explicit Stacks(Cases& cases, std::vector<std::optional<Dims>> declared = {})
      : cases_(cases), declared_(std::move(declared)) {}

  // In the body, of the results from `first` on. They take the fixed sizes that the model declares,
  // which are then right after no steps too.
  Variables Pack(const Items& results, size_t first) {
    Variables parts;
    forms_.clear();
    for (size_t i = first; i < results.size(); ++i) {
      const std::optional<Dims> declared = i < declared_.size() ? declared_[i] : std::nullopt;
      const Item result = Applied(cases_, results[i], [&](const SDVariable& x) {
        return declared && MayBeEqual(x.shape(), *declared) ? EnsureShape(x, *declared) : x;
      });
      parts =
          Joined(std::move(parts), cases_.Pack(result, forms_.emplace_back(cases_.FormOf(result))));
    }
    return parts;
  }

  // After the loop.
  Items Unpack(const Variables& stacks) const {
    Items items;
    auto next = stacks.begin();
    for (const Form& form : forms_) {
      const SDVariable stack = *next++;
      items.push_back(form.ranks.size() == 1 ? stack : Unpadded(stack, *next++, form));
    }
    return items;
  }

 private:
  Item Unpadded(const SDVariable& stack, const SDVariable& ranks, const Form& form) const {
    const SDVariable lowest = DimValues(stack.ir(), {*form.ranks.begin()}, DataType::kInt64);
    return cases_.ByRank(Max(Concat({ranks, lowest}, 0)), form.ranks, [&](int rank) {
      return Reshape(stack, Joined({stack.dim(0)}, Sizes(stack, stack.rank() - rank)));
    });
  }

  Cases& cases_;
  const std::vector<std::optional<Dims>> declared_;
  std::vector<Form> forms_;
};

// A Loop is built on guesses: that its state keeps the form that it starts with, that the body
// suits the initial sizes, and that only the limit ends it. It starts again when one proves wrong.
class Loop {
 public:
  explicit Loop(const Op& op)
      : op_(op),
        body_(op.Get<Body>("body")),
        initial_(Part(op.items, std::min<size_t>(2, op.items.size()))),
        first_value_(op.ir().value_count()),
        stacks_(op.cases, body_.result_shapes),
        is_counted_(op.HasInput(0) && !IsEndless() && (!op.HasInput(1) || Holds(op[1]))) {
    for (const Item& item : initial_) forms_.push_back(FormOf(item));
  }

  Items Build() {
    while (true) {
      try {
        const Ir::Transaction transaction(op_.ir());
        return is_counted_ ? Counted() : Conditional();
      } catch (const WrongGuess&) {
        continue;
      } catch (const Error& error) {
        const bool is_about_sizes =
            error.code() == ErrorCode::kShapeMismatch || error.code() == ErrorCode::kOutOfRange;
        if (!is_about_sizes || resizing_ == Resizing::kAlways) throw;
        resizing_ = Resizing::kAlways;
      }
    }
  }

 private:
  // Is thrown once the guess has been put right.
  struct WrongGuess : std::exception {};

  // One step's results, packed.
  struct Outcome {
    SDVariable goes_on;
    Variables state;
    Variables stacked;
  };

  SDVariable True() const { return Literal(op_.ir(), NDArray::Scalar(true)); }
  SDVariable Zero() const { return Literal(op_.ir(), NDArray::Scalar<int64_t>(0)); }
  bool Holds(const SDVariable& condition) const { return op_.folder.VerdictOf(condition) == true; }

  // Exporters write a `while` loop with the largest integer for its limit.
  bool IsEndless() const {
    const std::optional<NDArray> limit = op_.folder.ArrayOf(op_[0]);
    return limit && limit->size() == 1 && limit->Item<int64_t>() >= INT32_MAX;
  }

  // The steps are counted in the state. A sequence of their numbers would need a plan for each
  // length.
  Items Counted() {
    const auto step = [&](const Variables& all, const Variables&) {
      const Outcome outcome = Iteration(all[0], Part(all, 1));
      return ScanResult{Joined({all[0] + 1}, outcome.state), outcome.stacked};
    };
    const ScanResult last = ScanLoop(Joined({Zero()}, Packed(initial_)), {}, step,
                                     {.length = MaxDim(op_.DimOf(0), 0)}, resizing_);
    return Joined(Unpacked(Part(last.state, 1)), stacks_.Unpack(last.outputs));
  }

  // The state starts with the number of steps and the last condition.
  Items Conditional() {
    const auto goes_on = [&](const Variables& all) {
      return Variables{op_.HasInput(0) ? And(all[1], all[0] < Scalar(op_[0])) : all[1]};
    };
    const auto step = [&](const Variables& all) {
      const Outcome outcome = Iteration(all[0], Part(all, 2));
      return Joined(Joined({all[0] + 1, outcome.goes_on}, outcome.state), outcome.stacked);
    };
    const Variables first =
        Joined({Zero(), op_.HasInput(1) ? Scalar(op_[1]) : True()}, Packed(initial_));
    const Variables last = WhileLoop(first, goes_on, step, resizing_);
    return Joined(Unpacked(Part(last, 2)), stacks_.Unpack(Part(last, first.size())));
  }

  Outcome Iteration(const SDVariable& count, const Variables& state) {
    Outcome outcome;
    op_.cases.InRegion([&] {
      const Items results =
          Step(body_, Joined({count, True()}, Unpacked(state)), 1 + initial_.size());
      outcome.goes_on = AppliedAsOne(op_.cases, results[0], Scalar);
      Items next = Part(results, 1, initial_.size());
      const bool stops_early = is_counted_ && !Holds(outcome.goes_on);
      if (stops_early) is_counted_ = false;
      if (WidenForms(next) || stops_early) throw WrongGuess();
      outcome.state = Packed(next);
      outcome.stacked = stacks_.Pack(results, 1 + initial_.size());
    });
    return outcome;
  }

  // Makes the forms hold the next state too, and returns whether that has changed any.
  bool WidenForms(Items& next) {
    const std::vector<Form> before = forms_;
    for (size_t i = 0; i < next.size(); ++i) {
      next[i] = OfBoundedRank(next[i], forms_[i]);
      forms_[i] = Common(op_.ir(), forms_[i], op_.cases.FormOf(next[i]), first_value_);
    }
    return forms_ != before;
  }

  // A rank that grows with every step has to stop somewhere.
  Item OfBoundedRank(const Item& item, const Form& form) const {
    const auto check = [&](const Items& given) {
      const Form own = FormOf(given.front());
      if (form.ranks.size() > 1 && !own.ranks.empty() &&
          own.highest_rank() > std::max(kMostOpenRank, form.highest_rank())) {
        Fail(ErrorCode::kShapeMismatch, "a loop's state may change its rank only up to ",
             kMostOpenRank, ".");
      }
      return given;
    };
    return op_.cases.Convert({item}, check).front();
  }

  Variables Packed(const Items& state) const {
    Variables parts;
    for (size_t i = 0; i < state.size(); ++i) {
      parts = Joined(std::move(parts), op_.cases.Pack(state[i], forms_[i]));
    }
    return parts;
  }

  Items Unpacked(const Variables& parts) const { return op_.cases.Unpack(parts, forms_); }

  const Op& op_;
  const Body& body_;
  const Items initial_;
  const ValueId first_value_;
  Stacks stacks_;
  bool is_counted_;
  std::vector<Form> forms_;
  Resizing resizing_ = Resizing::kUnlessIdentical;
};

// Unlike a Loop's, the state of a Scan keeps its shape.
Items ScanFrom(const Op& op, const Variables& initial, const Variables& sequences) {
  const Body& body = op.Get<Body>("body");
  Stacks stacks(op.cases, body.result_shapes);
  const auto step = [&](const Variables& state, const Variables& elements) {
    ScanResult next;
    op.cases.InRegion([&] {
      const Variables arguments = Joined(state, elements);
      const Items results = Step(body, {arguments.begin(), arguments.end()}, state.size());
      for (size_t i = 0; i < state.size(); ++i) {
        const auto alike = [&](const SDVariable& x) { return EnsureShape(x, state[i].shape()); };
        next.state.push_back(AppliedAsOne(op.cases, results[i], alike));
      }
      next.outputs = stacks.Pack(results, state.size());
    });
    return next;
  };
  const ScanResult last = Scan(initial, sequences, step);
  return Joined({last.state.begin(), last.state.end()}, stacks.Unpack(last.outputs));
}

Items Scanned(const Op& op, const Variables& inputs) {
  const int64_t states = std::ssize(inputs) - op.Int("num_scan_inputs");
  if (states < 0 || states >= std::ssize(inputs)) {
    Fail(ErrorCode::kCorruptData, "it cannot scan ", op.Int("num_scan_inputs"), " of its inputs.");
  }
  const auto entry = [&](std::string_view name, size_t i) {
    const auto list = op.Get<Shape>(name, {});
    return i < list.size() ? list[i] : 0;
  };
  const auto directed = [&](const SDVariable& x, std::string_view name, size_t i) {
    return entry(name, i) ? Reverse(x, 0) : x;
  };
  Variables sequences = Part(inputs, states);
  for (size_t i = 0; i < sequences.size(); ++i) {
    sequences[i] = directed(MovedAxis(sequences[i], entry("scan_input_axes", i), 0),
                            op.version < 9 ? "directions" : "scan_input_directions", i);
  }
  Items results = ScanFrom(op, Part(inputs, 0, states), sequences);
  for (size_t i = 0; states + i < results.size(); ++i) {
    results[states + i] = Applied(op.cases, results[states + i], [&](const SDVariable& x) {
      return MovedAxis(directed(x, "scan_output_directions", i), 0, entry("scan_output_axes", i));
    });
  }
  return results;
}

// In opset 8, every input has an axis of examples first.
Items AnyScan(const Op& op) {
  if (op.version >= 9) return Scanned(op, op.Inputs());
  if (op.HasInput(0)) Fail(ErrorCode::kUnsupported, "sequence lengths are not supported.");
  Stacks stacks(op.cases);
  const auto each = [&](const Variables&, const Variables& example) {
    ScanResult result;
    op.cases.InRegion([&] { result.outputs = stacks.Pack(Scanned(op, example), 0); });
    return result;
  };
  return stacks.Unpack(Scan({}, op.Inputs(1), each).outputs);
}

}  // namespace

Items Looped(const Op& op) { return Loop(op).Build(); }

Converters ControlFlowConverters() {
  return {{"If", Branches}, {"Loop", Looped}, {"Scan", AnyScan}};
}

}  // namespace cotangent::onnx
