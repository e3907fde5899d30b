// Files that hold only what has changed since a base model, and take their other arrays from that.
// Internal.
//
// Such a file knows each of those arrays by its type and its checksum. So the base may be in any
// format, and may be converted or have its arrays renamed, but cannot change unnoticed.

#ifndef COTANGENT_SERIALIZATION_CTG_BASE_MODEL_H_
#define COTANGENT_SERIALIZATION_CTG_BASE_MODEL_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <tuple>
#include <vector>

#include "cotangent/graph/graph.h"

namespace cotangent::ctg {

struct Contents;

// Which arrays a model file holds. It does not keep the arrays themselves.
class BaseModel {
 public:
  // Loads the file, which must be whole.
  explicit BaseModel(const std::filesystem::path& file);

  // Whether the file seems to be as it was then.
  bool IsUnchanged() const;

  // Writes the graph without the arrays that the base holds, other than small and trainable ones.
  void SaveChanges(const Graph& graph, const std::filesystem::path& path) const;

  using Key = std::tuple<DataType, Shape, uint64_t>;

 private:
  using Stamp = std::tuple<std::uintmax_t, std::filesystem::file_time_type>;
  Stamp CurrentStamp() const;

  std::filesystem::path file_;
  Stamp stamp_;
  std::set<Key> arrays_;
};

// Fills in the arrays that `contents`, which was read from `file`, leaves to its base. `given` is
// tried before the places that the file names, unless it is empty. Returns the base that was used.
std::filesystem::path TakeFromBase(Contents& contents, const std::filesystem::path& file,
                                   const std::filesystem::path& given);

// The places in which a .ctg file looks for its base; none if the file is whole.
std::vector<std::filesystem::path> PlacesOfBase(const std::filesystem::path& file);

// The absolute path through no link but, perhaps, the file's own name. A model in Hugging Face's
// cache finds its external data only by that link.
std::filesystem::path Anchored(const std::filesystem::path& file);

}  // namespace cotangent::ctg

#endif  // COTANGENT_SERIALIZATION_CTG_BASE_MODEL_H_
