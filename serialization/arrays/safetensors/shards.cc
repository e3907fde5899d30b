#include "cotangent/serialization/arrays/safetensors/shards.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/safetensors/safetensors.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/companion_file.h"

namespace cotangent::safetensors {

std::filesystem::path FileAt(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (std::filesystem::exists(path / name, ignored)) return path / name;
  }
  Fail(ErrorCode::kNotFound, path.string(),
       ": it is a folder without model.safetensors or model.safetensors.index.json.");
}

Shards ReadIndex(ByteSource& index, const std::filesystem::path& path) {
  const auto document = nlohmann::json::parse(index.ReadString(index.remaining(), "the index"),
                                              nullptr, /*allow_exceptions=*/false);
  const auto weight_map = document.find("weight_map");
  if (weight_map == document.end() || !weight_map->is_object()) {
    Fail(ErrorCode::kCorruptData, "it is not valid JSON, or has no \"weight_map\".");
  }
  std::map<std::string, std::set<std::string, std::less<>>> by_location;
  for (const auto& [name, location] : weight_map->items()) {
    if (!location.is_string()) {
      Fail(ErrorCode::kCorruptData, "it names no file for ", Quoted(name), ".");
    }
    by_location[location.get<std::string>()].insert(name);
  }
  Shards shards;
  for (auto& [location, names] : by_location) shards[CompanionFile(path, location)].merge(names);
  return shards;
}

NamedArrays ReadShards(const Shards& shards, const LoadArraysOptions& options) {
  NamedArrays arrays;
  for (const auto& [path, listed] : shards) {
    auto wanted = listed;
    std::erase_if(wanted,
                  [&](const auto& name) { return options.select && !options.select(name); });
    if (wanted.empty()) continue;
    arrays.merge(ReadFile(path, [&](FileSource& file) {
      RequireFormat(file.head(), FileFormat::kSafetensors);
      NamedArrays read =
          Read(file, {.select = [&](std::string_view name) { return wanted.contains(name); }});
      for (const std::string& name : wanted) {
        if (!read.contains(name))
          Fail(ErrorCode::kNotFound, "it lacks ", Quoted(name), ", which the index lists for it.");
      }
      return read;
    }));
  }
  return arrays;
}

}  // namespace cotangent::safetensors
