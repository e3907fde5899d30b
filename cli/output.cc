#include "cotangent/cli/output.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "cotangent/cli/tables/result_table.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"

namespace cotangent::cli {
namespace {

bool IsTableExtension(std::string_view extension) {
  return extension == ".csv" || extension == ".tsv";
}

}  // namespace

std::string ToText(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void PrintJson(const Json& json) { std::cout << ToText(json) << '\n'; }

void ListArrays(const NamedArrays& arrays) {
  for (const auto& [name, array] : arrays) {
    std::cout << name << ": " << array.dtype() << Bracketed(array.shape());
    if (array.rank() == 0) std::cout << " = " << array;
    std::cout << '\n';
  }
}

void CheckResultsPath(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".ctg" || extension == ".onnx" || extension == ".fb" ||
      (IsExtensionForOneArray(extension) && !IsTableExtension(extension))) {
    Fail(ErrorCode::kInvalidArgument, "results cannot be written to ", Quoted(path),
         ". Give --out a name that ends in .npz, .safetensors, .csv or .tsv.");
  }
}

void WriteResults(const std::vector<SDVariable>& variables, const std::vector<std::string>& asked,
                  const std::vector<NDArray>& values, const std::string& path) {
  NamedArrays results;
  for (size_t i = 0; i < variables.size(); ++i)
    results.emplace(asked.empty() ? variables[i].name() : asked[i], values[i]);
  if (IsTableExtension(ExtensionOf(path))) {
    WriteResultTable(variables, values, path);
  } else if (ExtensionOf(path) == ".safetensors") {
    SaveArrays(results, path);
  } else {
    SaveNpz(results, path);
  }
  ListArrays(results);
  std::cout << "wrote " << path << '\n';
}

void WriteText(const std::string& text, const std::string& path) {
  if (!path.empty()) WriteAtomically(path, [&](ByteSink sink) { sink(text); });
}

}  // namespace cotangent::cli
