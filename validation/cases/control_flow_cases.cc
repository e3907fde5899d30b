#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/guards.h"
#include "cotangent/ops/control/loops.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/linalg/matmul.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

using Values = std::vector<SDVariable>;

// a * b or a - b.
Values Branches(In x) {
  return Cond(x[0], [&] { return Values{x[1] * x[2]}; }, [&] { return Values{x[1] - x[2]}; });
}

// Applies `step` to v, given the trip's number, `count` times.
SDVariable Repeat(const SDVariable& count, const SDVariable& v,
                  const std::function<SDVariable(const SDVariable& i, const SDVariable& v)>& step) {
  return While(
      {ZerosLike(count), v}, [&](In state) { return state[0] < count; },
      [&](In state) { return Values{state[0] + 1, step(state[0], state[1])}; })[1];
}

// x^(n + 1).
SDVariable Power(In x) {
  return Repeat(x[1], x[0], [&](const SDVariable&, const SDVariable& v) { return v * x[0]; });
}

// The whole product, and the running ones.
template <bool kReverse>
Values Products(In x) {
  const auto step = [](In state, In element) {
    const SDVariable product = state[0] * element[0];
    return ScanResult{{product}, {product}};
  };
  const auto [state, outputs] = Scan({x[0]}, {x[1]}, step, {.reverse = kReverse});
  return {state[0], outputs[0]};
}

void AddConds(CaseTable& table) {
  using enum ErrorCode;

  table.Add("cond", "the true branch", {Bools("1"), "[2, 3]", "4"}, Branches, {"[8, 12]"},
            kNumbers);
  table.Add("cond", "the false branch", {Bools("0"), "[2, 3]", "4"}, Branches, {"[-2, -1]"});
  table.Add("cond", "captures as results", {"[1, 2]", "[3, 4]"},
            [](In x) {
              return Cond(
                  Sum(x[0]) > Sum(x[1]), [&] { return Values{x[0], x[0]}; },
                  [&] { return Values{x[1], x[0]}; });
            },
            {"[3, 4]", "[1, 2]"});
  table.Add("cond", "the other branch does not run", {"-3"},
            [](In x) {
              return Cond(
                  x[0] > 0, [&] { return Values{Log(Check(x[0], x[0] > 0, "unreachable."))}; },
                  [&] { return Values{Square(x[0])}; });
            },
            {"9"});
  table.Add("cond", "a loop inside", {"[2, -1]", Int64s("2")},
            [](In x) {
              return Cond(x[1] > 0, [&] { return Values{Power(x)}; }, [&] { return Values{x[0]}; });
            },
            {"[8, -1]"});
  table.Refuse("cond", "a vector condition", {Bools("[1]"), "1", "1"}, Branches, kShapeMismatch,
               "the condition");
  table.Refuse(
      "cond", "ranks that differ", {Bools("1"), "1", "[1, 2]"},
      [](In x) { return Cond(x[0], [&] { return Values{x[1]}; }, [&] { return Values{x[2]}; }); },
      kShapeMismatch, "the false branch");
}

void AddWhiles(CaseTable& table) {
  using enum ErrorCode;

  table.Add("while", "a fed trip count", {"[2, 3]", Int64s("3")}, Power, {"[16, 81]"}, kNumbers);
  table.Add("while", "no trips", {"[2, 3]", Int64s("0")}, Power, {"[2, 3]"});
  table.Add("while", "a condition on the state", {"1.5"},
            [](In x) {
              return While(
                  x, [](In state) { return state[0] < 4; },
                  [&](In state) { return Values{state[0] * x[0]}; });
            },
            {"5.0625"});
  table.Add("while", "states that swap", {"1", "2"},
            [](In x) {
              return While(
                  x, [](In state) { return state[0] < 6; },
                  [](In state) { return Values{state[1], state[0] * state[1]}; });
            },
            {"8", "32"});
  table.Add("while", "a branch inside", {"2", Int64s("4")},
            [](In x) {
              return Repeat(x[1], x[0], [&](const SDVariable& i, const SDVariable& v) {
                return Cond(
                    Equal(Mod(i, 2), 0), [&] { return Values{v + 1}; },
                    [&] { return Values{v * x[0]}; })[0];
              });
            },
            {"14"});
  table.Add("while", "an inner loop that grows", {"[2, -1]", Int64s("3")},
            [](In x) {
              return Repeat(x[1], x[0], [&](const SDVariable& i, const SDVariable& outer) {
                return Repeat(i, outer,
                              [&](const SDVariable&, const SDVariable& v) { return v * x[0]; });
              });
            },
            {"[16, 1]"});
  table.Refuse(
      "while", "a state that gains an axis", {"[1]", Int64s("2")},
      [](In x) {
        return Repeat(x[1], x[0],
                      [](const SDVariable&, const SDVariable& v) { return Stack({v, v}); });
      },
      kShapeMismatch, "like the initial state");
  table.Refuse(
      "while", "a float condition", {"0"},
      [](In x) {
        return While(x, [](In state) { return state[0]; }, [](In state) { return state; });
      },
      kTypeMismatch, "needs bools");
}

