// Weights in several safetensors files, with an index such as model.safetensors.index.json.
// Internal.

#ifndef COTANGENT_SERIALIZATION_ARRAYS_SAFETENSORS_SHARDS_H_
#define COTANGENT_SERIALIZATION_ARRAYS_SAFETENSORS_SHARDS_H_

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::safetensors {

// `path` itself or, if that is a model's folder as Hugging Face lays one out, its weights or their
// index.
std::filesystem::path FileAt(const std::filesystem::path& path);

// The names of the arrays in each shard. `index` is the open file at `path`.
using Shards = std::map<std::filesystem::path, std::set<std::string, std::less<>>>;
Shards ReadIndex(ByteSource& index, const std::filesystem::path& path);

// A shard that has none of the selected arrays is not opened.
NamedArrays ReadShards(const Shards& shards, const LoadArraysOptions& options);

}  // namespace cotangent::safetensors

#endif  // COTANGENT_SERIALIZATION_ARRAYS_SAFETENSORS_SHARDS_H_
