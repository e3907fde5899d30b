// Where values whose rank only a run settles come from, other than branches and loops, and how
// they get their names. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_OPEN_VALUES_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_OPEN_VALUES_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/importing/file_names.h"
#include "cotangent/serialization/onnx/import/cases.h"

namespace cotangent::onnx {

// Adds an input that has no stated rank.
Item UnrankedItem(Graph& graph, Cases& cases, const std::string& name, DataType dtype);

// If the op takes a list of sizes or axes whose length is not fixed, its inputs with an alternative
// of that list for each length.
std::optional<Items> ByLengthOfList(Cases& cases, std::string_view op, const Items& inputs);

// Gives `Open` values of the main graph the names that the model has for them, where one variable
// can stand for the value.
class OpenNames {
 public:
  OpenNames(Ir& ir, Cases& cases, FileNames& names) : ir_(ir), cases_(cases), names_(names) {}

  // Returns what later nodes are to read. An output is always named, and is padded if need be.
  Item Give(const std::string& name, const Item& item, bool is_output);

  // Names the others for which a single alternative is left in the end. `is_taken` tells the names
  // that a variable must keep.
  void Finish(const std::function<bool(const std::string&)>& is_taken);

 private:
  Ir& ir_;
  Cases& cases_;
  FileNames& names_;
  std::vector<std::pair<std::string, Item>> waiting_;
};

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_OPEN_VALUES_H_
