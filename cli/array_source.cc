#include "cotangent/cli/array_source.h"

#include <filesystem>

#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/serialization/file_format.h"

namespace cotangent::cli {

ArraySource::ArraySource(const std::string& argument) : path_(argument) {
  std::error_code ignored;
  if (std::filesystem::exists(argument, ignored)) return;
  for (size_t end = argument.find(':'); end != argument.npos; end = argument.find(':', end + 1)) {
    if (!std::filesystem::is_regular_file(argument.substr(0, end), ignored)) continue;
    path_ = argument.substr(0, end);
    key_ = argument.substr(end + 1);
  }
}

std::optional<std::string> ArraySource::ColumnList(const csv::Table& table) const {
  const bool is_stem = key_ == std::filesystem::path(path_).stem().string();
  return is_stem && !table.Find(*key_) ? std::nullopt : key_;
}

bool ArraySource::IsTable() const { return FormatOf(path_) == FileFormat::kText; }

csv::Table ArraySource::ReadTable(std::optional<bool> header) const {
  return ReadFile(path_, [&](FileSource& file) { return csv::Table(file, header); });
}

NamedArrays ArraySource::ReadAll() const {
  if (!key_) return LoadArrays(path_);
  std::vector<std::string> names;
  NamedArrays arrays = LoadArrays(
      path_, {.select = [&](std::string_view name) { return names.emplace_back(name) == *key_; }});
  if (arrays.empty()) {
    Fail(ErrorCode::kNotFound, path_, ": it has no array named ", Quoted(*key_), ". It has ",
         ListNames(names), ".");
  }
  return arrays;
}

NDArray ArraySource::ReadOne(DataType dtype) const {
  // Text goes straight into the type, since no other holds both all integers and all floats.
  if (!key_ && !HoldsNamedArrays(FormatOf(path_))) return LoadArray(path_, dtype);
  const NamedArrays arrays = ReadAll();
  if (arrays.size() == 1) return CheckedCast(arrays.begin()->second, dtype);
  std::vector<std::string> names;
  for (const auto& [name, array] : arrays) names.push_back(name);
  Fail(ErrorCode::kInvalidArgument, path_, ": one array is needed here, and it has ",
       ListNames(names), ". Choose one with ", path_, ":KEY.");
}

std::string ListNames(std::vector<std::string> names) {
  constexpr size_t kMostListed = 20;
  for (std::string& name : names) name = Quoted(name);
  if (names.size() > kMostListed) {
    names.resize(kMostListed);
    names.emplace_back("...");
  }
  return Bracketed(names);
}

}  // namespace cotangent::cli
