// Moving elements between layouts, by width and not by type. Internal.

#ifndef COTANGENT_CORE_STORAGE_STRIDED_COPY_H_
#define COTANGENT_CORE_STORAGE_STRIDED_COPY_H_

#include <cstdint>
#include <vector>

#include "cotangent/core/storage/layout.h"
#include "cotangent/core/storage/loop_nest.h"

namespace cotangent {

// The three innermost loops of a copy. Each has the source's step and then the destination's. The
// destination is most compact along the columns. If the source is not, it is so along the rows.
struct CopyTile {
  int64_t element_size;
  StridedLoop<2> planes;
  StridedLoop<2> rows;
  StridedLoop<2> columns;
};

// Copies a tile with instructions that not every processor has, or declines it by returning false.
using TileCopier = bool (*)(const CopyTile& tile, const void* from, void* to);

// A copy between two layouts of one shape, prepared once and run any number of times without
// allocating. The source may be broadcast; the two sides must not overlap.
class StridedCopy {
 public:
  StridedCopy(const Layout& from, const Layout& to, int64_t element_size,
              TileCopier copier = nullptr);

  // The pointers are those that the layouts' offsets count from.
  void operator()(const void* from, void* to) const;

 private:
  void Copy(const CopyTile& tile, const void* from, int64_t from_offset, void* to,
            int64_t to_offset) const;

  int64_t element_size_;
  int64_t from_offset_;
  int64_t to_offset_;
  TileCopier copier_;
  std::vector<StridedLoop<2>> planes_;
  StridedLoop<2> rows_;
  StridedLoop<2> columns_;
};

}  // namespace cotangent

#endif  // COTANGENT_CORE_STORAGE_STRIDED_COPY_H_
