// What an export is to compute, as a function of a graph. Internal.

#ifndef COTANGENT_CODEGEN_REQUEST_H_
#define COTANGENT_CODEGEN_REQUEST_H_

#include <string>
#include <vector>

#include "cotangent/codegen/c_export.h"
#include "cotangent/compiler/function.h"

namespace cotangent::codegen {

// All the variables are of one graph, which for a training step is a copy of the user's.
struct Request {
  struct Named {
    SDVariable variable;
    std::string name;
  };

  std::shared_ptr<const Ir> ir;
  Variables inputs;
  std::vector<Named> outputs;
  std::vector<Named> state;
  std::vector<StateUpdate> updates;
  bool training;
};

Request RequestOf(const Graph& graph, const CExportOptions& options);

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_REQUEST_H_
