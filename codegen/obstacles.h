// What keeps a graph from being written as C. It is gathered, so that one error can list it all.
// Internal.

#ifndef COTANGENT_CODEGEN_OBSTACLES_H_
#define COTANGENT_CODEGEN_OBSTACLES_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "cotangent/graph/op_descriptor.h"

namespace cotangent::codegen {

class Obstacles {
 public:
  void Add(const NodeView& op, std::string_view reason);
  // `what` is an op's name, or a word such as "input".
  void Add(std::string_view what, std::string_view name, std::string_view reason);

  bool empty() const { return entries_.empty(); }
  void ThrowIfAny() const;

 private:
  struct Entry {
    std::string first_name;
    int count = 0;
  };

  std::map<std::pair<std::string, std::string>, Entry> entries_;  // By the reason and the op.
};

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_OBSTACLES_H_
