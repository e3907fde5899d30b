#include "cotangent/codegen/printing/source_file.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/residency.h"

namespace cotangent::codegen {
namespace {

// Their text is three or four times as long, and a C compiler needs many times that in memory.
constexpr int64_t kMostTableBytes = int64_t{1} << 29;

}  // namespace

std::string SourceFile::Use(const Helper& helper, DataType dtype) {
  const bool is_generic = helper.text.find("$T") != std::string_view::npos;
  std::string name = Text(name_, '_', helper.name, is_generic ? Text('_', dtype) : "");
  if (!helper_names_.insert(name).second) return name;
  const std::string used = helper.uses ? Use(*helper.uses, dtype) : "";
  if (helper.also_uses) Use(*helper.also_uses, dtype);
  helpers_ += absl::StrReplaceAll(helper.text.substr(1),
                                  {{"$N", name},
                                   {"$H", used},
                                   {"$P", name_},
                                   {"$T", ValueType(dtype)},
                                   {"$U", SizeOf(dtype) == 8 ? "uint64_t" : "uint32_t"},
                                   {"$B", Text(8 * SizeOf(dtype))},
                                   {"$F", dtype == DataType::kFloat64 ? "" : "f"}});
  helpers_ += "\n\n";
  return name;
}

std::string SourceFile::Table(const NDArray& array, std::string_view label) {
  const NDArray flat = array.Reshape({-1});
  const size_t hash = absl::HashOf(flat.size(), Residency::HeadOf(flat));
  for (auto [entry, end] = table_names_.equal_range(hash); entry != end; ++entry) {
    if (Identical(entry->second.first, flat)) return entry->second.second;
  }
  table_bytes_ += flat.bytes();
  if (table_bytes_ > kMostTableBytes) {
    Fail(ErrorCode::kLimitExceeded, "a C file holds at most ", kMostTableBytes >> 20,
         " MiB of weights. Make them inputs of the function, or narrow them.");
  }
  std::string name = Text(name_, "_table_", table_names_.size());
  table_names_.emplace(hash, std::pair(flat, name));

  if (!label.empty()) absl::StrAppend(&tables_, "/* ", StringLiteral(label), " */\n");
  absl::StrAppend(&tables_, "static const ", StorageType(flat.dtype()), " ", name, "[",
                  std::max<int64_t>(flat.size(), 1), "] = {", flat.size() == 0 ? "0" : "");
  const NDArray borrowed = Residency::Borrowed(flat);
  const auto* const elements = static_cast<const std::byte*>(borrowed.raw_data());
  constexpr int64_t kInLine = 6;
  for (int64_t i = 0; i < flat.size(); ++i) {
    if (i > 0) tables_ += ',';
    tables_ += flat.size() > kInLine && i % kInLine == 0 ? "\n  " : i > 0 ? " " : "";
    AppendElement(tables_, elements + i * SizeOf(flat.dtype()), flat.dtype());
  }
  tables_ += "};\n";
  return name;
}

std::string SourceFile::Function(std::string_view stem, const std::string& text) {
  const auto [entry, is_new] = function_names_.try_emplace(text);
  if (is_new) {
    entry->second = Text(name_, '_', Identifier(stem), '_', function_names_.size());
    const size_t place = text.find("$N");
    absl::StrAppend(&functions_, "\n", text.substr(0, place), entry->second,
                    text.substr(place + 2));
  }
  return entry->second;
}

int SourceFile::Failure(const std::string& message) {
  const auto [entry, is_new] = statuses_.emplace(message, failures_.size() + 1);
  if (is_new) failures_.push_back(message);
  return entry->second;
}

std::string SourceFile::Definitions() && {
  return std::move(tables_.insert(0, helpers_).append(functions_));
}

}  // namespace cotangent::codegen
