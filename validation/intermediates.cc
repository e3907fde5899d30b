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
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/csv/csv.h"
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

// A .txt there is as likely to be a note, and "._" starts the names of macOS's own files.
bool IsArrayInFolder(const fs::path& file) {
  const std::string extension = ExtensionOf(file);
  return IsExtensionForOneArray(extension) && !file.filename().string().starts_with("._") &&
         (extension != ".txt" || FormatOf(file) == FileFormat::kNd4jText);
}

struct Stored {
  NDArray array;
  bool is_table = false;  // From CSV, and so with no rank of its own.
};

// Text is read as float64, so as to lose no digit.
Stored ReadAlone(const fs::path& file, std::optional<bool> header) {
  const ScopedDefaultFloatType for_text(DataType::kFloat64);
  if (FormatOf(file) != FileFormat::kText) return {LoadArray(file)};
  return {LoadTable(file, {.header = header}), true};
}

// The arrays of one side, in order. Those of a folder are read one at a time.
struct Side {
  std::vector<std::string> names;
  std::map<std::string, std::function<Stored()>> readers;
  bool is_bare = false;  // A file of a format for one array, whose name means little.

  Side(const fs::path& path, std::optional<bool> header) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) {
      ListFolder(path, header);
    } else if (FormatOf(path) == FileFormat::kText) {
      Add(path.stem(), [stored = ReadAlone(path, header)] { return stored; });
      is_bare = true;
    } else {
      const ScopedDefaultFloatType for_text(DataType::kFloat64);
      for (const auto& [name, array] : LoadArrays(path)) {
        Add(name, [stored = Stored{array}] { return stored; });
      }
      is_bare = !HoldsNamedArrays(FormatOf(path));
    }
    if (names.empty()) Fail(ErrorCode::kNotFound, path.string(), ": it holds no array.");
  }

  Stored Read(const std::string& name) const { return readers.at(name)(); }

  void ListFolder(const fs::path& folder, std::optional<bool> header) {
    std::error_code error;
    std::vector<fs::path> files;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      const fs::path& file = entry->path();
      if (IsArrayInFolder(file)) files.push_back(file);
    }
    if (error) Fail(ErrorCode::kIo, folder.string(), ": cannot list it: ", error.message(), ".");
    std::ranges::sort(files);
    for (const fs::path& file : files) {
      if (readers.contains(NameInFolder(file))) {
        Fail(ErrorCode::kAlreadyExists, folder.string(), ": it has two files for ",
             Quoted(NameInFolder(file)),
             ". Save each graph's intermediates in a folder of their own.");
      }
      Add(NameInFolder(file), [file, header] { return ReadAlone(file, header); });
    }
  }

  void Add(const std::string& name, std::function<Stored()> reader) {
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

ArrayComparison Compare(const std::string& name, const Stored& first, const Stored& second,
                        Tolerance tolerance) {
  const auto fitted = [](const Stored& x, const Stored& other) {
    return x.is_table && !other.is_table ? csv::Fit(x.array, ToDims(other.array.shape())) : x.array;
  };
  const NDArray a = fitted(first, second);
  const NDArray b = fitted(second, first);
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

VariableListener SaveIntermediates(const fs::path& folder) {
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
                                               Tolerance tolerance, std::optional<bool> header) {
  const Side a(first, header);
  const Side b(second, header);
  if ((a.is_bare || b.is_bare) && a.names.size() == 1 && b.names.size() == 1)
    return {Compare(a.names[0], a.Read(a.names[0]), b.Read(b.names[0]), tolerance)};
  std::vector<ArrayComparison> all;
  all.reserve(a.names.size());
  for (const std::string& name : a.names) {
    all.push_back(b.readers.contains(name)
                      ? Compare(name, a.Read(name), b.Read(name), tolerance)
                      : ArrayComparison{.name = name, .detail = "only in " + first.string()});
  }
  for (const std::string& name : b.names) {
    if (!a.readers.contains(name))
      all.push_back({.name = name, .detail = "only in " + second.string()});
  }
  return all;
}

}  // namespace cotangent
