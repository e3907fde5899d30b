#include "cotangent/serialization/samediff/reader.h"

#include "cotangent/core/message.h"

namespace cotangent::samediff {

Graph Read(ByteSource& /*source*/) {
  Fail(ErrorCode::kUnsupported, "SameDiff graphs and zip archives cannot be loaded as models.");
}

}  // namespace cotangent::samediff
