// An .npz is a zip archive that holds "<name>.npy" for each array.

#include "cotangent/serialization/arrays/numpy/npz.h"

#include <unistd.h>
#include <zip.h>

#include <array>
#include <deque>
#include <limits>
#include <memory>
#include <string>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/arrays/numpy/npy.h"
#include "cotangent/serialization/file_format.h"
#include "cotangent/serialization/files/atomic_file.h"

namespace cotangent {
namespace {

constexpr std::string_view kSuffix = ".npy";

struct ZipCloser {
  void operator()(zip_t* archive) const { zip_discard(archive); }
  void operator()(zip_file_t* member) const { zip_fclose(member); }
};
using Archive = std::unique_ptr<zip_t, ZipCloser>;

std::string Explain(int zip_code) {
  zip_error_t error;
  zip_error_init_with_code(&error, zip_code);
  std::string text = zip_error_strerror(&error);
  zip_error_fini(&error);
  return text;
}

[[noreturn]] void FailToRead(std::string_view reason) {
  Fail(ErrorCode::kCorruptData, "the zip archive is damaged or cut off: ", reason, ".");
}

[[noreturn]] void FailToWrite(std::string_view reason) {
  Fail(ErrorCode::kIo, "cannot write it: ", reason, ".");
}

class MemberSource final : public ByteSource {
 public:
  MemberSource(zip_t* archive, const zip_stat_t& member)
      : ByteSource(member.size), file_(zip_fopen_index(archive, member.index, 0)) {
    if (!file_) FailToRead(zip_strerror(archive));
  }

  // libzip verifies a member's checksum only when a read meets its end.
  void Finish() {
    char extra = 0;
    if (ReadSome(&extra, 1) != 0) FailToRead("a member is longer than it claims");
  }

 private:
  uint64_t ReadSome(void* to, uint64_t count) {
    const zip_int64_t got = zip_fread(file_.get(), to, count);
    if (got < 0) FailToRead(zip_file_strerror(file_.get()));
    return got;
  }

  void Fetch(void* to, uint64_t count) override {
    for (uint64_t done = 0; done < count;) {
      const uint64_t got = ReadSome(static_cast<char*>(to) + done, count - done);
      if (got == 0) FailToRead("a member is shorter than it claims");
      done += got;
    }
  }

