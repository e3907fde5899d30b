// The two random primitives. A key is uint64[2], and both are pure functions of one. Internal.

#ifndef COTANGENT_OPS_RANDOM_KEYS_H_
#define COTANGENT_OPS_RANDOM_KEYS_H_

#include "cotangent/graph/op_descriptor.h"

namespace cotangent {

// The graph's `kRandomState`, which is made if need be.
SDVariable RandomState(Ir& ir);

// A key that is independent of `key`, and of every other that this graph derives from it.
SDVariable DerivedKey(const SDVariable& key);
SDVariable NewRandomKey(Ir& ir);

// For a decomposition, which has a graph to itself and numbers its own streams.
SDVariable DerivedKey(const SDVariable& key, int64_t stream);

// Independent uint32 words.
SDVariable RandomBits(const SDVariable& key, const Dims& shape);

void RequireKey(const SDVariable& key);

}  // namespace cotangent

#endif  // COTANGENT_OPS_RANDOM_KEYS_H_
