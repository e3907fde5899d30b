#include "cotangent/serialization/ctg/base_model.h"

#include <algorithm>
#include <map>
#include <optional>
#include <shared_mutex>
#include <string>

#include "absl/crc/crc32c.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/graph/ir.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/serialization/ctg/contents.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"
#include "cotangent/serialization/model_file.h"

namespace cotangent::ctg {
namespace {

namespace fs = std::filesystem;

// A smaller array takes little more room than a reference to it.
constexpr int64_t kLeastBorrowedBytes = 256;

bool CanBeBorrowed(const NDArray& array) {
  return array.bytes() >= kLeastBorrowedBytes && array.dtype() != DataType::kString;
}

// The checksum is the CRC-32C of the first half of the bytes, above that of the rest.
BaseModel::Key KeyOf(const NDArray& array) {
  const NDArray in_place = Residency::Borrowed(array);
  const std::string_view bytes = BytesOf(in_place);
  const auto crc = [](std::string_view part) -> uint64_t {
    return static_cast<uint32_t>(absl::ComputeCrc32c(part));
  };
  const size_t half = bytes.size() / 2;
  return {array.dtype(), array.shape(), crc(bytes.substr(0, half)) << 32 | crc(bytes.substr(half))};
}

std::map<BaseModel::Key, NDArray> ArraysOfBase(const fs::path& file) {
  if (!PlacesOfBase(file).empty()) {
    Fail(ErrorCode::kInvalidArgument, file.string(),
         " holds only changes itself, and a base must be a whole model.");
  }
  const Graph graph = Load(file);
  std::map<BaseModel::Key, NDArray> arrays;
  for (const ValueId id : graph.ir().sources()) {
    const std::optional<NDArray>& array = graph.ir().value(id).array;
    if (array && CanBeBorrowed(*array)) arrays.emplace(KeyOf(*array), *array);
  }
  return arrays;
}

// The position in `Graph.arrays` of a source's own array, unless it has none or trains.
std::optional<uint32_t> FixedArrayOf(const proto::Source& source) {
  if (source.has_constant()) return source.constant();
  if (source.has_variable() && !source.variable().trainable()) return source.variable().array();
  return std::nullopt;
}

// The base may have moved with the file, stayed where it was, or been put beside the file.
std::vector<fs::path> Places(const proto::Base& base, const fs::path& file) {
  const fs::path folder = Anchored(FollowLinks(file)).parent_path();
  const fs::path absolute = base.absolute_path();
  std::vector<fs::path> places;
  for (const fs::path& place :
       {folder / base.relative_path(), absolute, folder / absolute.filename()}) {
    const fs::path plain = place.lexically_normal();
    if (std::ranges::count(places, plain) == 0) places.push_back(plain);
  }
  return places;
}

void Take(Contents& contents, const fs::path& base) {
  const std::map<BaseModel::Key, NDArray> available = ArraysOfBase(base);
  std::set<BaseModel::Key> taken;
  for (int i = 0; i < contents.message.arrays_size(); ++i) {
    const proto::Array& wanted = contents.message.arrays(i);
    if (!wanted.has_in_base()) continue;
    const BaseModel::Key key = {ParseDataType(wanted.dtype()),
                                {wanted.shape().begin(), wanted.shape().end()},
                                wanted.in_base().checksum()};
    const auto found = available.find(key);
    if (found == available.end()) {
      Fail(ErrorCode::kNotFound, base.string(), " is another model, or has changed: no array in ",
           "it has the checksum of ", Quoted(wanted.in_base().name()), ".");
    }
    // Equal weights must not share their memory.
    contents.arrays[i] = taken.insert(key).second ? found->second : found->second.Dup();
  }
}

}  // namespace

BaseModel::BaseModel(const fs::path& file) : file_(Anchored(file)), stamp_(CurrentStamp()) {
  for (const auto& [key, array] : ArraysOfBase(file_)) arrays_.insert(key);
}

BaseModel::Stamp BaseModel::CurrentStamp() const {
  std::error_code ignored;
  return {fs::file_size(file_, ignored), fs::last_write_time(file_, ignored)};
}

bool BaseModel::IsUnchanged() const { return CurrentStamp() == stamp_; }

void BaseModel::SaveChanges(const Graph& graph, const fs::path& path) const {
  if (std::error_code ignored; fs::equivalent(path, file_, ignored)) {
    Fail(ErrorCode::kInvalidArgument, path.string(), ": the changes cannot replace their base.");
  }
  WriteAtomically(path, [&](ByteSink sink) {
    const Ir& ir = graph.ir();
    const RecordLock between_steps(ir.weights());
    const std::shared_lock lock(ir.weights().mutex());
    ir.weights().device_copies().BringAllToHost();
    Contents contents = Encode(ir);
    for (const proto::Source& source : contents.message.sources()) {
      const std::optional<uint32_t> position = FixedArrayOf(source);
      if (!position) continue;
      proto::Array& entry = *contents.message.mutable_arrays(static_cast<int>(*position));
      const NDArray& array = contents.arrays[*position];
      if (entry.strings_size() > 0 || !CanBeBorrowed(array)) continue;
      const Key key = KeyOf(array);
      if (!arrays_.contains(key)) continue;
      entry.mutable_in_base()->set_name(source.name());
      entry.mutable_in_base()->set_checksum(std::get<uint64_t>(key));
      proto::Base& base = *contents.message.mutable_base();
      if (!base.absolute_path().empty()) continue;
      base.set_absolute_path(file_.string());
      base.set_relative_path(
          file_.lexically_relative(Anchored(FollowLinks(path)).parent_path()).string());
    }
    WriteContents(contents, sink);
  });
}

fs::path TakeFromBase(Contents& contents, const fs::path& file, const fs::path& given) {
  std::vector<fs::path> places = Places(contents.message.base(), file);
  if (!given.empty() && std::ranges::count(places, Anchored(given)) == 0)
    places.insert(places.begin(), Anchored(given));
  std::string failures;
  for (const fs::path& place : places) {
    try {
      Take(contents, place);
      return place;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kOutOfMemory) throw;
      failures += Text("\n  ", error.what());
    }
  }
  Fail(ErrorCode::kNotFound, "it holds only what has changed since its base model, which was not ",
       "found.", failures,
       "\nPut the base beside it, or name it: --base, or the option of that name.");
}

std::vector<fs::path> PlacesOfBase(const fs::path& file) {
  return ReadFile(file, [&](FileSource& source) -> std::vector<fs::path> {
    if (DetectFormat(source.head()) != FileFormat::kCtg) return {};
    const proto::Graph message = ReadMessage(source);
    return message.has_base() ? Places(message.base(), file) : std::vector<fs::path>();
  });
}

fs::path Anchored(const fs::path& file) {
  std::error_code error;
  const fs::path absolute = fs::absolute(file, error);
  const fs::path folder = fs::weakly_canonical(absolute.parent_path(), error);
  return error ? absolute : folder / absolute.filename();
}

}  // namespace cotangent::ctg