  std::unique_ptr<zip_file_t, ZipCloser> file_;
};

// `unclaimed` is what is left of the archive's size, which overlapping members would exceed.
NDArray ReadMember(zip_t* archive, const zip_stat_t& member, uint64_t& unclaimed) {
  constexpr uint64_t kBestDeflateRatio = 1032;
  if (member.encryption_method != ZIP_EM_NONE ||
      (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE)) {
    Fail(ErrorCode::kUnsupported, "it is encrypted, or compressed otherwise than NumPy does.");
  }
  const uint64_t ratio = member.comp_method == ZIP_CM_STORE ? 1 : kBestDeflateRatio;
  if (member.comp_size > unclaimed || member.size / ratio > member.comp_size) {
    Fail(ErrorCode::kCorruptData, "it claims ", member.size,
         " bytes, more than the file can hold.");
  }
  unclaimed -= member.comp_size;
  MemberSource source(archive, member);
  NDArray array = ReadNpy(source);
  source.Finish();
  return array;
}

Archive OpenArchive(const FileSource& file) {
  RequireFormat(file.head(), FileFormat::kZip);
  const int descriptor = dup(file.descriptor());  // libzip closes it, if it succeeds.
  if (descriptor < 0) FailWithErrno("cannot read it");
  int code = 0;
  Archive archive(zip_fdopen(descriptor, 0, &code));
  if (!archive) {
    close(descriptor);
    FailToRead(Explain(code));
  }
  if (zip_name_locate(archive.get(), "xl/workbook.xml", 0) >= 0) {
    Fail(ErrorCode::kUnsupported, "it is an Excel workbook. Save the sheet as CSV.");
  }
  if (zip_name_locate(archive.get(), "data.pkl", ZIP_FL_NODIR) >= 0) {
    Fail(ErrorCode::kUnsupported, "it is a PyTorch checkpoint, which only Python can unpickle. ",
         "Save its tensors with safetensors.torch.save_file.");
  }
  return archive;
}

// Whether it has ".." as a folder. A leading '/' is let pass: PyTorch starts most names in an ONNX
// model with one, and programs that unpack archives drop it.
bool ClimbsOut(const std::string& name) {
  return absl::StrContains('/' + absl::StrReplaceAll(name, {{"\\", "/"}}), "/../");
}

// libzip reads `parts` when the archive is closed.
void AddMember(zip_t* archive, const std::string& name, NpyParts& parts, SaveNpzOptions options) {
  constexpr zip_uint16_t kFirstDosDate = 1 << 5 | 1;  // A fixed date keeps the bytes reproducible.
  constexpr zip_uint32_t kZlibDefaultLevel = 6;
  if (name.find('\0') != std::string::npos ||
      name.size() + kSuffix.size() > std::numeric_limits<uint16_t>::max()) {
    Fail(ErrorCode::kInvalidArgument, "a name in an .npz cannot hold a zero byte or exceed 64 kB.");
  }
  if (ClimbsOut(name)) {
    Fail(ErrorCode::kInvalidArgument, "the name ", Quoted(name),
         " would lead out of the folder in which an .npz is unpacked. Use .safetensors.");
  }
  const std::array<zip_buffer_fragment_t, 2> fragments = {{
      {reinterpret_cast<zip_uint8_t*>(parts.header.data()), parts.header.size()},
      {static_cast<zip_uint8_t*>(parts.dense.raw_data()), BytesOf(parts.dense).size()},
  }};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  const zip_int64_t index =
      source ? zip_file_add(archive, Text(name, kSuffix).c_str(), source, ZIP_FL_ENC_GUESS) : -1;
  if (index < 0) zip_source_free(source);
  if (index < 0 || zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0) != 0 ||
      zip_set_file_compression(archive, index, options.compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                               options.compress ? kZlibDefaultLevel : 0) != 0) {
    FailToWrite(zip_strerror(archive));
  }
}

}  // namespace

NamedArrays ReadNpz(const FileSource& file, const LoadArraysOptions& options) {
  const Archive archive = OpenArchive(file);
  uint64_t unclaimed = file.remaining();
  NamedArrays arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), i, ZIP_FL_ENC_RAW, &member) != 0) {
      FailToRead(zip_strerror(archive.get()));
    }
    const std::string_view name = absl::StripSuffix(member.name, kSuffix);
    const bool is_folder = std::string_view(member.name).ends_with('/');
    if (is_folder || (options.select && !options.select(name))) continue;
    try {
      if (!arrays.emplace(name, ReadMember(archive.get(), member, unclaimed)).second) {
        Fail(ErrorCode::kCorruptData, "two members have this name.");
      }
    } catch (const Error& error) {
      throw error.In(Quoted(name));
    }
  }
  return arrays;
}

void SaveNpz(const NamedArrays& arrays, const std::filesystem::path& path, SaveNpzOptions options) {
  ReplaceAtomically(path, [&](const std::filesystem::path& temporary) {
    std::deque<NpyParts> members;
    int code = 0;
    Archive archive(zip_open(temporary.c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code));
    if (!archive) FailToWrite(Explain(code));
    zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);
    for (const auto& [name, array] : arrays) {
      AddMember(archive.get(), name, members.emplace_back(EncodeNpy(array)), options);
    }
    if (zip_close(archive.get()) != 0) FailToWrite(zip_strerror(archive.get()));
    std::ignore = archive.release();  // Closing it freed it.
  });
}

NamedArrays LoadNpz(const std::filesystem::path& path, const LoadArraysOptions& options) {
  return ReadFile(path, [&](const FileSource& file) { return ReadNpz(file, options); });
}

}  // namespace cotangent
