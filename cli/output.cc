#include "cotangent/cli/output.h"

#include <iostream>
#include <nlohmann/json.hpp>

#include "cotangent/core/message.h"
#include "cotangent/serialization/array_file.h"
#include "cotangent/serialization/atomic_file.h"

namespace cotangent::cli {

void PrintJson(const Json& json) {
  std::cout << json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) << '\n';
}

void WriteResults(const NamedArrays& results, const std::string& path) {
  const std::filesystem::path extension = std::filesystem::path(path).extension();
  if (extension == ".ctg" || extension == ".npy") {
    Fail(ErrorCode::kInvalidArgument,
         "the results are an .npz archive, so they will not be written to ", Quoted(path),
         ". Give --out a name that ends in .npz.");
  }
  SaveNpz(results, path);
  for (const auto& [name, array] : results) {
    std::cout << name << ": " << array.dtype() << Bracketed(array.shape());
    if (array.rank() == 0) std::cout << " = " << array;
    std::cout << '\n';
  }
  std::cout << "wrote " << path << '\n';
}

void WriteText(const std::string& text, const std::string& path) {
  if (!path.empty()) WriteAtomically(path, [&](ByteSink sink) { sink(text); });
}

}  // namespace cotangent::cli
