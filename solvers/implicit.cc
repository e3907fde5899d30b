// These ops expand to their first input, so no executor or exporter has to know them. The
// derivative rules of `implicit_root` and `stationary_value` must evaluate the user's function
// again, also in a graph loaded from a file. So the function is kept in the graph, as the body of a
// scan over no elements, which captures nothing and never runs. An op's inputs are its value,
// `converged`, the empty output of that scan, and the function's arguments that are not the op's
// own output.
//
// The rules are written in differentiable ops, at the differentiable solution. That is what makes
// every order right.

#include "cotangent/solvers/implicit.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>

#include "cotangent/autodiff/gradients.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/rules/type_rules.h"
#include "cotangent/solvers/dense_system.h"
#include "cotangent/solvers/krylov.h"
#include "cotangent/solvers/traced_function.h"

namespace cotangent {
namespace {

constexpr int kValue = 0;
constexpr int kHasConverged = 1;
constexpr int kFunction = 2;
constexpr int kFirstArgument = kFirstImplicitArgument;

// Up to here, factoring the matrix takes about a millisecond.
constexpr int64_t kMostDenseUnknowns = 256;

// As files have them, in the order of `LinearMethod`.
constexpr std::array kMethodNames = {"dense", "gmres", "conjugate_gradients"};

// Of the unknowns, and then of the parameters.
using Equation = std::function<SDVariable(const Variables& arguments)>;

// Puts `function` into the graph, for arguments like those.
SDVariable Store(const Equation& function, const Variables& arguments) {
  Variables sequences;
  for (const SDVariable& x : arguments) {
    sequences.push_back(Full(x.ir(), {x.dtype(), Joined({0}, x.shape())}, 0));
  }
  const auto body = [&](const Variables&, const Variables& elements) {
    return ScanResult{{}, {function(elements)}};
  };
  return ScanNode({}, sequences, body, 0).front();
}

// Stores a function of `x` with its captures as further arguments, and returns the result of
// `Store` followed by the captures.
Variables StoreWithCaptures(const RowFunction& function, const SDVariable& x) {
  const TracedFunction traced(x.ir(), {x.type()},
                              [&](const Variables& in) { return function(in[0]); });
  const Variables captures = traced.captures();
  const auto closed = [&](const Variables& in) { return traced({in[0]}, Part(in, 1)); };
  return Joined({Store(closed, Joined({x}, captures))}, captures);
}

Equation StoredFunction(const NodeView& op) {
  return [&op](const Variables& arguments) {
    const std::optional<NodeView> scan = StoredScanOf(op);
    if (!scan) {
      Fail(ErrorCode::kNotDifferentiable, op.ir().Label(op.node()),
           ": its third input is no longer the scan that holds its equation. ",
           "Build the solver again, or put StopGradient after it.");
    }
    return InlineRegion(*scan, 0, arguments, {}).front();
  };
}

// The stored function over a batch of examples, whose axis joins those of the independent rows.
// Returns the inputs of the batched op, from the function on.
Variables BatchedFunction(const BatchedNode& op, const SDVariable& x, int first_parameter) {
  Variables arguments = {x};
  std::vector<bool> batched = {true};
  for (int i = first_parameter; i < op.input_count(); ++i) {
    arguments.push_back(op.Current(i));
    batched.push_back(op.is_batched(i));
  }
  const auto one = [&](const Variables& in) { return Variables{StoredFunction(op)(in)}; };
  const auto all = [&](const Variables& in) {
    return WithExamples(op.Vectorize(one, in, batched).front(), op.output(), op.size());
  };
  return Joined({Store(all, arguments)}, Part(arguments, 1));
}

// `derivative`, with NaN in the place of all but zeros in the rows that are not `valid`.
SDVariable NanUnless(const SDVariable& valid, const SDVariable& derivative) {
  const SDVariable one = FullAs(valid, 1, derivative.dtype());
  return ChainMul(derivative, Select(valid, one, std::numeric_limits<double>::quiet_NaN()));
}

// The cotangent of each input, from that of the stored function's result at a fixed `x`.
Variables PullBackToParameters(const Backward& op, const SDVariable& x, int first_parameter,
                               const SDVariable& cotangent) {
  std::vector<bool> wanted = {false};
  for (int i = first_parameter; i < op.input_count(); ++i) wanted.push_back(op.Needs(i));
  const Variables pulled =
      op.Pullback([&](const Variables& in) { return Variables{StoredFunction(op)(in)}; },
                  Joined({x}, Part(op.inputs(), first_parameter)), wanted, {cotangent});
  return Joined(Variables(first_parameter), Part(pulled, 1));
}

// The tangent of the stored function's result at a fixed `x`. It is invalid if it is zero.
SDVariable PushFromParameters(const ForwardNode& op, const SDVariable& x, int first_parameter) {
  return op
      .Pushforward([&](const Variables& in) { return Variables{StoredFunction(op)(in)}; },
                   {Joined({x}, Part(op.inputs(), first_parameter)),
                    Joined({{}}, Part(op.tangents(), first_parameter))})
      .tangents.front();
}

Types ValueType(const NodeView& op) {
  const SDVariable value = op.input(kValue);
  RequireFloats({value});
  RequireRank(value, 1, kMaxRank, "[..., unknowns]");
  RequireType(op.input(kHasConverged), TypeClass::kBool);
  RequireShape(op.input(kHasConverged), Joined(Part(value.shape(), 0, value.rank() - 1), {1}),
               "the flag of convergence");
  return {value.type()};
}

Variables FirstInput(const NodeView&, const Variables& inputs) { return {inputs[kValue]}; }

LinearMethod MethodOf(const NodeView& op) {
  const std::string& name = op.Get<std::string>("method");
  const auto* entry = std::ranges::find(kMethodNames, name);
  if (entry == kMethodNames.end()) {
    Fail(ErrorCode::kInvalidArgument, "there is no linear method ", Quoted(name), ".");
  }
  return static_cast<LinearMethod>(entry - kMethodNames.begin());
}

// Solves J y = b or J^T y = b, where J is the Jacobian of an `implicit_root`'s equation at its
// root.
SDVariable SolveLinearized(const NodeView& op, const SDVariable& b, bool transpose) {
  const LinearMethod method = MethodOf(op);
  const OnFailure on_failure = op.Get<bool>("throws") ? OnFailure::kThrow : OnFailure::kFlag;
  const auto linearize = [&] {
    const SDVariable x = Identity(op.output());
    return std::pair(x, StoredFunction(op)(Joined({x}, Part(op.inputs(), kFirstArgument))));
  };
  const auto judged = [&](const SDVariable& y, const SDVariable& solved, const char* message) {
    const SDVariable valid = And(solved, op.input(kHasConverged));
    return on_failure == OnFailure::kThrow ? Check(y, valid, message) : NanUnless(valid, y);
  };

  if (method == LinearMethod::kDense) {
    const auto [x, residual] = linearize();
    const auto [y, regular] = SolveRows(RowJacobian(residual, x), b, transpose);
    return judged(y, regular,
                  "the solution has no derivative, since the Jacobian of its equation, or the "
                  "Hessian of its objective, is singular or not finite there. Make the solution "
                  "unique, as a small penalty does, or put StopGradient after it.");
  }

  // A Hessian is its own transpose, and forward mode keeps no intermediates.
  const bool is_symmetric = method == LinearMethod::kConjugateGradients;
  const auto times = [&](const std::pair<SDVariable, SDVariable>& at, const SDVariable& v) {
    const auto& [x, residual] = at;
    return (transpose && !is_symmetric ? Vjp({residual}, {v}, {x}) : Jvp({residual}, {x}, {v}))[0];
  };
  const auto product = [&, at = linearize()](const SDVariable& v) { return times(at, v); };
  const auto [y, solved] = is_symmetric ? ConjugateGradients(product, b) : Gmres(product, b);
  // y is a root in turn, so its own derivatives do not go through the Krylov loop.
  const auto linear_residual = [&](const SDVariable& v) { return times(linearize(), v) - b; };
  const SDVariable start = Select(solved, y, b);
  return judged(ImplicitRoot(linear_residual, start, solved, method, on_failure), solved,
                "the linear system of an implicit derivative did not converge, since the Jacobian "
                "or Hessian at the solution is singular or ill-conditioned. Rescale or regularise "
                "the problem, or use LinearSolver::kDense.");
}

// It keeps both sweeps out of a solver's loop. `StopGradient` would too, but a gradient check holds
// stopped values fixed, and finite differences have to see the solution move.
const OpDescriptor& kSolverResult = RegisterOp({
    .name = "solver_result",
    .summary = "x, as a solver has found it, before an implicit op gives it derivatives.",
    .infer = [](const NodeView& op) -> Types { return {op.input().type()}; },
    .decompose = FirstInput,
    .batch = [](const BatchedNode& op) { return Reapply(op, {op.Batched(kValue)}); },
    .differentiable = false,
});

const OpDescriptor& kImplicitRoot = RegisterOp({
    .name = "implicit_root",
    .summary = "A root of an equation, with the derivatives of the implicit function theorem.",
    .operands = {kFirstArgument, Arity::kAny},
    .attributes = {{"method", AttributeType::kString}, {"throws", AttributeType::kBool}},
    .infer =
        [](const NodeView& op) {
          MethodOf(op);
          return ValueType(op);
        },
    .decompose = FirstInput,
    .gradient =
        [](const Backward& op) {
          const SDVariable multipliers = SolveLinearized(op, -op.cotangent(), /*transpose=*/true);
          return PullBackToParameters(op, op.output(), kFirstArgument, multipliers);
        },
    .tangent = [](const ForwardNode& op) -> Variables {
      const SDVariable change = PushFromParameters(op, op.output(), kFirstArgument);
      if (!change.valid()) return {};
      return {SolveLinearized(op, -change, /*transpose=*/false)};
    },
    .batch =
        [](const BatchedNode& op) {
          const SDVariable x = op.Batched(kValue);
          return Reapply(
              op, Joined({x, op.Batched(kHasConverged)}, BatchedFunction(op, x, kFirstArgument)));
        },
});

const OpDescriptor& kStationaryValue = RegisterOp({
    .name = "stationary_value",
    .summary = "A function's value at a stationary point, with the envelope theorem's derivatives.",
    .operands = {kFirstArgument + 1, Arity::kAny},
    .infer = ValueType,
    .decompose = FirstInput,
    .gradient =
        [](const Backward& op) {
          return PullBackToParameters(op, op.input(kFirstArgument), kFirstArgument + 1,
                                      NanUnless(op.input(kHasConverged), op.cotangent()));
        },
    .tangent = [](const ForwardNode& op) -> Variables {
      const SDVariable change =
          PushFromParameters(op, op.input(kFirstArgument), kFirstArgument + 1);
      if (!change.valid()) return {};
      return {NanUnless(op.input(kHasConverged), change)};
    },
    .batch =
        [](const BatchedNode& op) {
          const SDVariable x = op.Batched(kFirstArgument);
          const Variables stored = BatchedFunction(op, x, kFirstArgument + 1);
          return Reapply(op, Joined({op.Batched(kValue), op.Batched(kHasConverged), stored[0], x},
                                    Part(stored, 1)));
        },
});

}  // namespace

std::optional<NodeView> StoredScanOf(const NodeView& op) {
  const std::optional<NodeView> scan = ProducerOf(op.input(kFunction));
  const size_t arguments = op.input_count() - kFirstArgument + (op.Is(ops::kImplicitRoot) ? 1 : 0);
  const bool is_intact = scan && scan->Is(ops::kScan) && scan->region(0).captures.empty() &&
                         scan->region(0).parameters.size() == arguments &&
                         scan->output_count() == 1;
  return is_intact ? scan : std::nullopt;
}

LinearMethod ChooseLinearMethod(LinearSolver solver, const SDVariable& x, LinearMethod iterative) {
  const Dim& size = x.dim(-1);
  const bool is_small = size.is_constant() && size.value() <= kMostDenseUnknowns;
  const bool is_dense =
      solver == LinearSolver::kDense || (solver == LinearSolver::kAuto && is_small);
  return is_dense ? LinearMethod::kDense : iterative;
}

SDVariable ImplicitRoot(const RowFunction& residual, const SDVariable& x,
                        const SDVariable& converged, LinearMethod method, OnFailure on_failure) {
  const Variables inputs =
      Joined({Apply(kSolverResult, {x}), converged}, StoreWithCaptures(residual, x));
  return ApplyAll(kImplicitRoot, AsInputs(inputs),
                  {{"method", std::string(kMethodNames[static_cast<size_t>(method)])},
                   {"throws", on_failure == OnFailure::kThrow}})
      .front();
}

SDVariable StationaryValue(const RowFunction& objective, const SDVariable& value,
                           const SDVariable& x, const SDVariable& converged) {
  const Variables stored = StoreWithCaptures(objective, x);
  const Variables inputs =
      Joined({Apply(kSolverResult, {value}), converged, stored[0], x}, Part(stored, 1));
  return ApplyAll(kStationaryValue, AsInputs(inputs)).front();
}

}  // namespace cotangent
