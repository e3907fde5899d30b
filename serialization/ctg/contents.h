// What a .ctg file holds, between the graph and the bytes. Internal, and slow to compile.

#ifndef COTANGENT_SERIALIZATION_CTG_CONTENTS_H_
#define COTANGENT_SERIALIZATION_CTG_CONTENTS_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/graph/graph.h"
#include "cotangent/serialization/ctg/graph.pb.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/serialization/files/byte_source.h"

namespace cotangent::ctg {

namespace proto = ::cotangent_ctg;

struct Contents {
  proto::Graph message;
  std::vector<NDArray> arrays;  // One for each of the message's, and empty if a base has it.
};

// The arrays are the graph's own, so hold its weights' lock for as long as they are in use.
Contents Encode(const Ir& ir);
// Builds the graph again node by node, so that everything is checked as it was the first time.
Graph Decode(Contents contents);

void WriteContents(const Contents& contents, ByteSink sink);
// Verifies every checksum.
Contents ReadContents(ByteSource& source);
// The same, but it stops before the arrays.
proto::Graph ReadMessage(ByteSource& source);

// In the order of `DimFunction`.
inline constexpr std::array<std::string_view, 5> kFunctionNames = {"symbol", "floordiv", "max",
                                                                   "is_zero", "broadcast"};

// The limits below bound the recursion and the work that a small file can ask for. The writer
// keeps to them too, so that whatever is saved can be loaded.

inline constexpr int kMostRegionDepth = 100;

inline void CheckRegionDepth(int depth) {
  if (depth > kMostRegionDepth) {
    Fail(ErrorCode::kLimitExceeded, "loops and branches are nested more than ", kMostRegionDepth,
         " deep.");
  }
}

// Measures `Dim`s as the trees that they would be if they shared no atoms.
class DimLimits {
 public:
  // Call for each atom in order. Both throw for an atom that has not been added.
  void Add(const proto::Atom& atom);
  void Check(const proto::Dim& dim) const;

 private:
  struct Extent {
    int64_t depth = 0;
    int64_t atoms = 0;
  };
  void Include(const proto::Dim& dim, Extent& extent) const;

  std::vector<Extent> extents_;
};

}  // namespace cotangent::ctg

#endif  // COTANGENT_SERIALIZATION_CTG_CONTENTS_H_
