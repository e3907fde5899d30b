#include "cotangent/graph/weights/device_copies.h"

#include "cotangent/core/storage/residency.h"

namespace cotangent {

void* DeviceCopies::OnDevice(const NDArray& array) {
  const std::scoped_lock lock(mutex_);
  auto entry = pairs_.find(Residency::AddressOf(array));
  if (entry == pairs_.end()) {
    entry = pairs_.emplace(Residency::AddressOf(array), Pair{array, array.To(Device::kCuda)}).first;
    any_ = true;
  }
  Pair& pair = entry->second;
  if (pair.newer == Newer::kHost) {
    pair.device.Assign(pair.host);
    pair.newer = Newer::kNeither;
  }
  return pair.device.raw_data();
}

void DeviceCopies::Fetch(Pair& pair) {
  if (pair.newer != Newer::kDevice) return;
  pair.host.Assign(pair.device);
  pair.newer = Newer::kNeither;
}

void DeviceCopies::BringToHost(const NDArray& array) {
  if (!any_) return;
  const std::scoped_lock lock(mutex_);
  if (const auto entry = pairs_.find(Residency::AddressOf(array)); entry != pairs_.end())
    Fetch(entry->second);
}

void DeviceCopies::BringAllToHost() {
  if (!any_) return;
  const std::scoped_lock lock(mutex_);
  if (all_on_host_) return;
  for (auto& [address, pair] : pairs_) Fetch(pair);
  all_on_host_ = true;
}

void DeviceCopies::WrittenOnDevice(const NDArray& array) {
  const std::scoped_lock lock(mutex_);
  pairs_.at(Residency::AddressOf(array)).newer = Newer::kDevice;
  all_on_host_ = false;
}

void DeviceCopies::WrittenOnHost(const NDArray& array) {
  if (!any_) return;
  const std::scoped_lock lock(mutex_);
  if (const auto entry = pairs_.find(Residency::AddressOf(array)); entry != pairs_.end()) {
    entry->second.newer = Newer::kHost;
  }
}

void DeviceCopies::DropUnused() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(pairs_, [](const auto& entry) { return entry.second.host.IsSoleOwner(); });
}

}  // namespace cotangent
