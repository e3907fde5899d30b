// The program reads each call's inputs from standard input, and writes to standard output the
// message of its status, its outputs and its state.

#include "cotangent/validation/c_check.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cotangent/core/compare.h"
#include "cotangent/core/message.h"
#include "cotangent/executors/eager/array_math.h"
#include "cotangent/graph/dim_expression.h"
#include "cotangent/serialization/files/byte_sink.h"
#include "cotangent/validation/checks/derivatives.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;

// Memory starts as NaN, so that a read of what was never written shows.
constexpr std::string_view kSupport = R"(
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kFence = 64 };

static char* check_blocks; /* Each starts with the address of the one before. */

static void* check_allocate(size_t bytes) {
  char* const block = malloc(bytes + 3 * kFence);
  if (!block) fputs("there is not enough memory.\n", stderr), exit(1);
  memset(block, 0xFF, bytes + 3 * kFence);
  memcpy(block, &check_blocks, sizeof(char*));
  check_blocks = block;
  return block + 2 * kFence - (uintptr_t)block % kFence;
}

static void check_free(void) {
  for (char* block; (block = check_blocks) != NULL; free(block))
    memcpy(&check_blocks, block, sizeof(char*));
}

static void* check_read(size_t bytes) {
  void* const array = check_allocate(bytes);
  if (fread(array, 1, bytes, stdin) != bytes) fputs("an input is cut short.\n", stderr), exit(1);
  return array;
}

static void check_fence(const void* array, size_t bytes) {
  for (int i = 0; i < kFence; ++i) {
    if (((const unsigned char*)array)[bytes + i] != 0xFF)
      fputs("the function wrote past the end of an array.\n", stderr), exit(1);
  }
}
)";

int64_t BytesOf(const CArray& array) {
  return ElementCount(array.shape.value()) * SizeOf(array.dtype);
}

std::string CallerOf(const CCall& call) {
  const CFunction& function = call.function;
  std::string before;
  std::string arguments;
  std::string after;
  const auto allocate = [&](const std::string& name, int64_t bytes, const char* how = "allocate") {
    absl::StrAppend(&before, "  void* const ", name, " = check_", how, "(", bytes, ");\n");
    absl::StrAppend(&after, "  check_fence(", name, ", ", bytes, ");\n");
  };
  for (const CArray& x : function.inputs) {
    if (x.shape) allocate(x.identifier, BytesOf(x), "read");
    absl::StrAppend(&arguments, x.shape ? x.identifier : "NULL", ", ");
  }
  for (const CArray& y : function.outputs) {
    allocate(y.identifier, BytesOf(y));
    absl::StrAppend(&arguments, y.identifier, ", ");
    absl::StrAppend(&after, "  fwrite(", y.identifier, ", 1, ", BytesOf(y), ", stdout);\n");
  }
  allocate("work", function.work_bytes);
  if (!function.state.empty()) {
    before += "  static $N_state state;\n  $N_init(&state);\n";
    arguments += "&state, ";
  }
  for (const CArray& x : function.state)
    absl::StrAppend(&after, "  fwrite(state.", x.identifier, ", 1, ", BytesOf(x), ", stdout);\n");
  const std::string text = absl::StrCat(
      "\nstatic void check_$N(void) {\n", before, "  int status = 0;\n  for (int i = 0; i < ",
      call.repeats, " && status == 0; ++i) status = $N(", arguments, "work);\n",
      "  fputs(status == 0 ? \"\" : $N_error(status), stdout);\n  putchar(0);\n", after,
      "  check_free();\n}\n");
  return absl::StrReplaceAll(text, {{"$N", function.name}});
}

NDArray FeedFor(const CArray& input, const Feeds& feeds) {
  const auto feed = feeds.find(input.name);
  if (feed == feeds.end())
    Fail(ErrorCode::kNotFound, "there is no feed for ", Quoted(input.name), ".");
  if (feed->second.dtype() != input.dtype || feed->second.shape() != input.shape) {
    Fail(ErrorCode::kShapeMismatch, "the C function takes ", Quoted(input.name), " as ",
         input.dtype, Bracketed(input.shape.value()), ", and not as ", feed->second.dtype(),
         Bracketed(feed->second.shape()), ".");
  }
  return feed->second.To(Device::kCpu).Contiguous();
}

void WriteProgram(const std::vector<CCall>& calls, const fs::path& folder) {
  std::ofstream source(folder / "check.c");
  std::ofstream inputs(folder / "inputs", std::ios::binary);
  // Each header stands in the place of the line that includes it.
  for (const CCall& call : calls) {
    const std::string_view text = call.function.source;
    source << call.function.header << text.substr(text.find('\n'));
    for (const CArray& input : call.function.inputs) {
      if (input.shape) inputs << cotangent::BytesOf(FeedFor(input, call.feeds));
    }
  }
  source << kSupport;
  for (const CCall& call : calls) source << CallerOf(call);
  source << "\nint main(void) {\n  (void)check_read;\n";
  for (const CCall& call : calls) source << "  check_" << call.function.name << "();\n";
  source << "  return 0;\n}\n";
  if (!source.flush() || !inputs.flush()) Fail(ErrorCode::kIo, "cannot write to ", folder, ".");
}

std::string ForShell(const fs::path& path) {
  return "'" + absl::StrReplaceAll(path.string(), {{"'", "'\\''"}}) + "'";
}

