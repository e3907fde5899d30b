#include "cotangent/validation/intermediates.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/array_file.h"
#include "cotangent/serialization/byte_source.h"
#include "cotangent/serialization/file_format.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

// Leaves room for the number and the extension in the 255 bytes that a file's name may have.
constexpr size_t kLongestStem = 230;

std::string FileNameOf(const SDVariable& x) {
  std::string stem;
  for (const unsigned char c : x.name()) {
    const bool plain = absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
    stem += plain ? std::string(1, static_cast<char>(c)) : absl::StrFormat("%%%02X", c);
  }
  if (stem.size() > kLongestStem) {
    stem = absl::StrFormat("%s~%016x", stem.substr(0, kLongestStem - 17),
                           std::hash<std::string>()(stem));
  }
  return absl::StrFormat("%07d@%s.npy", x.id(), stem);
}

// The inverse for the files of `SaveIntermediates`, and the stem of any other.
std::string NameInFolder(const fs::path& file) {
  std::string stem = file.stem();
  const size_t at = stem.find_first_not_of("0123456789");
  if (at == 0 || at == std::string::npos || stem[at] != '@') return stem;
  std::string name;
  for (size_t i = at + 1; i < stem.size(); ++i) {
    std::string byte;
    const bool encoded =
        stem[i] == '%' && absl::HexStringToBytes(stem.substr(i + 1, 2), &byte) && !byte.empty();
    name += encoded ? byte[0] : stem[i];
    if (encoded) i += 2;
  }
  return name;
}

// The arrays of one side, in order. Those of a folder are read one at a time.
struct Side {
  std::vector<std::string> names;
  std::map<std::string, std::function<NDArray()>> readers;
  bool is_one_file = false;

  explicit Side(const fs::path& path) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) {
      ListFolder(path);
    } else if (ReadFile(path,
                        [](FileSource& file) { return file.head().starts_with(kNpyMagic); })) {
      is_one_file = true;
      Add(path.stem(), [path] { return LoadNpy(path); });
    } else {
      for (const auto& [name, array] : LoadNpz(path)) Add(name, [array] { return array; });
    }
    if (names.empty()) Fail(ErrorCode::kNotFound, path.string(), ": it holds no array.");
  }

  void ListFolder(const fs::path& folder) {
    std::error_code error;
    std::vector<fs::path> files;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      const fs::path& file = entry->path();
      if (file.extension() == ".npy" && !file.filename().string().starts_with("._"))
        files.push_back(file);
    }
    if (error) Fail(ErrorCode::kIo, folder.string(), ": cannot list it: ", error.message(), ".");
    std::ranges::sort(files);
    for (const fs::path& file : files) {
      if (readers.contains(NameInFolder(file))) {
        Fail(ErrorCode::kAlreadyExists, folder.string(), ": it has two files for ",
             Quoted(NameInFolder(file)),
             ". Save each graph's intermediates in a folder of their own.");
      }
      Add(NameInFolder(file), [file] { return LoadNpy(file); });
    }
  }

  void Add(const std::string& name, std::function<NDArray()> reader) {
    names.push_back(name);
    readers.emplace(name, std::move(reader));
  }
};

double LargestDifference(const NDArray& a, const NDArray& b) {
  const std::optional<Difference> worst = FindDifference(a, b, {0, 0});
  if (!worst) return 0;
  const double gap = std::abs(worst->actual - worst->expected);
  return std::isnan(gap) ? std::numeric_limits<double>::infinity() : gap;
}

ArrayComparison Compare(const std::string& name, const NDArray& a, const NDArray& b,
                        Tolerance tolerance) {
  const std::optional<std::string> difference = DescribeDifference(a, b, tolerance);
  ArrayComparison comparison = {
      .name = name, .same = !difference, .detail = difference.value_or("")};
  const bool strings = a.dtype() == DataType::kString;
  if (a.shape() != b.shape() || strings != (b.dtype() == DataType::kString)) return comparison;
  if (difference) comparison.differing_elements = FindDifference(a, b, tolerance)->count;
  if (strings || a.dtype() == DataType::kBool) return comparison;
  comparison.largest_difference = LargestDifference(a, b);
  comparison.detail +=
      Text(difference ? "; " : "", "the largest difference is ", comparison.largest_difference);
  return comparison;
}

}  // namespace

Listener SaveIntermediates(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error)
    Fail(ErrorCode::kIo, folder.string(), ": cannot make the folder: ", error.message(), ".");
  return [folder](const SDVariable& x, const NDArray& value) {
    SaveNpy(value, folder / FileNameOf(x));
  };
}

std::ostream& operator<<(std::ostream& out, const ArrayComparison& comparison) {
  out << (comparison.same ? "same     " : "DIFFERS  ") << comparison.name;
  return comparison.detail.empty() ? out : out << ": " << comparison.detail;
}

std::vector<ArrayComparison> CompareArrayFiles(const fs::path& first, const fs::path& second,
                                               Tolerance tolerance) {
  const Side a(first);
  const Side b(second);
  if (a.is_one_file && b.is_one_file)
    return {Compare(a.names[0], LoadNpy(first), LoadNpy(second), tolerance)};
  std::vector<ArrayComparison> all;
  all.reserve(a.names.size());
  for (const std::string& name : a.names) {
    all.push_back(b.readers.contains(name)
                      ? Compare(name, a.readers.at(name)(), b.readers.at(name)(), tolerance)
                      : ArrayComparison{.name = name, .detail = "only in " + first.string()});
  }
  for (const std::string& name : b.names) {
    if (!a.readers.contains(name))
      all.push_back({.name = name, .detail = "only in " + second.string()});
  }
  return all;
}

}  // namespace cotangent
