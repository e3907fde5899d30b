// The parts of a C file, each of which is written once however often it is used. Internal.

#ifndef COTANGENT_CODEGEN_PRINTING_SOURCE_FILE_H_
#define COTANGENT_CODEGEN_PRINTING_SOURCE_FILE_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "cotangent/core/ndarray.h"

namespace cotangent::codegen {

// A function that generated code calls, written once for any type. In its text, $N stands for its
// name, $T for the value type, $U for an unsigned type in which that wraps, $B for its number of
// bits, $F for the suffix of libm's functions, and $P for the prefix of the file's names.
struct Helper {
  std::string_view name;
  std::string_view text;
  const Helper* uses = nullptr;  // $H stands for its name.
  const Helper* also_uses = nullptr;
};

// Every name that it declares starts with that of the exported function, so files can be joined.
class SourceFile {
 public:
  explicit SourceFile(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  // Each of these gives the name of what it has added or found.
  std::string Use(const Helper& helper, DataType dtype = DataType::kFloat64);
  // `label` is the name of a weight, or empty.
  std::string Table(const NDArray& array, std::string_view label = "");
  // `text` is a definition in which $N stands for the name.
  std::string Function(std::string_view stem, const std::string& text);

  // The status that a function returns for this error.
  int Failure(const std::string& message);
  const std::vector<std::string>& failures() const { return failures_; }

  int64_t code_length() const { return std::ssize(helpers_) + std::ssize(functions_); }
  int64_t table_bytes() const { return table_bytes_; }
  // The helpers, the tables and the functions, in an order in which each follows what it uses.
  std::string Definitions() &&;

 private:
  std::string name_;
  std::string helpers_;
  std::string tables_;
  std::string functions_;
  absl::flat_hash_set<std::string> helper_names_;
  // By a hash of the elements.
  std::multimap<size_t, std::pair<NDArray, std::string>> table_names_;
  absl::flat_hash_map<std::string, std::string> function_names_;  // By the text.
  std::vector<std::string> failures_;
  absl::flat_hash_map<std::string, int> statuses_;
  int64_t table_bytes_ = 0;
};

}  // namespace cotangent::codegen

#endif  // COTANGENT_CODEGEN_PRINTING_SOURCE_FILE_H_
