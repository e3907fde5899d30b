// ONNX's own parser and checker, behind an interface that is quick to compile.

#ifndef COTANGENT_TESTS_ONNX_ONNX_TOOLS_H_
#define COTANGENT_TESTS_ONNX_ONNX_TOOLS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace cotangent {

// The bytes of a model, from a graph and any functions in ONNX's text form.
std::string OnnxBytes(const std::string& text, int opset = 20,
                      const std::string& producer = "test");

// What PyTorch's default exporter notes in a model.
struct PyTorchMarks {
  // The kind of each of the module's tensors, such as "PARAMETER" for "fc.weight". As an argument
  // of a call, that one is "%fc_weight".
  std::map<std::string, std::string> kinds;
  // For an initializer, the list of what it was folded from, as Python prints it.
  std::map<std::string, std::string> folded_from;
  // For a node's output, the node's module and the arguments of its FX call.
  std::map<std::string, std::pair<std::string, std::string>> calls;
};

// `OnnxBytes`, with those marks.
std::string MarkedOnnxBytes(const std::string& text, const PyTorchMarks& marks);

// A model whose output "y" is a sparse vector of that size, with a 5 at position 1.
std::string SparseModelBytes(int64_t size);

// What the checker and strict shape inference object to, or "".
std::string OnnxObjection(const std::filesystem::path& model);

// The names of the main graph's inputs, and the types of its nodes.
std::vector<std::string> OnnxInputsOf(const std::filesystem::path& model);
std::vector<std::string> OnnxOpsOf(const std::filesystem::path& model);

}  // namespace cotangent

#endif  // COTANGENT_TESTS_ONNX_ONNX_TOOLS_H_
