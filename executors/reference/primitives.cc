#include "cotangent/executors/reference/primitives.h"

#include <map>
#include <new>
#include <optional>
#include <string>

#include "cotangent/core/integer_overflow.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/failure.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent {
namespace {

auto& Kernels() {
  static auto* const kernels = new std::map<std::string, HostKernel, std::less<>>;
  return *kernels;
}

const HostKernel& KernelOf(const OpDescriptor& op) {
  if (op.kernel) return op.kernel;
  const auto entry = Kernels().find(op.name);
  if (entry == Kernels().end()) Fail(ErrorCode::kUnsupported, "the op has no kernel.");
  return entry->second;
}

}  // namespace

KernelFamily::KernelFamily(std::initializer_list<std::pair<const char*, ReferenceKernel>> kernels) {
  for (const auto& [name, kernel] : kernels) Kernels().emplace(name, kernel.function());
}

std::vector<NDArray> EvaluatePrimitive(const NodeView& op, Arrays inputs) {
  if (op.Is(ops::kFail)) throw FailureOf(op);  // Its message has the label of the node at fault.
  std::optional<ScopedIntegerWrapping> as_saved;
  if (!op.descriptor().kernel) as_saved.emplace();
  try {
    return KernelOf(op.descriptor())(op, inputs);
  } catch (const Error& error) {
    throw error.In(op.ir().Label(op.node()));
  } catch (const std::bad_alloc&) {
    Fail(ErrorCode::kOutOfMemory, op.ir().Label(op.node()), ": there is not enough memory.");
  }
}

}  // namespace cotangent
