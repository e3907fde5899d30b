#include "cotangent/graph/ir.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/ops/control/control_flow.h"
#include "cotangent/ops/control/functions.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/reductions/reductions.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

// Calls f(a, b) = (a b, sum(a^2)), for vectors of any one length.
Variables CallF(const Variables& arguments) {
  Graph graph(arguments[0].ir().shared_from_this());
  if (FunctionNames(graph).empty()) {
    Graph body;
    const SDVariable a = body.Placeholder("a", arguments[0].dtype(), {"n"});
    const SDVariable b = body.Placeholder("b", arguments[0].dtype(), {"n"});
    body.SetOutputs({a * b, Sum(Square(a))});
    DefineFunction(graph, "f", body);
  }
  return Call(graph, "f", arguments);
}

// x^n, by a loop.
SDVariable Power(const SDVariable& x, const SDVariable& n) {
  return While(
      {ZerosLike(n), OnesLike(x)}, [&](In s) { return s[0] < n; },
      [&](In s) { return Variables{s[0] + 1, s[1] * x}; })[1];
}

void AddFunctionCases(CaseTable& table) {
  using enum ErrorCode;
  table.Add(
      "call", "two results", {"[1, 2]", "[3, -1]"}, [](In x) { return CallF(x); }, {"[3, -2]", "5"},
      kFloats, kSignedIntegers);
  table.Add("call", "twice, with other sizes", {"[1, 2]", "[3]"},
            [](In x) { return CallF({x[0], x[0]})[1] * CallF({x[1], x[1]})[0]; }, {"[45]"});
  table.Refuse(
      "call", "sizes that differ", {"[1, 2]", "[1, 2, 3]"}, [](In x) { return CallF(x); },
      kShapeMismatch, "");
  table.Refuse(
      "call", "too few arguments", {"[1, 2]"}, [](In x) { return CallF(x); }, kInvalidArgument,
      "must be 2");

  table.Add("recompute", "a capture, and a result that is no float", {"[1, 2]", "3"},
            [](In x) {
              return Recompute({x[0]},
                               [&](In in) { return Variables{Square(in[0]) * x[1], in[0] > 1}; });
            },
            {"[3, 12]", Bools("[0, 1]")});
  table.Add("recompute", "one within another", {"[1, 2]"},
            [](In x) {
              return Recompute(x, [](In outer) {
                return Recompute({Square(outer[0])},
                                 [&](In in) { return Variables{in[0] * outer[0]}; });
              });
            },
            {"[1, 8]"});
  table.Add("recompute", "around a loop", {"[1, 2]", Int64s("3")},
            [](In x) { return Recompute(x, [](In in) { return Variables{Power(in[0], in[1])}; }); },
            {"[1, 8]"});
  table.Refuse(
      "recompute", "no results", {"1"},
      [](In x) { return Recompute(x, [](In) { return Variables(); }); }, kInvalidArgument,
      "return something");
}

const CaseFamily kCases(AddFunctionCases);

}  // namespace

}  // namespace cotangent
