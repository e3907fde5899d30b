// SameDiff lets a placeholder have any rank, where Cotangent needs one. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_PLACEHOLDER_SHAPES_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_PLACEHOLDER_SHAPES_H_

#include <optional>

#include "cotangent/serialization/samediff/file_graph.h"

namespace cotangent::samediff {

// The shape that the file gives a placeholder, or that of the array saved with it, or else one of
// the rank that an op demands of it. Each size that is not declared is -1.
class PlaceholderShapes {
 public:
  explicit PlaceholderShapes(const FileGraph& file);

  std::optional<Dims> Find(int placeholder) const;

  // For when that finds nothing: a shape that suits `user`, the first node to use the placeholder,
  // given the greatest rank among its other inputs.
  Dims Beside(int placeholder, const FileNode& user, int other_rank) const;

 private:
  const FileGraph& file_;
  std::vector<int> demanded_ranks_;  // By the variable.
};

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_PLACEHOLDER_SHAPES_H_
