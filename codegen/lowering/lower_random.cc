// Random bits, the same as on every device.

#include <utility>

#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/graph/op_handles.h"

namespace cotangent::codegen {
namespace {

constexpr Helper kPhilox = {"philox", R"(
/* Philox4x32-10. The key's second word is the upper half of the counter. */
static void $N(const uint64_t* key, uint64_t position, uint32_t* words) {
  uint32_t low = (uint32_t)key[0], high = (uint32_t)(key[0] >> 32);
  words[0] = (uint32_t)position, words[1] = (uint32_t)(position >> 32);
  words[2] = (uint32_t)key[1], words[3] = (uint32_t)(key[1] >> 32);
  for (int pass = 0; pass < 10; ++pass, low += 0x9E3779B9u, high += 0xBB67AE85u) {
    const uint64_t a = (uint64_t)0xD2511F53u * words[0], b = (uint64_t)0xCD9E8D57u * words[2];
    words[0] = (uint32_t)(b >> 32) ^ words[1] ^ low, words[1] = (uint32_t)b;
    words[2] = (uint32_t)(a >> 32) ^ words[3] ^ high, words[3] = (uint32_t)a;
  }
})"};

void LowerKey(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array key = routine.Read(DenseInput(plan, op, 0));
  const Array y = routine.Output(op);
  routine.Line("uint32_t words[4];");
  routine.Line(routine.file().Use(kPhilox), "(", key.name, ", ",
               ~static_cast<uint64_t>(op.Get<int64_t>("stream")), "u, words);");
  routine.Line(y.name, "[0] = (uint64_t)words[1] << 32 | words[0];");
  routine.Line(y.name, "[1] = (uint64_t)words[3] << 32 | words[2];");
  std::move(routine).Finish();
}

void LowerBits(PlanBuilder& plan, const NodeView& op) {
  Routine routine(plan, op);
  const Array key = routine.Read(DenseInput(plan, op, 0));
  const Array y = routine.Output(op);
  routine.Line("uint32_t words[4] = {0};");
  routine.Open("for (ptrdiff_t i = 0; i < ", y.layout.size(), "; ++i)");
  routine.Line("if (i % 4 == 0) ", routine.file().Use(kPhilox), "(", key.name,
               ", (uint64_t)i / 4, words);");
  routine.Line(y.name, "[i] = words[i % 4];");
  routine.Close();
  std::move(routine).Finish();
}

}  // namespace

KernelRules RandomRules() {
  return {{ops::kRandomKey, Always, LowerKey}, {ops::kRandomBits, Always, LowerBits}};
}

}  // namespace cotangent::codegen
