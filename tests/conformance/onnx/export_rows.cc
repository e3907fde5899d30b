// usage: export_rows FOLDER
//
// Exports each row of the op case table that ONNX can express, with its gradients, as a case in the
// layout of ONNX's backend tests. A row that draws random numbers gets an empty file named "draws".

#include <filesystem>
#include <fstream>

#include "cotangent/core/message.h"
#include "cotangent/cotangent.h"
#include "cotangent/serialization/onnx/tensor.h"
#include "cotangent/tests/onnx/row_model.h"

namespace cotangent {
namespace {

void WriteCase(const RowModel& model, const std::filesystem::path& folder) {
  const std::filesystem::path data = folder / "test_data_set_0";
  create_directories(data);
  try {
    SaveOnnx(model.graph, folder / "model.onnx");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    remove_all(folder);
    return;
  }
  // `SaveArray` would sync each of these many thousand files.
  const auto write = [&](std::string_view kind, size_t i, const NDArray& array) {
    std::ofstream file(data / Text(kind, '_', i, ".pb"), std::ios::binary);
    onnx::WriteTensor(array, "", [&](std::string_view bytes) { file << bytes; });
  };
  for (size_t i = 0; i < model.feeds.size(); ++i) write("input", i, model.feeds.at(Text('x', i)));
  for (size_t i = 0; i < model.expected.size(); ++i) write("output", i, model.expected[i]);
  if (model.draws) std::ofstream(folder / "draws") << "";
}

}  // namespace
}  // namespace cotangent

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const cotangent::OpCase& row : cotangent::AllOpCases()) {
    for (const cotangent::RowModel& model : cotangent::ModelsOf(row)) {
      cotangent::WriteCase(model, std::filesystem::path(argv[1]) / model.name);
    }
  }
}
