// Telling files apart by their first bytes. Internal.

#ifndef COTANGENT_SERIALIZATION_FILE_FORMAT_H_
#define COTANGENT_SERIALIZATION_FILE_FORMAT_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace cotangent {

inline constexpr std::string_view kCtgMagic = "\211CTG\r\n\032\n";
inline constexpr std::string_view kNpyMagic = "\223NUMPY";

// Those that can be read, and those that users may mistake for them.
enum class FileFormat : uint8_t {
  kCtg,
  kNpy,
  kZip,
  kOnnx,
  kFlatBuffers,
  kSameDiffContainer,
  kSafetensors,
  kSafetensorsIndex,
  kOnnxTensor,
  kNd4jStream,
  kNd4jDataSet,
  kNd4jText,
  kHdf5,
  kGzip,
  kGitLfsPointer,
  kText,  // Of any other kind, and so perhaps CSV.
  kEmpty,
  kUnknown,
};

// Many have no magic number, and for them this is a guess.
FileFormat DetectFormat(std::string_view head);
// Throws if the file cannot be read.
FileFormat FormatOf(const std::filesystem::path& path);

// In lower case, with its point.
std::string ExtensionOf(const std::filesystem::path& path);
// Whether `SaveArray` takes it for a format that holds just one array.
bool IsExtensionForOneArray(std::string_view extension);

bool IsModelFormat(FileFormat format);
// Whether a file of that format has room for several arrays, each with its name.
bool HoldsNamedArrays(FileFormat format);

// Throws, saying what the file looks like and that it should be `needed`: "an array file".
[[noreturn]] void RefuseFormat(FileFormat found, std::string_view needed);

// Throws, saying what the file looks like, unless it has that format.
void RequireFormat(std::string_view head, FileFormat expected);

}  // namespace cotangent

#endif  // COTANGENT_SERIALIZATION_FILE_FORMAT_H_
