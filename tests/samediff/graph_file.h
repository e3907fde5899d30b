// Writes small graphs as SameDiff would save them.

#ifndef COTANGENT_TESTS_SAMEDIFF_GRAPH_FILE_H_
#define COTANGENT_TESTS_SAMEDIFF_GRAPH_FILE_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent::samediff {

using Names = std::vector<std::string>;

// From nested lists, such as "[[1, 2], [3, 4]]".
NDArray Numbers(std::string_view text, DataType dtype = DataType::kFloat64);

// Everything refers to variables by name, and nothing is checked until the file is loaded.
struct GraphFile {
  struct Variable {
    std::string name;
    VariableKind kind;
    DataType dtype;
    std::optional<Shape> shape;
    std::optional<NDArray> array;
    Names control_inputs;
  };

  struct Node {
    // A custom or logic op's name, or a legacy op's family and number, as in "Scalar:39".
    std::string op;
    Names inputs;
    // By default one, with a name of its own.
    Names outputs;
    // Of the outputs. By default, that of the first input.
    std::vector<DataType> types;
    std::vector<int64_t> integers;
    std::vector<double> floats;
    std::vector<uint8_t> bools;
    Names strings;
    std::vector<int32_t> axes;
    std::optional<NDArray> scalar;
    std::map<std::string, std::vector<double>> properties;
    std::string java_name;  // By default `op`.
    int64_t hash = 0;
  };

  // Each of these returns the name of the variable, or of the first output.
  std::string Placeholder(const std::string& name, std::optional<Shape> shape,
                          DataType dtype = DataType::kFloat64);
  std::string Weight(const std::string& name, const NDArray& array);
  std::string Constant(const NDArray& array, const std::string& name = "");
  std::string Add(Node node);

  // The false side and the true side.
  Names Switch(const std::string& data, const std::string& predicate);
  // Brings a value into a loop.
  std::string Enter(const std::string& value, int64_t frame);
  // The nodes that `whileLoop` makes. Returns the results.
  Names While(int64_t frame, const Names& initial,
              const std::function<std::string(const Names&)>& condition,
              const std::function<Names(const Names&)>& body);

  Variable& Find(std::string_view name);

  std::string Bytes() const;
  Graph Load() const;

  std::vector<Variable> variables;
  std::vector<Node> nodes;
  Names losses;
  std::string training_config;
  std::map<std::string, std::map<std::string, NDArray>> updater_state;
  bool big_endian = true;
};

// A graph of one node, whose fields are those of 2018.
std::string GraphOf2018();

}  // namespace cotangent::samediff

#endif  // COTANGENT_TESTS_SAMEDIFF_GRAPH_FILE_H_
