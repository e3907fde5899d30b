// A record is its length in 8 bytes and then an `Event`, each followed by a masked CRC-32C.

#include "cotangent/serialization/tensorboard/event_file.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <string>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/tensorboard/event.pb.h"
#include "utf8_validity.h"

namespace cotangent {
namespace {

namespace proto = cotangent_tensorboard;

template <std::integral T>
std::string LittleEndian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string WithChecksum(const std::string& bytes) {
  constexpr uint32_t kMask = 0xA282EAD8;
  const auto checksum = static_cast<uint32_t>(absl::ComputeCrc32c(bytes));
  return bytes + LittleEndian(std::rotr(checksum, 15) + kMask);
}

// A tag has to be UTF-8, which a variable's name need not be.
proto::Summary::Value& AddValue(proto::Event& event, std::string_view name) {
  std::string tag(name);
  while (!utf8_range::IsStructurallyValid(tag)) tag[utf8_range::SpanStructurallyValid(tag)] = '?';
  proto::Summary::Value& value = *event.mutable_summary()->add_values();
  value.set_tag(tag);
  return value;
}

}  // namespace

EventFile::EventFile(const std::filesystem::path& folder, int64_t first_step) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) Fail(ErrorCode::kIo, folder.string(), ": cannot make it: ", error.message(), ".");
  // TensorBoard reads the files whose names hold "tfevents", in the order of their names.
  while (!file_) {
    const int64_t now = absl::ToUnixMicros(absl::Now());
    path_ = folder / absl::StrFormat("events.out.tfevents.%010d.%06d.cotangent", now / 1'000'000,
                                     now % 1'000'000);
    file_.reset(std::fopen(path_.c_str(), "wbxe"));
    if (!file_ && errno != EEXIST) FailToWrite();
  }
  proto::Event event;
  event.set_file_version("brain.Event:2");
  Write(event, 0);
  event.mutable_session_log()->set_status(1);
  Write(event, first_step);
  Flush();
}

void EventFile::AddScalar(std::string_view tag, int64_t step, double value) {
  proto::Event event;
  AddValue(event, tag).set_scalar(static_cast<float>(value));
  Write(event, step);
}

void EventFile::AddHistogram(std::string_view tag, int64_t step, const NDArray& values) {
  std::vector<double> elements = values.ToVector<double>();
  std::erase_if(elements, [](double x) { return !std::isfinite(x); });
  if (elements.empty()) return;
  const auto [low, high] = std::ranges::minmax(elements);
  const int bins = low < high ? 30 : 1;

  proto::Event event;
  proto::Histogram& histogram = *AddValue(event, tag).mutable_histogram();
  histogram.set_min(low);
  histogram.set_max(high);
  histogram.set_count(static_cast<double>(elements.size()));
  for (int bin = 1; bin <= bins; ++bin) {
    histogram.add_upper_edges(std::lerp(low, high, static_cast<double>(bin) / bins));
    histogram.add_counts(0);
  }
  const auto& edges = histogram.upper_edges();
  for (const double x : elements) {
    const auto bin = static_cast<int>(std::ranges::lower_bound(edges, x) - edges.begin());
    histogram.set_counts(bin, histogram.counts(bin) + 1);
    histogram.set_sum(histogram.sum() + x);
    histogram.set_sum_of_squares(histogram.sum_of_squares() + x * x);
  }
  Write(event, step);
}

void EventFile::Flush() {
  if (std::fflush(file_.get()) != 0) FailToWrite();
}

void EventFile::Write(proto::Event& event, int64_t step) {
  event.set_wall_time(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  event.set_step(step);
  const std::string message = event.SerializeAsString();
  const std::string record =
      WithChecksum(LittleEndian<uint64_t>(message.size())) + WithChecksum(message);
  if (std::fwrite(record.data(), 1, record.size(), file_.get()) != record.size()) FailToWrite();
}

void EventFile::FailToWrite() const {
  const int number = errno;
  Fail(ErrorCode::kIo, path_.string(),
       ": cannot write it: ", std::generic_category().message(number), ".");
}

}  // namespace cotangent
