#include "cotangent/compiler/passes/separate_outputs.h"

#include <utility>
#include <vector>

#include "cotangent/graph/op_handles.h"

namespace cotangent {

Function SeparateOutputs(Function function) {
  constexpr int64_t kMostBytes = 512;
  std::vector<bool> needs_copy(function.ir->value_count());
  for (const ValueId id : function.inputs) needs_copy[id] = true;
  std::vector<bool> is_in_place(function.outputs.size());
  for (const Overwrite& pair : function.overwrites) is_in_place[pair.output] = true;

  for (size_t i = 0; i < function.outputs.size(); ++i) {
    const SDVariable y = function.ir->Handle(function.outputs[i]);
    if (is_in_place[i] || BytesOf(y.type()) > kMostBytes) continue;
    if (needs_copy[y.id()]) {
      Node view = {&ops::kReshape.descriptor(), {y.id()}, {{"shape", y.shape()}}};
      function.outputs[i] = y.ir().AddCheckedNode(std::move(view), {y.type()}, y.name())[0].id();
    }
    needs_copy[y.id()] = true;
  }
  return function;
}

}  // namespace cotangent
