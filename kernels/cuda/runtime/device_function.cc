#include "cotangent/kernels/cuda/runtime/device_function.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "cotangent/core/parallel.h"
#include "cotangent/kernels/cuda/runtime/disk_cache.h"
#include "cotangent/kernels/cuda/runtime/gpu.h"

namespace cotangent::cuda {
namespace {

struct Headers {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  std::string fingerprint;

  static const Headers& Get() {
    static const Headers* const kHeaders = [] {
      auto* headers = new Headers;
      for (const auto& [name, text] : DeviceHeaders()) {
        headers->names.push_back(name);
        headers->texts.push_back(text);
      }
      headers->fingerprint = Fingerprint(absl::StrJoin(headers->texts, ""));
      return headers;
    }();
    return *kHeaders;
  }
};

// The result is the kernel's mangled name, a zero byte, and the machine code.
std::string RunNvrtc(const std::string& text, const std::string& name,
                     std::span<const char* const> options) {
  const NvrtcApi& nvrtc = Nvrtc();
  const Headers& headers = Headers::Get();
  nvrtcProgram program = nullptr;
  nvrtc.nvrtcCreateProgram(&program, text.c_str(), "kernel.cu", headers.names.size(),
                           headers.texts.data(), headers.names.data());
  const absl::Cleanup destroy = [&] { CheckInDestructor(nvrtc.nvrtcDestroyProgram, &program); };
  nvrtc.nvrtcAddNameExpression(program, name.c_str());

  size_t size = 0;
  if (const nvrtcResult status =
          nvrtc.nvrtcCompileProgram.Try(program, options.size(), options.data());
      status != NVRTC_SUCCESS) {
    nvrtc.nvrtcGetProgramLogSize(program, &size);
    std::vector<char> log(size + 1);
    nvrtc.nvrtcGetProgramLog(program, log.data());
    Fail(ErrorCode::kDevice, "NVRTC cannot compile ", name, ": ",
         nvrtc.nvrtcGetErrorString.Try(status), ".\n", log.data());
  }
  const char* mangled = nullptr;
  nvrtc.nvrtcGetLoweredName(program, name.c_str(), &mangled);
  nvrtc.nvrtcGetCUBINSize(program, &size);
  std::string code(size, '\0');
  nvrtc.nvrtcGetCUBIN(program, code.data());
  return Text(mangled, '\0', code);
}

// As `RunNvrtc`, through the disk cache.
std::string Compile(const KernelSource& source, int architecture) {
  const std::string text = Text("#include \"", source.header,
                                "\"\nusing namespace cotangent::cuda;\n", source.definitions);
  const std::string target = Text("--gpu-architecture=sm_", architecture);
  // Without contraction, each op rounds as it does on the CPU, whatever it is fused with.
  const std::array options = {target.c_str(), "--std=c++20", "--fmad=false"};
  int major = 0;
  int minor = 0;
  Nvrtc().nvrtcVersion(&major, &minor);
  const std::string key = Text("NVRTC ", major, '.', minor, ' ', absl::StrJoin(options, " "), ' ',
                               Headers::Get().fingerprint, '\n', source.name, '\n', text, '\0');
  if (std::optional<std::string> cached = ReadFromDiskCache(key)) return *std::move(cached);
  LogIfVerbose("compiling ", source.name);
  std::string compiled = RunNvrtc(text, source.name, options);
  WriteToDiskCache(key, compiled);
  return compiled;
}

}  // namespace

std::string_view DeviceType(DataType dtype) {
  // In the order of the enumeration.
  constexpr std::array kNames = {"bool",          "signed char",    "short",    "int",  "Int",
                                 "unsigned char", "unsigned short", "unsigned", "UInt", "Half",
                                 "BFloat",        "float",          "double",   "UInt"};
  return kNames[static_cast<size_t>(dtype)];
}

const DeviceFunction& DeviceFunction::For(KernelSource source) {
  static std::mutex mutex;
  static auto* const functions = new std::map<KernelSource, DeviceFunction>;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = functions->try_emplace(std::move(source));
  if (is_new) entry->second.source_ = &entry->first;
  return entry->second;
}

void DeviceFunction::LoadAll(std::span<const DeviceFunction* const> functions) {
  std::set<const DeviceFunction*> distinct(functions.begin(), functions.end());
  std::erase_if(distinct, [](const DeviceFunction* function) { return function->handle_.load(); });
  const std::vector missing(distinct.begin(), distinct.end());
  ParallelFor(std::ssize(missing), kMinParallelWork, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) missing[i]->handle();
  });
}

CUfunction DeviceFunction::handle() const {
  if (handle_) return handle_;
  const std::scoped_lock lock(mutex_);
  if (handle_) return handle_;
  const std::string compiled = Compile(*source_, Gpu::Get().architecture());
  const std::string code = compiled.substr(compiled.find('\0') + 1);  // Copied, to be aligned.

  const Gpu::Scope scope;
  const std::scoped_lock no_capture(Gpu::Get().capture_mutex());
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  Driver().cuModuleLoadData(&module, code.data());
  Driver().cuModuleGetFunction(&function, module, compiled.c_str());
  return handle_ = function;
}

}  // namespace cotangent::cuda
