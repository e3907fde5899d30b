// What the public functions of this folder share. Internal.

#ifndef COTANGENT_AUTODIFF_DERIVATION_H_
#define COTANGENT_AUTODIFF_DERIVATION_H_

#include <functional>
#include <string_view>

#include "cotangent/graph/ir.h"

namespace cotangent {

// Throws unless all are floats that can be used here, in the graph `ir`.
void RequireDifferentiable(const Ir& ir, const Variables& variables);

// Runs `build` in a name scope, and leaves only the nodes that its results need; if it throws,
// none. Each result is a node of its own, so that renaming one renames nothing else.
Variables Derive(Ir& ir, std::string_view scope, const std::function<Variables()>& build);

// `derivatives`, with zeros like `primals` in the place of symbolic ones.
Variables OrZeros(Variables derivatives, const Variables& primals);

}  // namespace cotangent

#endif  // COTANGENT_AUTODIFF_DERIVATION_H_
