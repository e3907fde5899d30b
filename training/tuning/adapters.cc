// The names here are part of the file format.

#include "cotangent/training/tuning/adapters.h"

#include <map>
#include <optional>
#include <ranges>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

constexpr const char* kWeight = "lora/weight";
constexpr const char* kA = "lora/a";
constexpr const char* kB = "lora/b";
constexpr const char* kScale = "lora/scale";
constexpr const char* kInputsFirst = "lora/inputs_first";

bool IsWhole(const Adapter& adapter) {
  for (const SDVariable& x : {adapter.weight, adapter.a, adapter.b}) {
    if (!x.valid() || x.kind() == VariableKind::kPlaceholder) return false;
    // Packed codes are a vector.
    if (x.rank() < 2 && (IsFloat(x.dtype()) || !x.Is(adapter.weight))) return false;
  }
  return adapter.a.dim(0) == adapter.b.dim(1);
}

}  // namespace

void Record(const Adapter& adapter, int64_t number) {
  Ir& ir = adapter.weight.ir();
  ir.annotations(adapter.weight.id())[kWeight] = number;
  ir.annotations(adapter.a.id())[kA] = number;
  Attributes& of_b = ir.annotations(adapter.b.id());
  of_b[kB] = number;
  of_b[kScale] = adapter.scale;
  of_b[kInputsFirst] = adapter.inputs_first;
}

std::vector<Adapter> RecordedAdapters(const Ir& ir) {
  std::map<int64_t, Adapter> found;
  for (const ValueId id : ir.sources()) {
    const Value& source = ir.value(id);
    if (const auto number = source.Annotation<int64_t>(kWeight))
      found[*number].weight = ir.Handle(id);
    if (const auto number = source.Annotation<int64_t>(kA)) found[*number].a = ir.Handle(id);
    if (const auto number = source.Annotation<int64_t>(kB)) {
      Adapter& adapter = found[*number];
      adapter.b = ir.Handle(id);
      adapter.scale = source.Annotation<double>(kScale).value_or(1);
      adapter.inputs_first = source.Annotation<bool>(kInputsFirst).value_or(false);
    }
  }
  std::vector<Adapter> adapters;
  for (const Adapter& adapter : std::views::values(found)) {
    // Surgery may have removed the layer of a weight that another part of the graph keeps.
    if (!adapter.a.valid() && !adapter.b.valid()) continue;
    if (!IsWhole(adapter)) Fail(ErrorCode::kCorruptData, "the graph has a damaged LoRA adapter.");
    adapters.push_back(adapter);
  }
  return adapters;
}

void Forget(const SDVariable& weight) { weight.ir().annotations(weight.id()).erase(kWeight); }

}  // namespace cotangent
