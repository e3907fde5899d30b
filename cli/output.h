// What several commands print or write.

#ifndef COTANGENT_CLI_OUTPUT_H_
#define COTANGENT_CLI_OUTPUT_H_

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cotangent/executors/session.h"

namespace cotangent::cli {

using Json = nlohmann::ordered_json;

// On one line. Bytes of a name that are not UTF-8 become U+FFFD.
std::string ToText(const Json& json);
void PrintJson(const Json& json);

// A line for each, with its type and shape.
void ListArrays(const NamedArrays& arrays);

// Throws if the extension is that of a format that cannot hold results.
void CheckResultsPath(const std::string& path);

// Writes each value under the name or the path that its variable was asked for by, and lists them.
// `asked` is empty if none was. The file is an .npz, unless the extension is that of safetensors or
// of a table.
void WriteResults(const std::vector<SDVariable>& variables, const std::vector<std::string>& asked,
                  const std::vector<NDArray>& values, const std::string& path);

// Does nothing if `path` is empty.
void WriteText(const std::string& text, const std::string& path);

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_OUTPUT_H_
