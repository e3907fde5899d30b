#include <filesystem>
#include <iostream>

#include "cotangent/cli/array_source.h"
#include "cotangent/cli/commands.h"
#include "cotangent/cli/feeds.h"
#include "cotangent/cli/model.h"
#include "cotangent/cli/output.h"
#include "cotangent/cli/selection.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/ir.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/serialization/onnx_file.h"
#include "cotangent/serialization/weights.h"
#include "cotangent/training/tuning/lora.h"

namespace cotangent::cli {
namespace {

bool WantsGradients(const Arguments& arguments) { return arguments.loss || !arguments.wrt.empty(); }

// Those of -o, and then the gradients. There are none if the model is to keep its own.
std::vector<SDVariable> NewOutputs(const Graph& graph, const Arguments& arguments) {
  std::vector<SDVariable> outputs = Lookup(graph, arguments.outputs);
  if (!WantsGradients(arguments)) return outputs;
  return Joined(outputs, NamedGradients(graph, arguments.loss, ChooseWrt(graph, arguments.wrt),
                                        arguments.wrt));
}

void RefuseNarrowingFlags(const Arguments& arguments) {
  const NarrowOptions& options = arguments.narrowing;
  if (!arguments.inputs.empty() || options.block_size || options.weights_only ||
      options.trainable || !options.except.empty() ||
      options.batch_size != NarrowOptions().batch_size) {
    Fail(ErrorCode::kInvalidArgument, "-i, --block-size, --batch, --weights-only, --trainable and ",
         "--except are for narrowing a model with --dtype.");
  }
}

// It keeps the outputs of -o, so that those are the ones that are compared.
Narrowed NarrowModel(Graph graph, NarrowType type, const Arguments& arguments) {
  if (!arguments.outputs.empty()) graph.SetOutputs(Lookup(graph, arguments.outputs));
  NarrowOptions options = arguments.narrowing;
  options.type = type;
  options.session = arguments.session;
  options.feeds = ReadFeeds(graph, arguments.inputs,
                            {.map_large_files = true,
                             .header = arguments.header,
                             .needed = InputsBehind(graph.Outputs())});
  return Narrow(graph, options);
}

void ConvertModel(const Arguments& arguments) {
  std::optional<NarrowType> narrow_type;
  if (arguments.dtype) narrow_type = ParseNarrowType(*arguments.dtype);
  if (!narrow_type) RefuseNarrowingFlags(arguments);
  const std::string extension = ExtensionOf(arguments.out);
  const bool weights_alone = extension == ".npz" || extension == ".safetensors";
  if (!weights_alone && extension != ".ctg" && extension != ".onnx" && extension != ".c") {
    Fail(ErrorCode::kInvalidArgument, arguments.out,
         ": a model is written as .ctg, .onnx or .c, and ", "its weights as .safetensors or .npz.");
  }
  if (weights_alone && narrow_type) {
    Fail(ErrorCode::kInvalidArgument, arguments.out, ": a narrowed model is written as .ctg or ",
         ".onnx, which also say how its weights are widened.");
  }
  Graph graph = LoadModel(arguments);
  const bool deploys = (extension == ".onnx" || extension == ".c") && !WantsGradients(arguments) &&
                       !arguments.c.training_step && LoraRank(graph);
  if (arguments.merge_lora || deploys) graph = MergeLora(graph);
  std::optional<NarrowReport> report;
  if (narrow_type) {
    Narrowed narrowed = NarrowModel(std::move(graph), *narrow_type, arguments);
    graph = std::move(narrowed.graph);
    report = std::move(narrowed.report);
  }
  const std::vector<SDVariable> outputs = NewOutputs(graph, arguments);
  if (!outputs.empty()) graph.SetOutputs(outputs);
  if (weights_alone) {
    const NamedArrays weights = GetWeights(graph);
    if (weights.empty()) Fail(ErrorCode::kNotFound, arguments.model, ": it has no weights.");
    SaveArrays(weights, arguments.out);
    ListArrays(weights);
  } else if (extension == ".ctg") {
    Save(graph, arguments.out);
  } else if (extension == ".c") {
    WriteC(graph, outputs, arguments);
  } else {
    SaveOnnx(graph, arguments.out, {.outputs = outputs});
  }
  if (report) std::cout << *report << '\n';
}

NamedArrays ReadTable(const ArraySource& source, std::optional<bool> header, DataType dtype) {
  const csv::Table table = source.ReadTable(header);
  try {
    const std::optional<std::string> list = source.ColumnList(table);
    return {{std::filesystem::path(source.path()).stem(),
             table.Read(list ? table.Select(*list) : table.All(), dtype)}};
  } catch (const Error& error) {
    throw error.In(source.path());
  }
}

void ConvertArrays(const ArraySource& source, const Arguments& arguments) {
  if (arguments.weights || !arguments.freezings.empty() || !arguments.outputs.empty() ||
      WantsGradients(arguments) || arguments.merge_lora) {
    Fail(
        ErrorCode::kInvalidArgument,
        "-o, --loss, --wrt, --weights, --freeze, --unfreeze and --merge-lora are for a model, and ",
        source.path(), " is not one.");
  }
  RefuseNarrowingFlags(arguments);
  const DataType dtype = arguments.dtype ? ParseDataType(*arguments.dtype) : DataType::kFloat64;
  const ScopedDefaultFloatType for_text(DataType::kFloat64);
  NamedArrays arrays =
      source.IsTable() ? ReadTable(source, arguments.header, dtype) : source.ReadAll();
  if (arguments.dtype && !source.IsTable()) {
    const NDArray converted = source.ReadOne(dtype);
    arrays.begin()->second = converted;
  }
  SaveArrays(arrays, arguments.out);
  ListArrays(arrays);
}

}  // namespace

ExitStatus Convert(const Arguments& arguments) {
  const ArraySource source(arguments.model);
  const std::string extension = ExtensionOf(arguments.out);
  if (extension != ".c") RefuseFlagsForWritingC(arguments.c);
  if (extension == ".ctg" || extension == ".onnx" || extension == ".c" ||
      IsModelFormat(FormatOf(source.path()))) {
    ConvertModel(arguments);
  } else {
    ConvertArrays(source, arguments);
  }
  std::cout << "wrote " << arguments.out << '\n';
  return ExitStatus::kDone;
}

}  // namespace cotangent::cli
