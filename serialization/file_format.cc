#include "cotangent/serialization/file_format.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/files/byte_source.h"
#include "cotangent/serialization/text/encoding.h"

namespace cotangent {
namespace {

using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)

// A file that ends inside its magic number is left for its reader to call cut off.
bool HasMagic(std::string_view head, std::string_view magic) {
  return head.starts_with(magic) || magic.starts_with(head);
}

// A ModelProto starts with field 1, the small `ir_version`, and then the tag of a later field.
bool LooksLikeOnnx(std::string_view head) {
  constexpr std::string_view kLaterTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  return head.size() > 2 && head[0] == '\x08' && head[1] > 0 && head[1] < ' ' &&
         kLaterTags.find(head[2]) != std::string_view::npos;
}

// The 32-bit offset of the root table, which lies just past its short table of fields.
bool LooksLikeFlatBuffers(std::string_view head) {
  return head.size() > 8 && head[0] >= 8 && head[0] % 4 == 0 && head.substr(1, 3) == "\0\0\0"sv;
}

// The 64-bit length of a JSON header, then that header.
bool LooksLikeSafetensors(std::string_view head) {
  return head.size() > 8 && head.substr(4).starts_with("\0\0\0\0{"sv);
}

// A TensorProto starts with its sizes, each under a tag of its own or all packed under one, and
// then has field 2, the small `data_type`.
bool LooksLikeOnnxTensor(std::string_view head) {
  size_t at = 0;
  if (head.size() > 1 && head[0] == '\x0a') at = 2 + static_cast<uint8_t>(head[1]);
  while (at < head.size() && head[at] == '\x08') {
    do {
      ++at;
    } while (at < head.size() && (head[at] & 0x80));
    ++at;
  }
  return at + 1 < head.size() && head[at] == '\x10' && head[at + 1] > 0 && head[at + 1] < '@';
}

// The name of an allocation mode, after its length.
bool LooksLikeNd4jStream(std::string_view head) {
  constexpr std::array kModes = {"\0\6DIRECT"sv, "\0\4HEAP"sv, "\0\7JAVACPP"sv, "\0\12LONG_SHAPE"sv,
                                 "\0\20MIXED_DATA_TYPES"sv};
  return std::ranges::any_of(kModes, [&](std::string_view mode) { return head.starts_with(mode); });
}

// A control character further on is left to the reader, which can give its line.
bool LooksLikeText(std::string_view head) {
  head = head.substr(0, std::min<size_t>(head.find('\n', 8), 64));
  const auto is_control = [](uint8_t c) { return c < ' ' && c != '\n' && c != '\r' && c != '\t'; };
  // A title in another script may fill the head, but a few bytes with no ASCII are not text.
  const bool has_words = head.size() > 16 || std::ranges::any_of(head, absl::ascii_isascii);
  return HasWideByteOrderMark(head) || (has_words && std::ranges::none_of(head, is_control));
}

// A brace, after any byte order mark and spaces, in any encoding of Unicode.
bool LooksLikeJson(std::string_view text) {
  const size_t first = text.find_first_not_of("\xEF\xBB\xBF\xFF\xFE\0 \t\r\n"sv);
  return first != std::string_view::npos && text[first] == '{';
}

// It has one of the two keys that such an index has. ND4J's text has neither.
bool LooksLikeSafetensorsIndex(std::string_view json) {
  return absl::StrContains(json, "\"weight_map\"") || absl::StrContains(json, "\"metadata\"");
}

std::string_view Describe(FileFormat format) {
  constexpr std::array kDescriptions = {
      "a Cotangent model (.ctg)",
      "a NumPy array (.npy)",
      "a zip archive (.npz)",
      "an ONNX model",
      "a FlatBuffers file, such as a SameDiff graph",
      "a SameDiff container (.sdnb)",
      "a safetensors file",
      "an index of safetensors files",
      "an ONNX tensor (.pb)",
      "an ND4J array",
      "an ND4J DataSet",
      "ND4J's text form of an array",
      "an HDF5 file",
      "a gzip file",
      "a Git LFS pointer",
      "text",
  };
  return kDescriptions.at(static_cast<size_t>(format));
}

}  // namespace

FileFormat DetectFormat(std::string_view head) {
  if (head.empty()) return FileFormat::kEmpty;
  if (HasMagic(head, kCtgMagic)) return FileFormat::kCtg;
  if (HasMagic(head, kNpyMagic)) return FileFormat::kNpy;
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return FileFormat::kZip;
  if (head.starts_with("SDNB")) return FileFormat::kSameDiffContainer;
  if (head.starts_with("\211HDF")) return FileFormat::kHdf5;
  if (head.starts_with("\037\213")) return FileFormat::kGzip;
  if (head.starts_with("version https://git-lfs")) return FileFormat::kGitLfsPointer;
  if (LooksLikeSafetensors(head)) return FileFormat::kSafetensors;
  if (LooksLikeNd4jStream(head)) return FileFormat::kNd4jStream;
  if (LooksLikeNd4jStream(head.substr(1))) return FileFormat::kNd4jDataSet;
  if (LooksLikeOnnx(head)) return FileFormat::kOnnx;
  if (LooksLikeOnnxTensor(head)) return FileFormat::kOnnxTensor;
  if (LooksLikeFlatBuffers(head)) return FileFormat::kFlatBuffers;
  if (!LooksLikeText(head)) return FileFormat::kUnknown;
  if (!LooksLikeJson(head)) return FileFormat::kText;
  return LooksLikeSafetensorsIndex(head) ? FileFormat::kSafetensorsIndex : FileFormat::kNd4jText;
}

FileFormat FormatOf(const std::filesystem::path& path) {
  return ReadFile(path, [](const FileSource& file) { return DetectFormat(file.head()); });
}

std::string ExtensionOf(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

bool IsExtensionForOneArray(std::string_view extension) {
  constexpr std::array kExtensions = {".npy", ".pb", ".bin", ".txt", ".csv", ".tsv"};
  return std::ranges::count(kExtensions, extension) > 0;
}

bool IsModelFormat(FileFormat format) {
  return format == FileFormat::kCtg || format == FileFormat::kOnnx ||
         format == FileFormat::kFlatBuffers || format == FileFormat::kSameDiffContainer;
}

bool HoldsNamedArrays(FileFormat format) {
  return format == FileFormat::kZip || format == FileFormat::kSafetensors ||
         format == FileFormat::kSafetensorsIndex || format == FileFormat::kNd4jDataSet;
}

void RefuseFormat(FileFormat found, std::string_view needed) {
  if (found == FileFormat::kEmpty) Fail(ErrorCode::kCorruptData, "it is empty.");
  if (found == FileFormat::kUnknown) {
    Fail(ErrorCode::kCorruptData, "it is not ", needed, ", or its first bytes are damaged.");
  }
  Fail(ErrorCode::kUnsupported, "it looks like ", Describe(found), ", but ", needed,
       " is needed here.");
}

void RequireFormat(std::string_view head, FileFormat expected) {
  const FileFormat found = DetectFormat(head);
  if (found != expected) RefuseFormat(found, Describe(expected));
}

}  // namespace cotangent
