#include "cotangent/executors/padding_runner.h"

#include <algorithm>

#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"

namespace cotangent {
namespace {

std::vector<size_t> MarkedPositions(const Variables& outputs) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (MarkedRank(outputs[i])) positions.push_back(i);
  }
  return positions;
}

std::vector<ValueId> WithTheirRanks(const Variables& outputs) {
  std::vector<ValueId> ids = IdsOf(outputs);
  for (const size_t i : MarkedPositions(outputs)) ids.push_back(MarkedRank(outputs[i])->id());
  return ids;
}

NDArray Unpadded(const NDArray& padded, int64_t rank) {
  const Shape& shape = padded.shape();
  if (rank < 0 || rank > padded.rank() ||
      !std::all_of(shape.begin(), shape.end() - rank, [](int64_t size) { return size == 1; })) {
    Fail(ErrorCode::kShapeMismatch, "a result of the shape ", Bracketed(shape),
         " cannot have the rank ", rank, ".");
  }
  return padded.Reshape(Shape(shape.end() - rank, shape.end()));
}

}  // namespace

Feeds PadFeeds(const std::vector<UnrankedInput>& inputs, Feeds feeds) {
  for (const UnrankedInput& input : inputs) {
    const auto feed = feeds.find(input.padded.name());
    if (feed == feeds.end() || feeds.contains(input.shape.name())) continue;
    const Shape shape = feed->second.shape();
    if (shape.size() > kMostOpenRank) {
      Fail(ErrorCode::kShapeMismatch, "an input without a stated rank takes up to ", kMostOpenRank,
           " axes, but the feed for ", Quoted(feed->first), " has the shape ", Bracketed(shape),
           ". State the rank in the model.");
    }
    feed->second = feed->second.Reshape(Joined(Shape(kMostOpenRank - shape.size(), 1), shape));
    feeds.emplace(input.shape.name(), NDArray::From({std::ssize(shape)}, shape));
  }
  return feeds;
}

PaddingRunner::PaddingRunner(const Backend& backend, const Ir& ir, const Variables& outputs)
    : outputs_(outputs),
      inputs_(UnrankedInputs(ir)),
      marked_(MarkedPositions(outputs)),
      runner_(backend, ir.shared_from_this(), WithTheirRanks(outputs)) {}

std::vector<NDArray> PaddingRunner::Run(const Feeds& feeds) const {
  if (inputs_.empty() && marked_.empty()) return runner_.Run(feeds);
  std::vector<NDArray> results = runner_.Run(PadFeeds(inputs_, feeds));
  auto next_rank = results.begin() + std::ssize(outputs_);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (std::ranges::binary_search(marked_, i)) {
      results[i] = Unpadded(results[i], (next_rank++)->To(Device::kCpu).Item<int64_t>());
    } else if (const UnrankedInput* input = InputShapedLike(inputs_, outputs_[i])) {
      // A caller who has padded the feed gets a padded result, since that feed has the full rank.
      const auto feed = feeds.find(input->padded.name());
      if (feed != feeds.end()) results[i] = Unpadded(results[i], feed->second.rank());
    }
  }
  results.erase(results.begin() + std::ssize(outputs_), results.end());
  return results;
}

}  // namespace cotangent
