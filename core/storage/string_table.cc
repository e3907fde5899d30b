#include "cotangent/core/storage/string_table.h"

#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "cotangent/core/fork_safety.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/accelerator.h"

namespace cotangent {
namespace {

using IdSet = absl::flat_hash_set<StringId>;

constinit thread_local IdSet* kept_by_scope = nullptr;

class StringTable {
 public:
  static StringTable& Get() {
    static auto* const table = new StringTable;
    return *table;
  }

  void AddMemory(const std::byte* start, int64_t bytes, Device device) {
    const std::scoped_lock lock(mutex_);
    blocks_[start] = {{reinterpret_cast<const StringId*>(start), bytes / sizeof(StringId)}, device};
  }

  void RemoveMemory(const std::byte* start) {
    const std::scoped_lock lock(mutex_);
    for (const StringId id : blocks_.at(start).kept) Drop(id);
    blocks_.erase(start);
  }

  void Store(std::span<const std::string> strings, StringId* elements) {
    const std::scoped_lock lock(mutex_);
    IdSet& kept = BlockAt(elements)->kept;
    for (const std::string& text : strings) Hold(*elements++ = Intern(text), kept);
  }

  void Keep(const void* address, std::span<const StringId> ids) {
    const std::scoped_lock lock(mutex_);
    Block* block = BlockAt(address);
    IdSet& unowned = kept_by_scope ? *kept_by_scope : kept_for_good_;
    for (const StringId id : ids) Hold(id, block ? block->kept : unowned);
    if (block && block->kept.size() > 2 * block->elements.size()) DropOverwritten(*block);
  }

  void Release(const IdSet& kept) {
    const std::scoped_lock lock(mutex_);
    for (const StringId id : kept) Drop(id);
  }

  std::string Find(StringId id) {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(id);
    if (entry != entries_.end()) return entry->second.text;
    if (id == 0) return "";
    Fail(ErrorCode::kInvalidArgument, "the array does not hold strings. Make it with FromStrings.");
  }

 private:
  struct Entry {
    std::string text;
    int64_t holders = 0;
  };
  struct Block {
    std::span<const StringId> elements;
    Device device = Device::kCpu;
    IdSet kept;  // Those among the elements, and some that have been overwritten.
  };

  Block* BlockAt(const void* address) {
    auto after = blocks_.upper_bound(address);
    if (after == blocks_.begin()) return nullptr;
    Block& block = (--after)->second;
    return std::less<const void*>()(address, std::to_address(block.elements.end())) ? &block
                                                                                    : nullptr;
  }

  StringId Intern(const std::string& text) {
    if (text.empty()) return 0;
    if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
    const StringId id = ++last_id_;
    ids_.emplace(entries_.emplace(id, Entry{text}).first->second.text, id);
    return id;
  }

  void Hold(StringId id, IdSet& kept) {
    const auto entry = entries_.find(id);
    if (entry != entries_.end() && kept.insert(id).second) ++entry->second.holders;
  }

  void Drop(StringId id) {
    const auto entry = entries_.find(id);
    if (--entry->second.holders > 0) return;
    ids_.erase(entry->second.text);
    entries_.erase(entry);
  }

  void DropOverwritten(Block& block) {
    std::vector<StringId> downloaded;
    std::span<const StringId> elements = block.elements;
    if (block.device != Device::kCpu) {
      downloaded.resize(elements.size());
      Accelerator::Get().Download(downloaded.data(), elements.data(),
                                  std::ssize(std::as_bytes(elements)));
      elements = downloaded;
    }
    IdSet present;
    for (const StringId id : elements) Hold(id, present);
    for (const StringId id : std::exchange(block.kept, std::move(present))) Drop(id);
  }

  ForkSafeMutex mutex_;
  std::unordered_map<StringId, Entry> entries_;
  std::unordered_map<std::string_view, StringId> ids_;
  std::map<const void*, Block> blocks_;  // By their first address.
  IdSet kept_for_good_;
  StringId last_id_ = 0;
};

// The table cannot be reached in a child process whose locks are lost, and a destructor must not
// throw. The strings stay then.
template <typename Action>
void InDestructor(const Action& action) noexcept {
  try {
    action();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

std::shared_ptr<std::byte> AsStringMemory(std::shared_ptr<std::byte> memory, int64_t bytes,
                                          Device device) {
  if (bytes == 0) return memory;
  std::byte* const start = memory.get();
  StringTable::Get().AddMemory(start, bytes, device);
  return {start, [memory = std::move(memory)](std::byte* address) mutable {
            InDestructor([&] { StringTable::Get().RemoveMemory(address); });
            memory.reset();
          }};
}

void StoreStrings(std::span<const std::string> strings, StringId* elements) {
  if (!strings.empty()) StringTable::Get().Store(strings, elements);
}

void KeepStrings(const NDArray& array) {
  if (array.dtype() != DataType::kString || array.size() == 0) return;
  const NDArray ids = NDArray::WrapStrided(array.raw_data(), array.shape(), array.strides(),
                                           DataType::kUInt64, nullptr, array.device());
  StringTable::Get().Keep(array.raw_data(), ids.ToVector<StringId>());
}

std::string StringWithId(StringId id) { return StringTable::Get().Find(id); }

StringScope::StringScope() : outer_(std::exchange(kept_by_scope, &kept_)) {}

StringScope::~StringScope() {
  kept_by_scope = outer_;
  if (!kept_.empty()) InDestructor([&] { StringTable::Get().Release(kept_); });
}

}  // namespace cotangent
