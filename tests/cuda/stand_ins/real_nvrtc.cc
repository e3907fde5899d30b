#include "cotangent/tests/cuda/stand_ins/real_nvrtc.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include "cotangent/tests/cuda/stand_ins/calls.h"

#define COTANGENT_REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

namespace cotangent::stand_in {
namespace {

std::string CompileFor(const char* architecture, void* library, const Sources& sources,
                       const std::vector<std::string>& options) {
  std::vector<const char*> names, texts;
  for (const auto& [name, text] : sources.headers) {
    names.push_back(name.c_str());
    texts.push_back(text.c_str());
  }
  const std::string target = Concat("--gpu-architecture=", architecture);
  // Its cache is in the driver, behind private functions that the stand-in lacks.
  std::vector<const char*> arguments = {target.c_str(), "--no-cache"};
  for (const std::string& option : options) arguments.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  COTANGENT_REAL(nvrtcCreateProgram)(&program, sources.text.c_str(), sources.name.c_str(),
                                     names.size(), texts.data(), names.data());
  for (const std::string& expression : sources.name_expressions) {
    COTANGENT_REAL(nvrtcAddNameExpression)(program, expression.c_str());
  }
  const nvrtcResult status =
      COTANGENT_REAL(nvrtcCompileProgram)(program, arguments.size(), arguments.data());
  size_t size = 1;
  COTANGENT_REAL(nvrtcGetProgramLogSize)(program, &size);
  std::string log(size, '\0');
  COTANGENT_REAL(nvrtcGetProgramLog)(program, log.data());
  COTANGENT_REAL(nvrtcDestroyProgram)(&program);
  log.resize(log.find('\0'));

  if (status == NVRTC_SUCCESS && log.find_first_not_of(" \n") == std::string::npos) return "";
  return Concat("The real NVRTC, for ", architecture, ": ",
                COTANGENT_REAL(nvrtcGetErrorString)(status), "\n", log);
}

}  // namespace

std::string CompileWithRealNvrtc(const char* library, const Sources& sources,
                                 const std::vector<std::string>& options) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return dlerror();
  if (dlsym(handle, "nvrtcGetPTX") == nullptr) return Concat(library, " is not the real NVRTC");
  const std::string log = CompileFor("sm_80", handle, sources, options);
  return log.empty() ? CompileFor("sm_90", handle, sources, options) : log;
}

}  // namespace cotangent::stand_in
