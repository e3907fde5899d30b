// A graph's parameters, by the modules that own them. Those are PyTorch's if the graph has paths,
// and otherwise the scopes in its weights' names.

#ifndef COTANGENT_CLI_MODULE_TREE_H_
#define COTANGENT_CLI_MODULE_TREE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent::cli {

struct ModuleNode {
  std::string path;
  std::string label;  // Its path within its parent.
  std::string class_name;
  // Not `valid()` if there is none. A weight outside any module is a node, and its own output.
  SDVariable output;
  // The elements of its weights and of its children's. A shared weight counts where it is first.
  int64_t parameters = 0;
  int64_t trainable = 0;
  std::vector<ModuleNode> children;  // In the order in which they run.
};

// The root stands for the whole graph.
ModuleNode ModuleTree(const Graph& graph);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_MODULE_TREE_H_