void Execute(const std::string& command, const fs::path& folder, std::string_view what) {
  constexpr size_t kMostShown = 3000;
  const std::string logged = command + " 2>" + ForShell(folder / "log");
  // NOLINTNEXTLINE(concurrency-mt-unsafe, bugprone-command-processor): the user's own command.
  if (std::system(logged.c_str()) == 0) return;
  std::ifstream log(folder / "log");
  const std::string words(std::istreambuf_iterator<char>(log), {});
  Fail(ErrorCode::kIo, what, " failed:\n", words.substr(0, kMostShown));
}

std::vector<NDArray> ReadArrays(std::istream& in, const std::vector<CArray>& arrays) {
  std::vector<NDArray> values;
  for (const CArray& array : arrays) {
    const NDArray& value = values.emplace_back(NDArray::Empty(array.shape.value(), array.dtype));
    if (!in.read(static_cast<char*>(value.raw_data()), value.bytes()))
      Fail(ErrorCode::kIo, "the compiled C gave too little output.");
  }
  return values;
}

std::map<std::string, int64_t> SizesOfFeeds(const Graph& graph, const Feeds& feeds) {
  std::map<std::string, int64_t> sizes;
  for (const SDVariable& x : graph.Variables(VariableKind::kPlaceholder)) {
    const auto feed = feeds.find(x.name());
    if (feed == feeds.end() || feed->second.rank() != x.rank()) continue;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (const auto symbol = SymbolName(x.dim(axis)))
        sizes.emplace(*symbol, feed->second.dim(axis));
    }
  }
  return sizes;
}

}  // namespace

std::vector<CResult> RunC(const std::vector<CCall>& calls, const CToolchain& toolchain) {
  if (calls.empty()) return {};
  std::string name = fs::temp_directory_path() / "cotangent-c-XXXXXX";
  if (!mkdtemp(name.data())) Fail(ErrorCode::kIo, "cannot make the folder ", name, ".");
  const fs::path folder = name;
  const absl::Cleanup remove = [&] {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  };
  WriteProgram(calls, folder);
  const std::string program = ForShell(folder / "check");
  Execute(absl::StrCat(toolchain.compiler, " -std=c99 -pedantic -Wall -Wextra -Werror ",
                       ForShell(folder / "check.c"), " -lm -o ", program),
          folder, "the C compiler");
  Execute(absl::StrCat(toolchain.emulator, " ", program, " <", ForShell(folder / "inputs"), " >",
                       ForShell(folder / "outputs")),
          folder, "the compiled C");

  std::ifstream outputs(folder / "outputs", std::ios::binary);
  std::vector<CResult> results;
  for (const CCall& call : calls) {
    CResult& result = results.emplace_back();
    if (std::string message; std::getline(outputs, message, '\0') && !message.empty())
      result.failure = message;
    result.outputs = ReadArrays(outputs, call.function.outputs);
    result.state = ReadArrays(outputs, call.function.state);
  }
  return results;
}

// The reference executor computes each op in float64, and C in the type of the arrays. Sums may
// cancel, so a part of the bound follows the largest element. A result that is all cancellation, as
// the gradient of a key's bias is, has no digits to compare; the CPU's own kernels show that.
std::vector<std::string> DifferencesFromReference(const Graph& graph, const Feeds& feeds,
                                                  const std::vector<SDVariable>& outputs,
                                                  const std::vector<NDArray>& actual) {
  const std::vector<NDArray> expected =
      Session(graph, {.device = Device::kReference}).Eval(feeds, outputs);
  std::vector<NDArray> tuned;
  std::vector<std::string> differences;
  for (size_t i = 0; i < expected.size(); ++i) {
    const int64_t bytes = SizeOf(expected[i].dtype());
    const double share = bytes == 8 ? 1e-10 : bytes == 4 ? 2e-5 : 0x1p-6;
    Tolerance tolerance = {share, share * Magnitude(expected[i])};
    if (AllClose(actual[i], expected[i], tolerance)) continue;
    if (tuned.empty()) tuned = Session(graph).Eval(feeds, outputs);
    tolerance.absolute +=
        8 * Magnitude(tuned[i].Cast(DataType::kFloat64) - expected[i].Cast(DataType::kFloat64));
    if (const auto difference = DescribeDifference(actual[i], expected[i], tolerance))
      differences.push_back(Text(Quoted(outputs[i].name()), ": ", *difference));
  }
  return differences;
}

std::vector<std::string> CheckC(const Graph& graph, const Feeds& feeds, CExportOptions options,
                                const CToolchain& toolchain) {
  if (options.training_step)
    Fail(ErrorCode::kInvalidArgument, "CheckC cannot take a training step. Use RunC for that.");
  if (options.outputs.empty()) options.outputs = graph.Outputs();
  options.sizes.merge(SizesOfFeeds(graph, feeds));
  CCall call = {ToC(graph, "checked", options), feeds};
  for (const SDVariable& x : options.inputs.value_or(std::vector<SDVariable>())) {
    if (x.kind() == VariableKind::kVariable) call.feeds.emplace(x.name(), x.value());
  }
  const CResult result = RunC({std::move(call)}, toolchain).front();
  if (result.failure) return {"the C function failed: " + *result.failure};
  return DifferencesFromReference(graph, feeds, options.outputs, result.outputs);
}

}  // namespace cotangent
