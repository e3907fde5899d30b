#include "cotangent/examples/control/ipopt_solver.h"

#include <IpStdCInterface.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace ct = cotangent;

namespace examples {
namespace {

constexpr ct::DataType kWide = ct::DataType::kFloat64;

// Ipopt's callbacks, whose last argument is one of these.
class Callbacks {
 public:
  Callbacks(ct::Graph& graph, const NonlinearProgram& program)
      : program_(program),
        multipliers_(graph.Placeholder("multipliers", kWide, program.constraints.shape())),
        cost_factor_(graph.Placeholder("cost_factor", kWide, {})),
        gradient_(Gradient(program.cost, program.unknowns)),
        jacobian_(SparseJacobian(program.constraints, program.unknowns)),
        hessian_(
            SparseHessian(cost_factor_ * program.cost + Sum(multipliers_ * program.constraints),
                          program.unknowns, {.lower = true})),
        session_(graph) {}

  const ct::SparsityPattern& jacobian() const { return jacobian_.pattern; }
  const ct::SparsityPattern& hessian() const { return hessian_.pattern; }

  static bool Cost(ipindex, double* x, bool, double* cost, void* self) {
    return Of(self).Evaluate(Of(self).program_.cost, x, cost);
  }
  static bool CostGradient(ipindex, double* x, bool, double* gradient, void* self) {
    return Of(self).Evaluate(Of(self).gradient_, x, gradient);
  }
  static bool Constraints(ipindex, double* x, bool, ipindex, double* values, void* self) {
    return Of(self).Evaluate(Of(self).program_.constraints, x, values);
  }
  // Ipopt asks once for the pattern, and from then on for the values.
  static bool Jacobian(ipindex, double* x, bool, ipindex, ipindex, ipindex* rows, ipindex* columns,
                       double* values, void* self) {
    if (!values) return ListEntries(Of(self).jacobian(), rows, columns);
    return Of(self).Evaluate(Of(self).jacobian_.values, x, values);
  }
  static bool Hessian(ipindex, double* x, bool, double cost_factor, ipindex, double* multipliers,
                      bool, ipindex, ipindex* rows, ipindex* columns, double* values, void* self) {
    const Callbacks& own = Of(self);
    if (!values) return ListEntries(own.hessian(), rows, columns);
    return own.Evaluate(own.hessian_.values, x, values,
                        {{own.cost_factor_.name(), ct::NDArray::Scalar(cost_factor)},
                         {own.multipliers_.name(), View(multipliers, own.multipliers_)}});
  }

 private:
  static const Callbacks& Of(void* self) { return *static_cast<const Callbacks*>(self); }
  static ct::NDArray View(double* elements, const ct::SDVariable& like) {
    return ct::NDArray::Wrap(elements, ToShape(like.shape()), kWide);
  }

  static bool ListEntries(const ct::SparsityPattern& pattern, ipindex* rows, ipindex* columns) {
    std::ranges::copy(pattern.rows, rows);
    std::ranges::copy(pattern.columns, columns);
    return true;
  }

  // A failed evaluation makes Ipopt shorten its step.
  bool Evaluate(const ct::SDVariable& y, double* x, double* result, ct::Feeds feeds = {}) const
      try {
    feeds[program_.unknowns.name()] = View(x, program_.unknowns);
    View(result, y).Assign(session_.Eval(feeds, y));
    return true;
  } catch (const ct::Error&) {
    return false;
  }

  const NonlinearProgram& program_;
  ct::SDVariable multipliers_;
  ct::SDVariable cost_factor_;
  ct::SDVariable gradient_;
  ct::SparseMatrix jacobian_;
  ct::SparseMatrix hessian_;
  ct::Session session_;
};

}  // namespace

ct::NDArray SolveWithIpopt(ct::Graph& graph, const NonlinearProgram& program,
                           const IpoptOptions& options) {
  Callbacks callbacks(graph, program);
  const ct::SparsityPattern& jacobian = callbacks.jacobian();
  std::vector<double> zeros(jacobian.row_count);
  const std::unique_ptr<IpoptProblemInfo, void (*)(IpoptProblem)> problem(
      CreateIpoptProblem(
          static_cast<ipindex>(jacobian.column_count), program.lower.ToVector<double>().data(),
          program.upper.ToVector<double>().data(), static_cast<ipindex>(jacobian.row_count),
          zeros.data(), zeros.data(), static_cast<ipindex>(jacobian.rows.size()),
          static_cast<ipindex>(callbacks.hessian().rows.size()), /*index_style=*/0, Callbacks::Cost,
          Callbacks::Constraints, Callbacks::CostGradient, Callbacks::Jacobian, Callbacks::Hessian),
      FreeIpoptProblem);
  for (const auto& [key, value] : options) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      AddIpoptStrOption(problem.get(), std::string(key).data(), std::string(*text).data());
    } else {
      AddIpoptNumOption(problem.get(), std::string(key).data(), std::get<double>(value));
    }
  }
  ct::NDArray x = program.guess.Dup();
  const ApplicationReturnStatus status = IpoptSolve(problem.get(), x.data<double>(), nullptr,
                                                    nullptr, nullptr, nullptr, nullptr, &callbacks);
  if (status != Solve_Succeeded)
    throw ct::Error(ct::ErrorCode::kNumerical,
                    "Ipopt stopped with the status " + std::to_string(status) + ".");
  return x;
}

}  // namespace examples
