// The second names of an imported graph's values: the dotted paths that PyTorch gave its
// parameters and modules, such as "encoder.layer.0.output.dense.weight". Internal.

#ifndef COTANGENT_GRAPH_MODULE_PATHS_H_
#define COTANGENT_GRAPH_MODULE_PATHS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/ids.h"

namespace cotangent {

// How a value relates to the thing that PyTorch knows by a path.
enum class PathRole : uint8_t {
  kValue,       // Is computed in the module that the path names up to its last dot.
  kOutput,      // Is the result of the module of that path.
  kParameter,   // Is that parameter or buffer, give or take axes of size 1.
  kTransposed,  // Is that parameter, with its axes reversed.
  kLstmPart,    // Holds that parameter among others, as ONNX lays out a recurrent layer.
  kGruPart,
  kRnnPart,
  kFolded,  // Was computed from that parameter, which cannot be recovered.
};

// As files spell them.
std::string_view NameOf(PathRole role);
std::optional<PathRole> PathRoleNamed(std::string_view name);

struct ModulePath {
  std::string path;
  ValueId value;
  PathRole role;
  // Of a module's output: the module's class, such as "Linear", if the file tells.
  std::string module_class;

  bool NamesParameter() const { return role >= PathRole::kParameter; }
  // The path of the module that owns the value, which is "" for the model itself.
  std::string_view module() const;
};

// A value may have several paths: a tied weight has one in each module, and the output of a module
// is often that of its parent too.
class ModulePaths {
 public:
  // Does nothing, and returns false, if the path is taken.
  bool Add(ModulePath path);

  // Null if there is none. The pointers last until the next `Add`.
  const ModulePath* Find(std::string_view path) const;
  // In the order in which they were added.
  std::vector<const ModulePath*> Of(ValueId value) const;
  const std::vector<ModulePath>& all() const { return paths_; }

 private:
  std::vector<ModulePath> paths_;
  std::map<std::string, size_t, std::less<>> by_path_;
  std::multimap<ValueId, size_t> by_value_;
};

// Whether `name` is `pattern`, in which '*' stands for any text.
bool FitsPattern(std::string_view name, std::string_view pattern);

}  // namespace cotangent

#endif  // COTANGENT_GRAPH_MODULE_PATHS_H_
