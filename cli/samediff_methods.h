// Which op does the work of each of SameDiff's methods, for those who come from it.

#ifndef COTANGENT_CLI_SAMEDIFF_METHODS_H_
#define COTANGENT_CLI_SAMEDIFF_METHODS_H_

#include <span>
#include <string_view>

namespace cotangent::cli {

struct SameDiffMethod {
  std::string_view name;  // Its class and its method: "SDMath abs".
  std::string_view op;    // Where the call adds several nodes, the main one.
  std::string_view call;  // What to write instead.
};

// All op methods of SameDiff 1.0.0-M2.1, ordered by name.
std::span<const SameDiffMethod> SameDiffMethods();

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_SAMEDIFF_METHODS_H_
