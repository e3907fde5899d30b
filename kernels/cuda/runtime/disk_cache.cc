// A file is the key, the fingerprint of the value, and the value.

#include "cotangent/kernels/cuda/runtime/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "absl/strings/str_format.h"
#include "cotangent/core/message.h"

namespace cotangent::cuda {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFingerprintSize = 16;

// What it holds is run as code, so it must be the user's own, and nobody else's to write.
std::optional<fs::path> Folder() {
  const auto absolute = [](const char* name) {
    const char* value = std::getenv(name);
    return value && value[0] == '/' ? value : nullptr;
  };
  const char* cache = absolute("XDG_CACHE_HOME");
  const char* home = absolute("HOME");
  if (!cache && !home) return std::nullopt;
  const fs::path folder =
      (cache ? fs::path(cache) : fs::path(home) / ".cache") / "cotangent/kernels";
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  const bool trusted = stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                       status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return trusted ? std::optional(folder) : std::nullopt;
}

}  // namespace

// FNV-1a, which unlike Abseil's hashes is the same in every process.
std::string Fingerprint(std::string_view bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return absl::StrFormat("%016x", hash);
}

std::optional<std::string> ReadFromDiskCache(std::string_view key) {
  const std::optional<fs::path> folder = Folder();
  if (!folder) return std::nullopt;
  const std::string file =
      Text(std::ifstream(*folder / Fingerprint(key), std::ios::binary).rdbuf());
  if (!file.starts_with(key) || file.size() < key.size() + kFingerprintSize) return std::nullopt;
  std::string value = file.substr(key.size() + kFingerprintSize);
  if (file.substr(key.size(), kFingerprintSize) != Fingerprint(value)) return std::nullopt;
  return value;
}

void WriteToDiskCache(std::string_view key, std::string_view value) {
  const std::optional<fs::path> folder = Folder();
  if (!folder) return;
  const fs::path file = *folder / Fingerprint(key);
  const fs::path partial = Text(file.string(), '.', getpid(), '.', std::this_thread::get_id());
  std::ofstream out(partial, std::ios::binary);
  out << key << Fingerprint(value) << value;
  out.close();
  std::error_code error;
  if (out) fs::rename(partial, file, error);
  if (!out || error) fs::remove(partial, error);
}

}  // namespace cotangent::cuda
