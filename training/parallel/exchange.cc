#include "cotangent/training/parallel/exchange.h"

#include <algorithm>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/training/parallel/agreement.h"

namespace cotangent {
namespace {

template <typename T>
std::span<T> ElementsOf(const NDArray& dense) {
  return {dense.data<T>(), static_cast<size_t>(dense.size())};
}

// A weight of 0 wins over NaN.
template <typename T>
void CopyWeighted(const NDArray& from, T weight, const NDArray& to) {
  if (weight == 0) return to.Fill(0);
  const NDArray dense = from.Contiguous();
  std::ranges::transform(ElementsOf<T>(dense), to.data<T>(), [=](T x) { return weight * x; });
}

}  // namespace

Exchange::Exchange(std::shared_ptr<Communicator> ranks, int64_t bucket_bytes)
    : ranks_(std::move(ranks)), bucket_bytes_(bucket_bytes) {
  send_ = {
      .name = "send_bucket",
      .operands = {3},
      .attributes = {{"bucket", AttributeType::kInt}},
      .infer = [](const NodeView& op) { return std::vector{op.input(2).type()}; },
      .kernel =
          [this](const NodeView& op, std::span<const NDArray> in) {
            Post(op.Get<int64_t>("bucket"), in[0], counts_ ? in[1].Item() : 0);
            return std::vector{in[2]};
          },
  };
  receive_ = {
      .name = "receive_bucket",
      .attributes = {{"bucket", AttributeType::kInt},
                     {"dtype", AttributeType::kDataType},
                     {"shape", AttributeType::kDims}},
      .infer =
          [](const NodeView& op) {
            return std::vector{TensorType{op.Get<DataType>("dtype"), op.Get<Dims>("shape")}};
          },
      .kernel =
          [this](const NodeView& op, std::span<const NDArray>) {
            AwaitAll();
            if (*buckets_.back().data<double>() > 0) FailWithOtherRank();
            return std::vector{buckets_[op.Get<int64_t>("bucket")]};
          },
  };
  worker_ = std::jthread([this](const std::stop_token& stop) { Work(stop); });
}

SDVariable Exchange::Send(int64_t bucket, const SDVariable& values, const SDVariable& factor,
                          const SDVariable& token) const {
  return Apply(send_, {values, factor, token}, {{"bucket", bucket}});
}

SDVariable Exchange::Receive(int64_t bucket, const TensorType& type,
                             const SDVariable& token) const {
  return Apply(receive_, {token},
               {{"bucket", bucket}, {"dtype", type.dtype}, {"shape", type.shape}});
}

void Exchange::SetBuckets(const std::vector<TensorType>& buckets) {
  const std::scoped_lock lock(mutex_);
  buckets_.clear();
  for (const TensorType& type : buckets)
    buckets_.push_back(NDArray::Zeros(ToShape(type.shape), type.dtype));
  submitted_ = summed_ = 0;
}

std::vector<NDArray> Exchange::Round(bool counts,
                                     const std::function<std::vector<NDArray>()>& step) {
  counts_ = counts;
  {
    const std::scoped_lock lock(mutex_);
    if (network_error_) std::rethrow_exception(network_error_);
    submitted_ = summed_ = 0;
  }
  try {
    return step();
  } catch (...) {
    if (submitted_ < std::ssize(buckets_)) {
      *buckets_.back().data<double>() = 1;
      Submit(std::ssize(buckets_));
    }
    AwaitAll();
    throw;
  }
}

void Exchange::Post(int64_t bucket, const NDArray& values, double factor) {
  // The GPU's executor runs a step again to find a fault.
  if (bucket < submitted_) return;
  values.dtype() == DataType::kFloat32 ? CopyWeighted<float>(values, factor, buckets_[bucket])
                                       : CopyWeighted<double>(values, factor, buckets_[bucket]);
  Submit(bucket + 1);
}

void Exchange::Submit(int64_t count) {
  const std::scoped_lock lock(mutex_);
  submitted_ = count;
  changed_.notify_all();
}

void Exchange::AwaitAll() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return summed_ == submitted_ || network_error_; });
  if (network_error_) std::rethrow_exception(network_error_);
}

void Exchange::Work(const std::stop_token& stop) try {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return summed_ < submitted_; })) {
    const NDArray& bucket = buckets_[summed_];
    lock.unlock();
    bucket.dtype() == DataType::kFloat32 ? ranks_->Sum(ElementsOf<float>(bucket))
                                         : ranks_->Sum(ElementsOf<double>(bucket));
    lock.lock();
    ++summed_;
    changed_.notify_all();
  }
} catch (...) {
  const std::scoped_lock lock(mutex_);
  network_error_ = std::current_exception();
  changed_.notify_all();
}

}  // namespace cotangent
