// Hands a nonlinear program that is written as a graph to Ipopt, with exact sparse derivatives.

#ifndef COTANGENT_EXAMPLES_CONTROL_IPOPT_SOLVER_H_
#define COTANGENT_EXAMPLES_CONTROL_IPOPT_SOLVER_H_

#include <map>
#include <string>
#include <variant>

#include "cotangent/cotangent.h"

namespace examples {

// Minimise `cost` over `unknowns`, with `constraints` = 0. All are float64.
struct NonlinearProgram {
  cotangent::SDVariable unknowns;  // A placeholder, and the only one.
  cotangent::SDVariable cost;
  cotangent::SDVariable constraints;
  // Like the unknowns.
  cotangent::NDArray lower;
  cotangent::NDArray upper;
  cotangent::NDArray guess;
};

using IpoptOptions = std::map<std::string, std::variant<std::string, double>>;

// Throws if it finds no solution.
cotangent::NDArray SolveWithIpopt(cotangent::Graph& graph, const NonlinearProgram& program,
                                  const IpoptOptions& options = {});

}  // namespace examples

#endif  // COTANGENT_EXAMPLES_CONTROL_IPOPT_SOLVER_H_
