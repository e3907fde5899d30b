// The stand-in for NVRTC. It only packs the source up: the driver compiles it, when it must run.

#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/cubin.h"
#include "cotangent/tests/cuda/stand_ins/real_nvrtc.h"

using namespace cotangent::stand_in;

struct _nvrtcProgram {
  Sources sources;
  std::string log;
  // Both are empty until it has compiled.
  std::string image;
  std::map<std::string, std::string> lowered_names;
};

namespace {

constexpr std::string_view kArchitectures[] = {"sm_75",  "sm_80",  "sm_86",  "sm_87",  "sm_88",
                                               "sm_89",  "sm_90",  "sm_90a", "sm_100", "sm_103",
                                               "sm_110", "sm_120", "sm_121"};

// Those under which the host's compiler gives the source the same meaning.
constexpr std::string_view kOptions[] = {"--std=c++20", "--fmad=false", "--generate-line-info"};

struct PackedHeader {
  std::string compressed;
  std::vector<std::string> includes;
};

// Programs have most of their headers in common.
const PackedHeader& Pack(const std::string& text) {
  auto [entry, added] = Immortal<std::map<std::string, PackedHeader>>().try_emplace(text);
  if (added) entry->second = {Compress(text), SplitIncludes(text).includes};
  return entry->second;
}

template <typename Body>
nvrtcResult NvrtcCall(const char* function, const Body& body) {
  return Call(function, NVRTC_ERROR_INTERNAL_ERROR, body);
}

_nvrtcProgram& GetProgram(nvrtcProgram program) {
  return Handles<_nvrtcProgram>::Get(program, NVRTC_ERROR_INVALID_PROGRAM, "program");
}

[[noreturn]] void Reject(_nvrtcProgram& program, nvrtcResult status, std::string log) {
  program.log = std::move(log);
  throw Refusal{status, ""};
}

void AddHeaders(_nvrtcProgram& program, const std::vector<std::string>& names, Cubin& cubin) {
  for (const std::string& name : names) {
    if (cubin.headers.contains(name)) continue;
    const auto text = program.sources.headers.find(name);
    if (text == program.sources.headers.end()) {
      Reject(program, NVRTC_ERROR_COMPILATION, Concat("error: there is no header \"", name, "\""));
    }
    const PackedHeader& header = Pack(text->second);
    cubin.headers[name] = header.compressed;
    AddHeaders(program, header.includes, cubin);
  }
}

// Removes the option that names the architecture, and returns its value.
std::string TakeArchitecture(_nvrtcProgram& program, std::vector<std::string>& options) {
  std::string architecture = "sm_75";
  std::erase_if(options, [&](const std::string& option) {
    if (!option.starts_with("--gpu-architecture=")) return false;
    architecture = option.substr(option.find('=') + 1);
    return true;
  });
  if (std::ranges::count(kArchitectures, architecture) == 0) {
    Reject(program, NVRTC_ERROR_INVALID_OPTION, "error: no cubin can be made for " + architecture);
  }
  return architecture;
}

// Needs the lock, and releases it meanwhile: the real compiler is slow.
void ConsultRealNvrtc(_nvrtcProgram& program, const std::vector<std::string>& options) {
  const char* library = std::getenv("COTANGENT_STAND_IN_REAL_NVRTC");
  if (library == nullptr || *library == '\0') return;
  TheMutex().unlock();
  const std::string log = CompileWithRealNvrtc(library, program.sources, options);
  TheMutex().lock();
  if (!log.empty()) Reject(program, NVRTC_ERROR_COMPILATION, log);
}

}  // namespace

nvrtcResult nvrtcVersion(int* major, int* minor) {
  return NvrtcCall(__func__, [&] {
    // No release has this number, so a cache keeps these images apart from real ones.
    *major = 13;
    *minor = 999;
  });
}

const char* nvrtcGetErrorString(nvrtcResult status) {
#define COTANGENT_NAME(name) \
  if (status == (name)) return #name
  COTANGENT_NAME(NVRTC_SUCCESS);
  COTANGENT_NAME(NVRTC_ERROR_OUT_OF_MEMORY);
  COTANGENT_NAME(NVRTC_ERROR_INVALID_INPUT);
  COTANGENT_NAME(NVRTC_ERROR_INVALID_PROGRAM);
  COTANGENT_NAME(NVRTC_ERROR_INVALID_OPTION);
  COTANGENT_NAME(NVRTC_ERROR_COMPILATION);
  COTANGENT_NAME(NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION);
  COTANGENT_NAME(NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION);
  COTANGENT_NAME(NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID);
  COTANGENT_NAME(NVRTC_ERROR_INTERNAL_ERROR);
#undef COTANGENT_NAME
  return "NVRTC_ERROR unknown";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name,
                               int count, const char* const* texts, const char* const* names) {
  return NvrtcCall(__func__, [&] {
    Require(
        source != nullptr && count >= 0 && (count == 0 || (texts != nullptr && names != nullptr)),
        NVRTC_ERROR_INVALID_INPUT, "the source or the headers are missing");
    Sources sources{.name = name != nullptr ? name : "default_program", .text = source};
    for (int i = 0; i < count; ++i) sources.headers.emplace(names[i], texts[i]);
    *program = Handles<_nvrtcProgram>::Add({.sources = std::move(sources)});
  });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  return NvrtcCall(__func__, [&] {
    Handles<_nvrtcProgram>::Remove(*program, NVRTC_ERROR_INVALID_PROGRAM, "program");
    *program = nullptr;
  });
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* const expression) {
  return NvrtcCall(__func__, [&] {
    Require(GetProgram(program).image.empty(), NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION,
            "the program has been compiled");
    program->sources.name_expressions.emplace_back(expression);
  });
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* given) {
  return NvrtcCall(__func__, [&] {
    const Sources& sources = GetProgram(program).sources;
    std::vector<std::string> options(given, given + count);
    Cubin cubin{.architecture = TakeArchitecture(*program, options),
                .source = sources.text,
                .name_expressions = sources.name_expressions};
    for (const std::string& option : options) {
      if (std::ranges::count(kOptions, option) == 0) {
        Reject(*program, NVRTC_ERROR_INVALID_OPTION, "error: the stand-in lacks " + option);
      }
    }
    AddHeaders(*program, SplitIncludes(sources.text).includes, cubin);
    ConsultRealNvrtc(*program, options);
    program->image = Encode(cubin);
    for (const std::string& expression : sources.name_expressions) {
      program->lowered_names[expression] = LoweredName(expression);
    }
    ++TheControls().programs_compiled;
  });
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* const expression,
                                const char** name) {
  return NvrtcCall(__func__, [&] {
    Require(!GetProgram(program).image.empty(), NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION,
            "the program has not been compiled");
    Require(program->lowered_names.contains(expression), NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID,
            expression, " was not added");
    *name = program->lowered_names[expression].c_str();
  });
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return NvrtcCall(__func__, [&] { *size = GetProgram(program).log.size() + 1; });
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  return NvrtcCall(__func__, [&] {
    const std::string& text = GetProgram(program).log;
    std::memcpy(log, text.c_str(), text.size() + 1);
  });
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return NvrtcCall(__func__, [&] { *size = GetProgram(program).image.size(); });
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  return NvrtcCall(__func__, [&] { std::ranges::copy(GetProgram(program).image, image); });
}
