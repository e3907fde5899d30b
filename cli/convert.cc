#include <iostream>

#include "cotangent/cli/array_source.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/array_file.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/serialization/onnx_file.h"
#include "cotangent/serialization/weights.h"

namespace cotangent::cli {
namespace {

bool IsModel(FileFormat format) {
  return format == FileFormat::kCtg || format == FileFormat::kOnnx ||
         format == FileFormat::kFlatBuffers || format == FileFormat::kSameDiffContainer;
}

void ConvertModel(const Arguments& arguments) {
  if (arguments.dtype) Fail(ErrorCode::kInvalidArgument, "--dtype is for an array, not a model.");
  const std::string extension = ExtensionOf(arguments.out);
  const bool weights_alone = extension == ".npz" || extension == ".safetensors";
  if (!weights_alone && extension != ".ctg" && extension != ".onnx") {
    Fail(ErrorCode::kInvalidArgument, arguments.out, ": a model is written as .ctg or .onnx, and ",
         "its weights as .safetensors or .npz.");
  }
  Graph graph = LoadModel(arguments);
  if (!arguments.outputs.empty()) graph.SetOutputs(FindAll(graph, arguments.outputs));
  if (weights_alone) {
    const NamedArrays weights = GetWeights(graph);
    if (weights.empty()) Fail(ErrorCode::kNotFound, arguments.model, ": it has no weights.");
    SaveArrays(weights, arguments.out);
    ListArrays(weights);
  } else if (extension == ".ctg") {
    Save(graph, arguments.out);
  } else {
    SaveOnnx(graph, arguments.out);
  }
}

void ConvertArrays(const ArraySource& source, const Arguments& arguments) {
  if (arguments.weights || !arguments.freezings.empty() || !arguments.outputs.empty()) {
    Fail(ErrorCode::kInvalidArgument,
         "-o, --weights, --freeze and --unfreeze are for a model, and ", source.path(),
         " is not one.");
  }
  const ScopedDefaultFloatType for_text(DataType::kFloat64);
  NamedArrays arrays = source.ReadAll();
  if (arguments.dtype) {
    const NDArray converted = source.ReadOne(*arguments.dtype);
    arrays.begin()->second = converted;
  }
  SaveArrays(arrays, arguments.out);
  ListArrays(arrays);
}

}  // namespace

ExitStatus Convert(const Arguments& arguments) {
  const ArraySource source(arguments.model);
  const std::string extension = ExtensionOf(arguments.out);
  if (extension == ".ctg" || extension == ".onnx" || IsModel(FormatOf(source.path()))) {
    ConvertModel(arguments);
  } else {
    ConvertArrays(source, arguments);
  }
  std::cout << "wrote " << arguments.out << '\n';
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
