// A SameDiff graph as its file describes it, in plain data. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_FILE_GRAPH_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_FILE_GRAPH_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/variable.h"
#include "cotangent/serialization/importing/flow.h"

namespace cotangent::samediff {

// Variables and nodes refer to each other by their positions in `FileGraph`'s lists.
using importing::kNone;

struct FileVariable {
  std::string name;
  VariableKind kind;
  std::optional<DataType> dtype;  // Only a computed variable may lack it.
  std::optional<Shape> shape;     // Of a placeholder, with -1 for any size.
  std::optional<NDArray> array;
  int producer = kNone;
  std::vector<int> control_inputs;
  std::map<std::string, NDArray> updater_state;
};

struct FileNode {
  std::string name;
  // A custom op's name, or a legacy op's family and number, as in "Scalar:39".
  std::string op;
  std::string java_name;  // What SameDiff calls the op.
  int64_t hash = 0;       // Of the name that a custom op has in libnd4j.
  std::vector<int> inputs;
  std::vector<int> outputs;
  // Variables that it waits for but does not read.
  std::vector<int> control_inputs;

  // SameDiff's iArgs, tArgs, bArgs and sArgs.
  std::vector<int64_t> integers;
  std::vector<double> floats;
  std::vector<bool> bools;
  std::vector<std::string> strings;
  // What only legacy ops have.
  Shape axes;
  std::optional<NDArray> scalar;
  // Those fields of the Java object that hold numbers or bools.
  std::map<std::string, std::vector<double>, std::less<>> properties;
};

struct FileGraph {
  // Whether a node of that op computes the variable.
  bool IsResultOf(int variable, std::string_view op) const {
    return variables[variable].producer != kNone && ProducerOf(variable).op == op;
  }
  const FileNode& ProducerOf(int variable) const { return nodes[variables[variable].producer]; }

  std::vector<FileVariable> variables;
  std::vector<FileNode> nodes;  // In no particular order.
  std::vector<std::string> losses;
  std::string training_config;  // JSON, or nothing.
};

// `matmul "dense/out"`, to put before an error.
std::string LabelOf(const FileNode& node);

// Verifies a FlatBuffer and unpacks it. Every position in the result is valid, names are distinct,
// and every computed variable has a producer.
FileGraph Decode(std::string_view bytes);

// The type that has that number in SameDiff. Throws if there is none.
DataType TypeWithCode(int64_t code);

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_FILE_GRAPH_H_
