// Nodes run in the order of their creation. So the backward pass is built again, and each bucket is
// sent right after its last gradient; the first copy is left unused.

#include "cotangent/training/parallel/averaging.h"

#include <algorithm>
#include <numeric>

#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arithmetic.h"
#include "cotangent/ops/logic.h"
#include "cotangent/ops/reshaping.h"
#include "cotangent/ops/rules/internal_ops.h"
#include "cotangent/ops/slicing.h"
#include "cotangent/ops/unary.h"

namespace cotangent {
namespace {

// Values that travel together. Each is replaced with its mean in the end.
struct Bucket {
  DataType dtype;
  std::vector<SDVariable*> members;
  int64_t size = 0;

  void Add(SDVariable& x) {
    members.push_back(&x);
    size += ElementCount(ToShape(x.shape()));
  }
  TensorType type() const { return {dtype, {size}}; }

  SDVariable Packed() const {
    Variables parts;
    for (const SDVariable* x : members)
      parts.push_back(Reshape(Cast(*x, dtype), {ElementCount(ToShape(x->shape()))}));
    return Concat(parts, 0);
  }

  void Unpack(const SDVariable& sums, const SDVariable& total_weight) const {
    const SDVariable divisor = Cast(total_weight, dtype);
    int64_t start = 0;
    for (SDVariable* x : members) {
      const int64_t stop = start + ElementCount(ToShape(x->shape()));
      *x = Reshape(Slice(sums, 0, {start, stop}), x->shape()) / divisor;
      start = stop;
    }
  }
};

NodeId ProducerOf(const SDVariable& x) { return x.ir().value(x.id()).producer; }

// In the order in which the gradients are ready.
std::vector<Bucket> BucketsOf(Variables& gradients, int64_t bytes) {
  std::vector<size_t> order(gradients.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return ProducerOf(gradients[i]); });
  std::vector<Bucket> buckets;
  for (const size_t i : order) {
    const DataType dtype = std::max(gradients[i].dtype(), DataType::kFloat32);
    const int64_t size = ElementCount(ToShape(gradients[i].shape()));
    if (buckets.empty() || buckets.back().dtype != dtype ||
        (buckets.back().size + size) * SizeOf(dtype) > bytes) {
      buckets.push_back({dtype});
    }
    buckets.back().Add(gradients[i]);
  }
  return buckets;
}

}  // namespace

BatchResult AverageOverRanks(BatchResult batch, NodeId backward, const SDVariable& first_token,
                             const Exchange& exchange) {
  Ir& ir = batch.loss.ir();
  std::vector<NodeId> nodes = ir.region(kRootRegion).nodes;
  std::erase_if(nodes, [&](NodeId id) { return id < backward; });
  std::vector<Bucket> buckets = BucketsOf(batch.gradients, exchange.bucket_bytes());

  Cloner cloner(ir, ir);
  SDVariable token = first_token;
  auto next = nodes.begin();
  for (int64_t i = 0; i < std::ssize(buckets); ++i) {
    const auto end = std::upper_bound(next, nodes.end(), ProducerOf(*buckets[i].members.back()));
    cloner.CloneNodes({std::exchange(next, end), end});
    for (SDVariable* g : buckets[i].members) *g = ir.Handle(cloner.Lookup(g->id()));
    token = exchange.Send(i, buckets[i].Packed(), token);
  }

  // The last bucket holds the count of failed ranks, the weight, the loss and the statistics.
  const TensorType scalar = {DataType::kFloat64, {}};
  SDVariable failed = Full(ir, scalar, 0);
  SDVariable one = Full(ir, scalar, 1);
  Bucket& tally = buckets.emplace_back(scalar.dtype);
  for (SDVariable* x : {&failed, &one, &batch.loss}) tally.Add(*x);
  Variables states;
  states.reserve(batch.updates.size());
  for (const auto& [variable, value] : batch.updates) {
    const TensorType& type = ir.value(variable).type;
    SDVariable& state = states.emplace_back(EnsureShape(ir.Handle(value), type.shape));
    if (IsFloat(type.dtype)) tally.Add(state);
  }
  const int64_t last = std::ssize(buckets) - 1;
  token = exchange.Send(last, tally.Packed(), token);

  std::vector<TensorType> types(buckets.size());
  std::ranges::transform(buckets, types.begin(), &Bucket::type);
  const SDVariable total = At(exchange.Receive(last, types.back(), token), 1);
  batch.weight = Check(total, total > 0, "every rank gave this step a weight of 0.");
  for (int64_t i = 0; i <= last; ++i)
    buckets[i].Unpack(exchange.Receive(i, types[i], token), batch.weight);
  for (size_t i = 0; i < states.size(); ++i) {
    batch.updates[i].value = Cast(states[i], ir.value(batch.updates[i].variable).type.dtype).id();
  }
  batch.buckets = types;
  return batch;
}

}  // namespace cotangent
