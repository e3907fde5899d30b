#include "cotangent/validation/source.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/op_descriptor.h"
#include "cotangent/graph/passes/dependencies.h"
#include "cotangent/ops/rules/custom_registry.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/validation/checks/derivatives.h"
#include "cotangent/validation/checks/reproducer.h"

namespace cotangent {
namespace {

// A string literal of printable ASCII on one line, and so safe in a `//` comment too. Question
// marks are escaped, since a pair of them may start a trigraph.
std::string StringLiteral(std::string_view text) {
  return Text('"', absl::StrReplaceAll(absl::CEscape(text), {{"?", "\\?"}}), '"');
}

// Each overload gives an expression for its argument.

std::string Code(bool flag) { return flag ? "true" : "false"; }
std::string Code(uint64_t natural) { return Text(natural, 'u'); }

std::string Code(int64_t integer) {
  return integer == std::numeric_limits<int64_t>::min() ? "INT64_MIN" : Text(integer);
}

std::string Code(double real) {
  if (!std::isfinite(real)) return std::isnan(real) ? "NAN" : real > 0 ? "INFINITY" : "-INFINITY";
  const std::string digits = absl::StrFormat("%.17g", real);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string Code(const std::string& text) {
  constexpr size_t kBytesInLine = 64;
  std::string code;
  for (size_t at = 0; at == 0 || at < text.size(); at += kBytesInLine) {
    code += Text(at == 0 ? "" : "\n      ", StringLiteral(text.substr(at, kBytesInLine)));
  }
  return text.find('\0') == std::string::npos ? code
                                              : Text("std::string(", code, ", ", text.size(), ')');
}

std::string Code(DataType dtype) {
  std::string name(NameOf(dtype));
  const int capitals = name.starts_with('u') || name.starts_with("bf") ? 2 : 1;
  std::transform(name.begin(), name.begin() + capitals, name.begin(), absl::ascii_toupper);
  return "DataType::k" + name;
}

template <typename T>
std::string Code(const std::vector<T>& items) {
  std::string code = "{";
  for (size_t i = 0; i < items.size(); ++i)
    code += Text(i == 0 ? "" : i % 6 == 0 ? ",\n      " : ", ", Code(items[i]));
  return code + '}';
}

std::string Code(const NDArray& array) {
  const DataType dtype = array.dtype();
  const auto from = [&]<typename T>(T, std::string_view type) {
    return Text("NDArray::From<", type, ">(", Code(array.shape()), ", ", Code(array.ToVector<T>()),
                ").Cast(", Code(dtype), ')');
  };
  if (dtype == DataType::kString)
    return Text("NDArray::FromStrings(", Code(array.shape()), ", std::vector<std::string>",
                Code(array.ToStrings()), ')');
  return IsFloat(dtype)      ? from(double{}, "double")
         : IsUnsigned(dtype) ? from(uint64_t{}, "uint64_t")
                             : from(int64_t{}, "int64_t");
}

// The statements that define `graph` and `feeds`.
class Setup {
 public:
  Setup(const Graph& graph, const Feeds& feeds, const Variables& outputs) : ir_(graph.ir()) {
    const std::vector<ValueId> ends = IdsOf(outputs);
    const std::vector<NodeId> nodes = NodesInUse(ir_, ir_.region(kRootRegion).nodes, ends);
    const auto is_plain = [&](NodeId id) {
      return ir_.node(id).regions.empty() && !ir_.node(id).op->defines_symbols;
    };
    for (const auto& [name, feed] : feeds) {
      const Dims& shape = graph.Get(name).shape();
      for (int axis = 0; axis < std::min<int>(feed.rank(), std::ssize(shape)); ++axis) {
        if (const auto symbol = SymbolName(shape[axis])) sizes_.emplace(*symbol, feed.dim(axis));
      }
    }
    std::set<std::string> ops;
    CollectOps(outputs, std::nullopt, ops);
    for (const std::string& op : ops) {
      if (FindCustomOp(op))
        note_ += Text("// Link this with the source that registers ", StringLiteral(op), ".\n");
    }
    if (std::ranges::all_of(nodes, is_plain)) {
      Build(nodes, ends, feeds);
    } else {
      out_ << "  Graph graph = Deserialize(" << Code(Serialize(graph)) << ");\n";
    }
    out_ << "  Feeds feeds;\n";
    for (const auto& [name, feed] : feeds)
      out_ << "  feeds[" << Code(name) << "] = " << Code(feed) << ";\n";
  }

  std::string Program(const std::string& ending) const {
    return Text(note_,
                "#include <cotangent/cotangent.h>\n\n#include <cmath>\n#include <iostream>\n\n",
                "int main() {\n  using namespace cotangent;\n", out_.str(), ending, "}\n");
  }

 private:
  void Build(std::span<const NodeId> nodes, std::span<const ValueId> ends, const Feeds& feeds) {
    const std::vector<ValueId> used = OuterValues(ir_, nodes, ends);
    out_ << "  Graph graph;\n";
    for (const SDVariable& x : ir_.Handles(ir_.sources())) {
      if (std::ranges::binary_search(used, x.id()) || feeds.contains(x.name())) AddSource(x);
    }
    for (const NodeId id : nodes) AddNode({ir_, ir_.node(id)});
  }

  void AddSource(const SDVariable& x) {
    out_ << "  const SDVariable v" << x.id() << " = graph.";
    if (x.kind() == VariableKind::kPlaceholder) {
      out_ << "Placeholder(" << Code(x.name()) << ", " << Code(x.dtype()) << ", "
           << AttributeCode(x.shape()) << ");\n";
    } else if (x.kind() == VariableKind::kConstant) {
      out_ << "Constant(" << Code(x.name()) << ", " << Code(x.value()) << ");\n";
    } else {
      out_ << "Variable(" << Code(x.name()) << ", " << Code(x.value())
           << ", {.trainable = " << Code(x.trainable()) << "});\n";
    }
    expressions_[x.id()] = Text('v', x.id());
  }

  void AddNode(const NodeView& op) {
    std::vector<std::string> inputs;
    std::vector<std::string> attributes;
    for (const ValueId id : op.node().inputs) inputs.push_back(expressions_.at(id));
    for (const auto& [name, attribute] : op.attributes()) {
      attributes.push_back(Text(
          '{', Code(name), ", ",
          std::visit([this](const auto& value) { return AttributeCode(value); }, attribute), '}'));
    }
    const std::string results = Text('v', op.output().id());
    out_ << "  const auto " << results << " = ApplyOp(graph, " << Code(op.descriptor().name)
         << ", {" << absl::StrJoin(inputs, ", ") << "}, {" << absl::StrJoin(attributes, ", ")
         << "});\n";
    for (int i = 0; i < op.output_count(); ++i) {
      const std::string& output = expressions_[op.output(i).id()] = Text(results, '[', i, ']');
      out_ << "  " << output << ".Rename(" << Code(op.output(i).name()) << ");\n";
    }
  }

  std::string AttributeCode(const auto& value) const { return Code(value); }
  std::string AttributeCode(int64_t integer) const { return Text("int64_t{", Code(integer), '}'); }
  std::string AttributeCode(const std::string& text) const {
    return Text("std::string(", Code(text), ')');
  }
  std::string AttributeCode(const Dim& dim) const {
    return Text("Dim(", Code(Substitute(dim, sizes_).value()), ')');
  }
  std::string AttributeCode(const Dims& dims) const {
    return "Dims" + Code(ToShape(Substitute(dims, sizes_)));
  }

  const Ir& ir_;
  Binding sizes_;
  std::map<ValueId, std::string> expressions_;
  std::string note_;
  std::ostringstream out_;
};

bool IsTooLarge(const Graph& graph, const TestRequest& request) {
  constexpr int64_t kMostElements = 1 << 20;
  int64_t elements = 0;
  for (const auto& [name, feed] : request.feeds) elements += feed.size();
  for (const ValueId id : graph.ir().sources()) {
    if (const std::optional<NDArray>& array = graph.ir().value(id).array) elements += array->size();
  }
  return elements > kMostElements;
}

// The calls that make a new `test` like the request.
std::string Calls(const TestRequest& request) {
  const auto get = [](const std::string& name) { return Text("graph.Get(", Code(name), ')'); };
  const auto tolerance = [](Tolerance given) {
    return Code(std::vector{given.relative, given.absolute});
  };
  std::string calls;
  const auto call = [&](const auto&... parts) { calls += Text("  test.", parts..., ";\n"); };

  call("Feed(feeds).Seed(", Code(request.seed), ").UpToOrder(", request.order, ')');
  if (request.training) call("InTraining()");
  if (request.device == Device::kCuda) call("On(Device::kCuda)");
  for (const Expectation& expectation : request.expectations) {
    if (expectation.judge) {
      calls += Text("  // A function of the test's own judges ",
                    StringLiteral(expectation.variable), ".\n");
    } else {
      call("Expect(", get(expectation.variable), ", ", Code(expectation.value), ", ",
           tolerance(expectation.tolerance), ')');
    }
  }
  constexpr std::array kStages = {"kFiniteDifferences", "kRoundTrip", "kTunedExecutor",
                                  "kForwardMode"};
  for (const TestCase::Stage stage : request.skipped)
    call("Skip(TestCase::Stage::", kStages[static_cast<size_t>(stage)], ')');
  if (request.order == 0) return calls;

  for (const std::string& loss : request.losses) call("CheckGradientsOf(", get(loss), ')');
  std::vector<std::string> inputs(request.inputs.size());
  std::ranges::transform(request.inputs, inputs.begin(), get);
  call("WithRespectTo({", absl::StrJoin(inputs, ", "), "})");
  for (const auto& [name, mask] : request.masks) call("Mask(", get(name), ", ", Code(mask), ')');
  const bool spaced = request.sampling == TestCase::Sampling::kEvenlySpaced;
  call("MaxElementsPerVariable(", request.max_elements,
       spaced ? ", TestCase::Sampling::kEvenlySpaced)" : ")");
  if (request.directions > 0) call("ByProjection(", request.directions, ')');
  const std::optional<double>& step = request.differences.step;
  call("FiniteDifferences({", step ? Code(*step) : "std::nullopt", ", ",
       tolerance(request.differences.tolerance), "})");
  return calls;
}

}  // namespace

std::string SourceOfRun(const Graph& graph, const Feeds& feeds, const Variables& outputs) {
  Names names;
  for (const SDVariable& y : outputs)
    names.push_back(graph.ir().value(graph.ir().RootIdOf(y)).name);
  return Setup(graph, feeds, outputs)
      .Program(Text(
          "  for (const auto& [name, value] : Session(graph).Run(feeds, std::vector<std::string>",
          Code(names), ")) {\n", "    std::cout << name << \" =\\n\" << value << '\\n';\n  }\n"));
}

std::string SourceOfTest(const Graph& graph, const TestRequest& request) {
  if (IsTooLarge(graph, request)) return "";
  Names needed = request.results;
  needed.insert(needed.end(), request.inputs.begin(), request.inputs.end());
  return Setup(graph, request.feeds, Lookup(graph, needed))
      .Program(Text("  TestCase test(graph);\n", Calls(request),
                    "  const ValidationReport report = OpValidation::Validate(test);\n",
                    "  std::cout << report << '\\n';\n  return report.ok() ? 0 : 1;\n"));
}

}  // namespace cotangent
