#include "cotangent/codegen/header.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/core/version.h"

namespace cotangent::codegen {
namespace {

// $C is the name in capitals.
constexpr std::string_view kHeader = R"(/* Written by Cotangent $VERSION. It needs C99 and libm. */

#ifndef $C_H_
#define $C_H_

#include <stdbool.h>
#include <stdint.h>

/* The memory that a call works in. */
#define $C_WORK_BYTES $WORK

/* The number of elements of each array. */
$COUNTS
#ifdef __cplusplus
extern "C" {
#endif
$STATE
/* Arrays are dense in C order. No output may overlap another argument.
 *
$ARGUMENTS *
 * `work` has $C_WORK_BYTES bytes and is aligned to 64. It keeps nothing from one call to the
 * next, and calls that run at the same time each need their own.
 *
 * Returns 0, or the status of a check that has failed. The outputs then mean nothing. */
int $N($PARAMETERS);

/* What a status means. */
const char* $N_error(int status);

#ifdef __cplusplus
}
#endif

#endif
)";

constexpr std::string_view kState = R"(
/* What training changes. A step that fails leaves it as it was. */
typedef struct $N_state {
$MEMBERS} $N_state;

/* Gives the state the values that it had when this file was written. */
void $N_init($N_state* state);
)";

std::string Description(const CArray& array) {
  return Text(StringLiteral(array.name), ", ", array.dtype,
              array.shape ? Bracketed(*array.shape) : ", which is not read and may be null");
}

}  // namespace

void ChooseIdentifiers(CFunction& function) {
  constexpr size_t kLongest = 48;
  std::set<std::string> taken;
  const auto choose = [&](std::vector<CArray>& arrays, std::string_view prefix) {
    for (CArray& array : arrays) {
      const std::string words =
          Identifier(absl::StrCat(prefix, "_", array.name)).substr(0, kLongest);
      const std::string stem(absl::StripSuffix(words, "_"));
      array.identifier = stem;
      for (int i = 2;
           array.identifier == function.name || array.identifier.starts_with(function.name + "_") ||
           !taken.insert(absl::AsciiStrToUpper(array.identifier)).second;
           ++i) {
        array.identifier = absl::StrCat(prefix, i, stem.substr(prefix.size()));
      }
    }
  };
  choose(function.inputs, "in");
  choose(function.outputs, "out");
  choose(function.state, "of");
}

std::vector<Body::Parameter> ParametersOf(const CFunction& function) {
  std::vector<Body::Parameter> parameters;
  parameters.reserve(function.inputs.size());
  for (const CArray& x : function.inputs)
    parameters.push_back({"const " + StorageType(x.dtype) + "*", x.identifier});
  for (const CArray& y : function.outputs)
    parameters.push_back({StorageType(y.dtype) + "*", y.identifier});
  if (!function.state.empty()) parameters.push_back({function.name + "_state*", "state"});
  parameters.push_back({"void*", "work"});
  return parameters;
}

std::string HeaderOf(const CFunction& function) {
  const std::string capitals = absl::AsciiStrToUpper(function.name);
  std::string counts;
  std::string arguments;
  for (const std::vector<CArray>* arrays : {&function.inputs, &function.outputs}) {
    for (const CArray& array : *arrays) {
      absl::StrAppend(&arguments, " *   ", array.identifier, ": ", Description(array), "\n");
      if (!array.shape) continue;
      absl::StrAppend(&counts, "#define ", capitals, "_", absl::AsciiStrToUpper(array.identifier),
                      "_COUNT ", ElementCount(*array.shape), "\n");
    }
  }
  std::string members;
  for (const CArray& array : function.state) {
    absl::StrAppend(&members, "  ", StorageType(array.dtype), " ", array.identifier, "[",
                    std::max<int64_t>(ElementCount(array.shape.value()), 1), "]; /* ",
                    Description(array), " */\n");
  }
  std::vector<std::string> parameters;
  for (const auto& [type, name] : ParametersOf(function)) parameters.push_back(type + " " + name);
  const std::string state =
      absl::StrReplaceAll(kState, {{"$N", function.name}, {"$MEMBERS", members}});
  return absl::StrReplaceAll(kHeader, {{"$VERSION", Text(Version())},
                                       {"$C", capitals},
                                       {"$N", function.name},
                                       {"$WORK", absl::StrCat(function.work_bytes)},
                                       {"$COUNTS", counts},
                                       {"$STATE", function.state.empty() ? "" : state},
                                       {"$ARGUMENTS", arguments},
                                       {"$PARAMETERS", absl::StrJoin(parameters, ", ")}});
}

std::string InitializerOf(const CFunction& function, const std::vector<NDArray>& initial,
                          SourceFile& file) {
  if (initial.empty()) return "";
  Statements body;
  for (size_t i = 0; i < initial.size(); ++i) {
    const NDArray& array = initial[i];
    const Array member = {"state->" + function.state[i].identifier, array.dtype(),
                          Layout::Dense(array.shape())};
    if (Identical(array, NDArray::Zeros(array.shape(), array.dtype()))) {
      body.Clear(member);
    } else {
      body.Copy({file.Table(array, function.state[i].name), member.dtype, member.layout}, member);
    }
  }
  return absl::StrCat("\nvoid ", function.name, "_init(", function.name, "_state* state) {\n",
                      body.text(), "}\n");
}

std::string ErrorFunctionOf(const SourceFile& file) {
  Statements body;
  body.Open("switch (status)");
  body.Line("case 0: return \"no error\";");
  for (size_t i = 0; i < file.failures().size(); ++i)
    body.Line("case ", i + 1, ": return ", StringLiteral(file.failures()[i]), ";");
  body.Line("default: return \"no such status\";");
  body.Close();
  return absl::StrCat("\nconst char* ", file.name(), "_error(int status) {\n", body.text(), "}\n");
}

}  // namespace cotangent::codegen
