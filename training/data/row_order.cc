#include "cotangent/training/data/row_order.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "absl/numeric/int128.h"
#include "cotangent/core/message.h"
#include "cotangent/core/philox.h"

namespace cotangent {
namespace {

// Rows are sorted within pools of this many buckets. Larger pools would leave a little less
// padding, but the same rows would meet more often.
constexpr int64_t kBucketsOfPool = 64;

enum Stream : uint32_t { kRows = 1, kBuckets = 2 };

std::vector<int64_t> InOrder(int64_t count) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), int64_t{0});
  return order;
}

// Fisher and Yates on our own generator, since a checkpoint has to find the same order with any
// standard library and in any later release.
std::vector<int64_t> Shuffled(int64_t count, uint64_t seed, uint64_t epoch, Stream stream) {
  std::vector<int64_t> order = InOrder(count);
  for (int64_t i = count - 1; i > 0; --i) {
    const auto words = Philox4x32({LowWord(i), HighWord(i), LowWord(epoch), stream},
                                  {LowWord(seed), HighWord(seed)});
    const uint64_t draw = uint64_t{words[0]} << 32 | words[1];
    std::swap(order[i],
              order[absl::Uint128High64(absl::uint128(draw) * static_cast<uint64_t>(i + 1))]);
  }
  return order;
}

// Stable, so that rows of one key stay shuffled, and so that every library gives the same result.
void SortLongestFirst(std::span<int64_t> rows, std::span<const int64_t> keys) {
  std::ranges::stable_sort(rows, std::greater(), [&](int64_t row) { return keys[row]; });
}

}  // namespace

int64_t RowsOfBucket(const DataSource& data, const Pass& pass) {
  if (data.bucket_keys().empty() || (!pass.seed && !pass.any_order)) return 0;
  return std::min(pass.batch_size, data.size() + 1) * pass.ranks;
}

std::vector<int64_t> RowOrder(const DataSource& data, const Pass& pass) {
  const int64_t rows = data.size();
  const int64_t bucket = RowsOfBucket(data, pass);
  if (!pass.seed && bucket == 0) return {};
  std::vector<int64_t> order =
      pass.seed ? Shuffled(rows, *pass.seed, pass.epoch, kRows) : InOrder(rows);
  if (bucket == 0) return order;
  const std::span<const int64_t> keys = data.bucket_keys();
  if (std::ssize(keys) != rows) {
    Fail(ErrorCode::kShapeMismatch, "the data has ", rows, " rows, but ", keys.size(),
         " bucket keys.");
  }

  // The rows of a short last batch are not sorted with the others, or `drop_last` would always drop
  // the shortest.
  const int64_t buckets = rows / bucket;
  const std::span<int64_t> whole = std::span(order).first(buckets * bucket);
  if (!pass.seed) {
    SortLongestFirst(pass.drop_last ? whole : order, keys);
    return order;
  }
  for (int64_t first = 0; first < buckets; first += kBucketsOfPool) {
    const int64_t count = std::min(kBucketsOfPool, buckets - first);
    SortLongestFirst(whole.subspan(first * bucket, count * bucket), keys);
  }
  const std::vector<int64_t> sorted(whole.begin(), whole.end());
  auto to = whole.begin();
  for (const int64_t from : Shuffled(buckets, *pass.seed, pass.epoch, kBuckets))
    to = std::copy_n(sorted.begin() + from * bucket, bucket, to);
  return order;
}

}  // namespace cotangent
