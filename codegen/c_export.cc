#include "cotangent/codegen/c_export.h"

#include <algorithm>
#include <ranges>
#include <shared_mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "cotangent/codegen/header.h"
#include "cotangent/codegen/lowering/lowering.h"
#include "cotangent/codegen/printing/spelling.h"
#include "cotangent/codegen/request.h"
#include "cotangent/codegen/sizes/fix_sizes.h"
#include "cotangent/core/lists.h"
#include "cotangent/core/message.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/workspace.h"
#include "cotangent/executors/runtime/needs.h"
#include "cotangent/graph/op_handles.h"
#include "cotangent/graph/weights/weight_store.h"
#include "cotangent/serialization/files/atomic_file.h"

namespace cotangent {
namespace {

using codegen::Request;

void CheckName(std::string_view name) {
  if (name.empty() || absl::ascii_isdigit(name[0]) || codegen::Identifier(name) != name ||
      codegen::IsReserved(name)) {
    Fail(ErrorCode::kInvalidArgument, Quoted(name), " cannot be the name of a C function. Choose ",
         "one that starts with a letter, and that C and its library do not use.");
  }
}

Binding SizesOf(const Graph& graph, const CExportOptions& options) {
  SymbolSet known;
  for (const SDVariable& x : graph.Variables(VariableKind::kPlaceholder))
    CollectSymbols(x.shape(), known);
  Binding sizes;
  for (const auto& [name, size] : options.sizes) {
    if (!known.contains(name)) {
      Fail(ErrorCode::kNotFound, "no input has a size named ", Quoted(name), "; the names are ",
           Bracketed(known), ".", DidYouMean(name, {known.begin(), known.end()}));
    }
    if (size < 0)
      Fail(ErrorCode::kInvalidArgument, "the size ", Quoted(name), " cannot be ", size, ".");
    sizes.emplace(name, size);
  }
  return sizes;
}

// Its inputs are those of the request that it reads, and then the state.
Function FunctionOf(const Request& request, const Binding& sizes) {
  const Ir& ir = *request.ir;
  Function function = {.ir = request.ir, .updates = request.updates};
  for (const auto& [y, name] : request.outputs) function.outputs.push_back(y.id());
  const Needs needs(ir, kRootRegion, function.Results());
  SymbolSet open = needs.symbols;
  for (const SDVariable& x : request.inputs) {
    if (!needs.values.contains(x.id())) continue;
    function.inputs.push_back(x.id());
    CollectSymbols(x.shape(), open);
  }
  for (const ValueId id : ir.sources()) {
    if (needs.values.contains(id) && !ir.value(id).array &&
        std::ranges::count(function.inputs, id) == 0) {
      Fail(ErrorCode::kInvalidArgument, "the outputs depend on the placeholder ",
           Quoted(ir.value(id).name), ", which is not among the inputs.");
    }
  }
  std::erase_if(
      open, [&](const std::string& name) { return IsValueSymbol(name) || sizes.contains(name); });
  if (!open.empty()) {
    Fail(ErrorCode::kInvalidArgument, "C needs a number for each size, and there is none for ",
         Bracketed(open), ".\nGive them in CExportOptions::sizes, or as in --size ", *open.begin(),
         "=1.");
  }
  for (const auto& [x, name] : request.state) function.inputs.push_back(x.id());
  return function;
}

// Lists the arrays, and returns the pointer to each of the function's inputs.
std::vector<std::string> DescribeArrays(const Request& request, const Function& function,
                                        const Function& fixed, CFunction& result) {
  const auto shape_of = [&](ValueId id) { return ToShape(fixed.ir->value(id).type.shape); };
  size_t next = 0;
  for (const SDVariable& x : request.inputs) {
    CArray& array = result.inputs.emplace_back(CArray{x.name(), "", x.dtype()});
    if (next < function.inputs.size() && function.inputs[next] == x.id())
      array.shape = shape_of(fixed.inputs[next++]);
  }
  for (const auto& [y, name] : request.outputs)
    result.outputs.push_back({name, "", y.dtype(), shape_of(fixed.outputs[result.outputs.size()])});
  for (const auto& [x, name] : request.state)
    result.state.push_back({name, "", x.dtype(), ToShape(x.shape())});
  codegen::ChooseIdentifiers(result);

  std::vector<std::string> pointers;
  for (const CArray& x : result.inputs) {
    if (x.shape) pointers.push_back(x.identifier);
  }
  for (const CArray& x : result.state) pointers.push_back("state->" + x.identifier);
  return pointers;
}

bool HasAngles(const Ir& ir) {
  return std::ranges::any_of(std::views::iota(0, ir.node_count()),
                             [&](NodeId id) { return ir.node(id).op->name == ops::kAtan2; });
}

struct Printed {
  CFunction function;
  int64_t code_length;  // Of the source without its tables.
};

Printed Print(const Request& request, std::string_view name, std::string_view header_file,
              const codegen::SizeOptions& options, double scalar_instruction_ns,
              codegen::Obstacles& obstacles) {
  CFunction result = {std::string(name)};
  const Function function = FunctionOf(request, options.sizes);
  const Function fixed = codegen::FixSizes(function, options, obstacles, result.bounds_loops);
  const std::vector<std::string> inputs = DescribeArrays(request, function, fixed, result);
  std::vector<std::string> outputs;
  outputs.reserve(result.outputs.size());
  for (const CArray& y : result.outputs) outputs.push_back(y.identifier);

  codegen::Context context = {codegen::SourceFile(result.name), obstacles, scalar_instruction_ns,
                              HasAngles(*fixed.ir)};
  codegen::Body body;
  // A caller's array of that many bytes must not be empty, and `aligned_alloc` wants a multiple.
  const int64_t arena_bytes = codegen::PrintFunction(context, fixed, inputs, outputs, body);
  result.work_bytes = RoundUp(std::max<int64_t>(arena_bytes, 1), 64);
  std::vector<NDArray> initial;
  initial.reserve(request.state.size());
  for (const auto& [x, unused] : request.state)
    initial.push_back(request.ir->value(x.id()).array.value());
  const std::string entry_points =
      absl::StrCat("\n",
                   absl::StrReplaceAll(body.Definition(codegen::ParametersOf(result), true),
                                       {{"$N", result.name}}),
                   codegen::InitializerOf(result, initial, context.file),
                   codegen::ErrorFunctionOf(context.file));

  const int64_t code_length = context.file.code_length() + std::ssize(entry_points);
  result.table_bytes = context.file.table_bytes();
  result.header = codegen::HeaderOf(result);
  result.source = std::move(context.file).Definitions() + entry_points;
  result.source.insert(0, absl::StrCat("#include \"", header_file,
                                       "\"\n\n#include <math.h>\n#include <stddef.h>\n\n"));
  return {std::move(result), code_length};
}

// A loop in C is no faster for each element than unrolled code, in which constants fold. So the
// first attempt unrolls nearly all that it can. But a C compiler needs minutes for megabytes of
// such code, so while it is long, less is unrolled.
CFunction PrintShortEnough(bool unrolls, absl::FunctionRef<Printed(double)> print) {
  constexpr int64_t kLongCode = 400'000;
  Printed best = print(unrolls ? 0.05 : 0);
  for (const double scalar_instruction_ns : {0.5, 0.0}) {
    if (!unrolls || best.code_length <= kLongCode) break;
    Printed other = print(scalar_instruction_ns);
    if (other.code_length < best.code_length * 3 / 4) best = std::move(other);
  }
  return std::move(best.function);
}

CFunction Export(const Graph& graph, std::string_view name, std::string_view header_file,
                 const CExportOptions& options) {
  CheckName(name);
  if (options.max_iterations < 1)
    Fail(ErrorCode::kInvalidArgument, "max_iterations must be at least 1, not ",
         options.max_iterations, ".");
  const Workspace::Pause on_the_heap;
  WeightStore& weights = graph.ir().weights();
  const RecordLock between_steps(weights);
  const Request request = codegen::RequestOf(graph, options);
  const std::shared_lock lock(weights.mutex());
  weights.device_copies().BringAllToHost();
  codegen::Obstacles obstacles;
  CFunction result;
  try {
    const codegen::SizeOptions sizes = {SizesOf(graph, options), options.max_iterations,
                                        request.training};
    result = PrintShortEnough(options.unroll, [&](double scalar_instruction_ns) {
      return Print(request, name, header_file, sizes, scalar_instruction_ns, obstacles);
    });
  } catch (const Error&) {
    // What stands in for an obstacle may itself cause an error.
    if (obstacles.empty()) throw;
  }
  obstacles.ThrowIfAny();
  return result;
}

}  // namespace

CFunction ToC(const Graph& graph, std::string_view name, const CExportOptions& options) {
  return Export(graph, name, absl::StrCat(name, ".h"), options);
}

CFunction SaveC(const Graph& graph, const std::filesystem::path& path,
                const CExportOptions& options) {
  const std::filesystem::path header = std::filesystem::path(path).replace_extension(".h");
  const std::string header_file = header.filename().string();
  const auto breaks_include = [](char c) {
    return c == '"' || c == '\\' || c == '?' || absl::ascii_iscntrl(c);
  };
  if (path.extension() != ".c" || std::ranges::any_of(header_file, breaks_include)) {
    Fail(ErrorCode::kInvalidArgument, Quoted(path.string()), ": the name of a C file ends in .c, ",
         "and has no quote, backslash, question mark or control character.");
  }
  CheckWritable(path);
  CheckWritable(header);
  CFunction function =
      Export(graph, codegen::Identifier(path.stem().string()), header_file, options);
  WriteAtomically(path, [&](ByteSink sink) { sink(function.source); });
  WriteAtomically(header, [&](ByteSink sink) { sink(function.header); });
  return function;
}

}  // namespace cotangent