void AddScans(CaseTable& table) {
  using enum ErrorCode;

  table.Add("scan", "running products", {"2", "[3, 1, 4]"}, Products<false>, {"24", "[6, 6, 24]"},
            kNumbers);
  table.Add("scan", "in reverse", {"[2, 1]", "[[3, -1], [1, 2], [4, 0]]"}, Products<true>,
            {"[24, 0]", "[[24, 0], [8, 0], [8, 0]]"});
  table.Add("scan", "no steps", {"2", Counting({0})}, Products<false>, {"2", Counting({0})});
  table.Add("scan", "no state", {"[1, 2]", "[3, 4]", "2"},
            [](In x) {
              return Scan({}, {x[0], x[1]},
                          [&](In, In e) { return ScanResult{{}, {e[0] * e[1] * x[2]}}; })
                  .outputs;
            },
            {"[6, 16]"});
  table.Add("scan", "a fed length", {"2", Setting("3")},
            [](In x) {
              return Scan({x[0]}, {}, [&](In s, In) { return ScanResult{{s[0] * x[0]}, {s[0]}}; },
                          {.length = AsDims(x[1])[0]})
                  .outputs;
            },
            {"[2, 4, 8]"});
  table.Add("scan", "a scan inside", {"2", "[[1, 2], [3, -1]]"},
            [](In x) {
              const auto row = [](In state, In element) {
                const Values inner = Products<false>({state[0], element[0]});
                return ScanResult{{inner[0]}, {inner[1]}};
              };
              return Scan({x[0]}, {x[1]}, row).outputs;
            },
            {"[[2, 4], [12, -12]]"});
  table.AddLarge("scan", "a recurrent layer",
                 {Random({5, 37}), Random({7, 5, 37}), Random({37, 37}, {-0.2, 0.2})}, [](In x) {
                   const auto step = [&](In state, In element) {
                     const SDVariable hidden = Tanh(MatMul(state[0], x[2]) + element[0]);
                     return ScanResult{{hidden}, {hidden}};
                   };
                   return Scan({x[0]}, {x[1]}, step).outputs;
                 });
  table.Refuse(
      "scan", "lengths that differ", {"[1, 2]", "[1]"},
      [](In x) { return Scan({}, x, [](In, In e) { return ScanResult{{}, e}; }).outputs; },
      kShapeMismatch, "the scan takes 2 steps");
}

// `x` doubled, or else what `otherwise` gives for its type.
Values Doubled(In x, const std::function<Values(Ir&, const TensorType&)>& otherwise) {
  return Cond(
      x[0], [&] { return Values{x[1] + x[1]}; }, [&] { return otherwise(x[1].ir(), x[1].type()); });
}

void AddGuards(CaseTable& table) {
  const auto failing = [](In x) {
    return Doubled(x, [](Ir& ir, const TensorType& type) {
      return FailWhenRun(ir, {type}, Error(ErrorCode::kShapeMismatch, "it does not fit."));
    });
  };
  table.Add("fail", "in the other branch", {Bools("1"), "[1, 2]"}, failing, {"[2, 4]"});
  table.Refuse("fail", "in the branch that is taken", {Bools("0"), "[1, 2]"}, failing,
               ErrorCode::kShapeMismatch, "it does not fit.");
  table.Add("undefined", "in the other branch", {Bools("1"), "[1, 2]"},
            [](In x) {
              return Doubled(
                  x, [](Ir& ir, const TensorType& type) { return Values{Undefined(ir, type)}; });
            },
            {"[2, 4]"});
}

void AddChangingSizes(CaseTable& table) {
  table.Add("cond", "branches of different sizes", {Bools("0"), "[1, 2]"},
            [](In x) {
              return Cond(
                  x[0], [&] { return Values{x[1]}; },
                  [&] { return Values{Concat({x[1], x[1] * x[1]}, 0)}; });
            },
            {"[1, 2, 1, 4]"});
  table.Add("while", "a state that is appended to", {"[2]", Setting("3")},
            [](In x) {
              return Repeat(x[1], x[0], [&](const SDVariable&, const SDVariable& v) {
                return Concat({v, Sum(v * x[0], 0, {.keep_dims = true})}, 0);
              });
            },
            {"[2, 4, 12, 36]"});
  table.Add("while", "a state that shrinks", {"[1, 2, 3, 4]", Setting("2")},
            [](In x) {
              return Repeat(x[1], x[0], [](const SDVariable&, const SDVariable& v) {
                return Slice(v, 0, Range{1}) * Slice(v, 0, Range{0, -1});
              });
            },
            {"[12, 72]"});
  table.Add("scan", "a list", {"[1]", "[[1, 2], [3, -1]]"},
            [](In x) {
              const auto step = [](In list, In row) {
                return ScanResult{{Concat({list[0], row[0] * row[0]}, 0)}};
              };
              return Scan({x[0]}, {x[1]}, step).state;
            },
            {"[1, 1, 4, 9, 1]"});
  table.Add("scan", "outputs that the body sizes", {"[1, 2, 3]", Setting("[0, 1]")},
            [](In x) {
              const auto step = [&](In, In start) {
                const Dim first = AsDims(start[0])[0];
                return ScanResult{{}, {Square(Slice(x[0], 0, Range{first, first + 2}))}};
              };
              return Scan({}, {x[1]}, step).outputs;
            },
            {"[[1, 4], [4, 9]]"});
  table.Add("join_steps", "pieces of different lengths", {"[1, 2, 3]", Setting("[2, 0, 3]")},
            [](In x) {
              const auto step = [&](In, In count) {
                const SDVariable piece = Slice(x[0], 0, Range{0, AsDims(count[0])[0]});
                return ScanResult{{}, {JoinSteps(Square(piece))}};
              };
              return ScanNode({}, {x[1]}, step, x[1].dim(0));
            },
            {"[1, 4, 1, 4, 9]"});
}

void AddControlFlowCases(CaseTable& table) {
  AddConds(table);
  AddWhiles(table);
  AddScans(table);
  AddGuards(table);
  AddChangingSizes(table);
}

const CaseFamily kCases(AddControlFlowCases);

}  // namespace
}  // namespace cotangent
