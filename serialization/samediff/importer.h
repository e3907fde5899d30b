// Builds the graph that a SameDiff file describes. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_IMPORTER_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_IMPORTER_H_

#include "cotangent/graph/graph.h"
#include "cotangent/serialization/samediff/file_graph.h"

namespace cotangent::samediff {

// Variables keep their names, kinds and types. Of what a branch or a loop computes, only what its
// results need is built. If there are ops that no converter serves, the error lists them all.
Graph Import(FileGraph file);

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_IMPORTER_H_
