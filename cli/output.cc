#include "cotangent/cli/output.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "cotangent/core/message.h"
#include "cotangent/serialization/array_file.h"
#include "cotangent/serialization/atomic_file.h"
#include "cotangent/serialization/file_format.h"

namespace cotangent::cli {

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

void WriteResults(const NamedArrays& results, const std::string& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".ctg" || extension == ".onnx" || extension == ".fb" ||
      IsExtensionForOneArray(extension)) {
    Fail(ErrorCode::kInvalidArgument,
         "the results are an .npz archive, so they will not be written to ", Quoted(path),
         ". Give --out a name that ends in .npz.");
  }
  extension == ".safetensors" ? SaveArrays(results, path) : SaveNpz(results, path);
  ListArrays(results);
  std::cout << "wrote " << path << '\n';
}

void WriteText(const std::string& text, const std::string& path) {
  if (!path.empty()) WriteAtomically(path, [&](ByteSink sink) { sink(text); });
}

}  // namespace cotangent::cli
