// What the compiler has made, as text for people. Internal.

#ifndef COTANGENT_COMPILER_PRINTING_H_
#define COTANGENT_COMPILER_PRINTING_H_

#include <string>
#include <vector>

#include "cotangent/compiler/cluster.h"
#include "cotangent/compiler/function.h"
#include "cotangent/compiler/plan/plan.h"

namespace cotangent {

// A line for each input, node and result. Names repeat once composites have been expanded, so
// values go by numbers, and a node's name follows it as a comment.
std::string Listing(const Function& function);
// The same, with the nodes of each cluster between braces.
std::string Listing(const Function& function, const std::vector<Cluster>& clusters);
// A line for each step, with its kernel and the addresses of its operands.
std::string Listing(const Plan& plan);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PRINTING_H_
