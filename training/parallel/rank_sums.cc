// Nodes run in the order of their creation. So the backward pass is built again, and each bucket is
// sent right after its last gradient; the first copy is left unused.

#include "cotangent/training/parallel/rank_sums.h"

#include <algorithm>

#include "cotangent/graph/passes/cloner.h"
#include "cotangent/ops/arrays/reshaping.h"
#include "cotangent/ops/elementwise/arithmetic.h"
#include "cotangent/ops/elementwise/logic.h"
#include "cotangent/ops/elementwise/unary.h"
#include "cotangent/ops/indexing/slicing.h"
#include "cotangent/ops/rules/internal_ops.h"

namespace cotangent {
namespace {

// Values that travel together. Each is replaced with its sum in the end.
struct Bucket {
  DataType dtype;
  SDVariable factor;  // Of all members.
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

  void Unpack(const SDVariable& sums) const {
    int64_t start = 0;
    for (SDVariable* x : members) {
      const int64_t stop = start + ElementCount(ToShape(x->shape()));
      *x = Reshape(Slice(sums, 0, {start, stop}), x->shape());
      start = stop;
    }
  }
};

NodeId ProducerIdOf(const SDVariable& x) { return x.ir().value(x.id()).producer; }

// In the order in which the gradients are ready.
std::vector<Bucket> BucketsOf(std::vector<BatchSums::Gradient>& gradients, int64_t bytes) {
  std::ranges::stable_sort(gradients, {}, [](const auto& g) { return ProducerIdOf(g.value); });
  std::vector<Bucket> buckets;
  for (BatchSums::Gradient& g : gradients) {
    const DataType dtype = std::max(g.value.dtype(), DataType::kFloat32);
    const int64_t size = ElementCount(ToShape(g.value.shape()));
    if (buckets.empty() || buckets.back().dtype != dtype || !buckets.back().factor.Is(g.factor) ||
        (buckets.back().size + size) * SizeOf(dtype) > bytes) {
      buckets.push_back({dtype, g.factor});
    }
    buckets.back().Add(g.value);
  }
  return buckets;
}

}  // namespace

std::vector<TensorType> SumOverRanks(BatchSums& sums, Variables& statistics, NodeId backward,
                                     const SDVariable& first_token, const Exchange& exchange) {
  Ir& ir = first_token.ir();
  std::vector<NodeId> nodes = ir.region(kRootRegion).nodes;
  std::erase_if(nodes, [&](NodeId id) { return id < backward; });
  std::vector<Bucket> buckets = BucketsOf(sums.gradients, exchange.bucket_bytes());

  Cloner cloner(ir, ir);
  SDVariable token = first_token;
  auto next = nodes.begin();
  for (int64_t i = 0; i < std::ssize(buckets); ++i) {
    const auto end = std::upper_bound(next, nodes.end(), ProducerIdOf(*buckets[i].members.back()));
    cloner.CloneNodes({std::exchange(next, end), end});
    for (SDVariable* g : buckets[i].members) *g = ir.Handle(cloner.Lookup(g->id()));
    token = exchange.Send(i, buckets[i].Packed(), buckets[i].factor, token);
  }

  // The last bucket holds the count of failed ranks, the amounts and the statistics.
  const TensorType scalar = {DataType::kFloat64, {}};
  const SDVariable one = Full(ir, scalar, 1);
  SDVariable failed = Full(ir, scalar, 0);
  SDVariable& rows = sums.amounts.front();
  Bucket& tally = buckets.emplace_back(scalar.dtype, one);
  tally.Add(failed);
  for (SDVariable& amount : sums.amounts) tally.Add(amount);
  const std::vector<TensorType> statistic_types = TypesOf(statistics);
  for (SDVariable& x : statistics) {
    if (IsFloat(x.dtype())) tally.Add(x = rows * Cast(x, scalar.dtype));
  }
  token = exchange.Send(std::ssize(buckets) - 1, tally.Packed(), one, token);

  std::vector<TensorType> types;
  for (const Bucket& bucket : buckets) {
    const int64_t i = std::ssize(types);
    bucket.Unpack(exchange.Receive(i, types.emplace_back(bucket.type()), token));
  }
  const SDVariable has_rows = rows > 0;
  for (SDVariable& amount : sums.amounts)
    amount = Check(amount, has_rows, "every rank gave this step a weight of 0.");
  for (BatchSums::Gradient& g : sums.gradients) g.factor = one;
  for (size_t i = 0; i < statistics.size(); ++i) {
    if (IsFloat(statistics[i].dtype()))
      statistics[i] = Cast(statistics[i] / rows, statistic_types[i].dtype);
  }
  return types;
}

}  // namespace cotangent
