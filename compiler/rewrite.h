// Finding and replacing parts of a graph.
//
//   const OpPattern dense = {"add", {{"matmul"}, {}}};
//   Graph fused = ReplaceSubgraphs(graph, dense, [](Graph&, const Subgraph& found) {
//     return Linear(found.inputs[0], found.inputs[1], found.inputs[2]);
//   });

#ifndef COTANGENT_COMPILER_REWRITE_H_
#define COTANGENT_COMPILER_REWRITE_H_

#include <functional>
#include <string>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent {

// A tree of ops, from the last one down to its inputs.
struct OpPattern {
  // The op that computes the variable. If empty, any variable fits, and is an input of the
  // subgraph.
  std::string op;
  // One for each of that op's inputs, in order. If there are none, any inputs fit.
  std::vector<OpPattern> inputs;
  // A further test, such as of the variable's name or shape.
  std::function<bool(const SDVariable&)> where;
};

// One place where a pattern fits.
struct Subgraph {
  SDVariable output;
  // The variables at the pattern's leaves, from left to right.
  std::vector<SDVariable> inputs;
};

// Every place outside loops and branches where the pattern fits a computed variable, in order.
std::vector<Subgraph> FindSubgraphs(const Graph& graph, const OpPattern& pattern);

// A copy of the graph in which, wherever the pattern fits, in loops and branches too, what
// `replace` builds takes the output's name and its place in every use. It may build on the output
// itself. It is handed the copy, as far as that has got, and may add variables to it. Nodes that
// only the old output needed are left out.
//
// Derivatives that the graph already has stay those of the old nodes, so differentiate afterwards.
// Calls are rewritten, but not the definitions of their functions.
Graph ReplaceSubgraphs(
    const Graph& graph, const OpPattern& pattern,
    const std::function<SDVariable(Graph& copy, const Subgraph& found)>& replace);

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_REWRITE_H_
