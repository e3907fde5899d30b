#include "cotangent/cli/module_table.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cotangent/cli/module_tree.h"
#include "cotangent/core/message.h"
#include "cotangent/graph/dim_expression.h"

namespace cotangent::cli {
namespace {

constexpr size_t kMostRows = 36;
constexpr size_t kMostPorts = 6;

// The module, its output, its parameters, and the share of those that trains.
using Row = std::array<std::string, 4>;

// "22,713,216".
std::string Grouped(int64_t number) {
  std::string digits = std::to_string(number);
  for (auto end = std::ssize(digits) - 3; end > 0; end -= 3) digits.insert(end, 1, ',');
  return digits;
}

std::string Share(int64_t part, int64_t whole) {
  if (whole == 0) return "";
  if (part == 0 || part == whole) return part == 0 ? "no" : "yes";
  const int64_t percent = 100 * part / whole;
  return percent == 0 ? "<1%" : Text(percent, '%');
}

// A name from a file may hold control characters, which are spelt out.
std::string Printable(std::string_view name) {
  const std::string quoted = Quoted(name);
  return quoted.substr(1, quoted.size() - 2);
}

bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }
size_t LengthOf(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

// With dots in the place of its middle, if it has more characters than that.
std::string Shortened(std::string_view text, size_t width) {
  const size_t length = LengthOf(text);
  if (length <= width) return std::string(text);
  const size_t head = (width - 2) / 2;
  std::string kept;
  size_t position = 0;
  for (const char byte : text) {
    if (StartsCharacter(byte) && position++ == head) kept += "..";
    if (position <= head || position > length - (width - 2 - head)) kept += byte;
  }
  return kept;
}

// A size that only a run settles, or whose formula is long, is a question mark.
std::string ShapeText(const SDVariable& x) {
  constexpr size_t kLongestFormula = 28;
  if (!x.valid()) return "";
  std::vector<std::string> sizes;
  for (const Dim& size : x.shape()) {
    const std::string text = Text(size);
    const bool is_long = text.size() > kLongestFormula && !SymbolName(size);
    sizes.push_back(is_long || text.find('$') != text.npos ? "?" : text);
  }
  return Printable(Text('[', absl::StrJoin(sizes, ", "), ']'));
}

// Whether they are two layers of one stack, such as "layer.0" and "layer.1", with the same figures.
bool AreAlike(const ModuleNode& a, const ModuleNode& b) {
  const auto stem = [](const std::string& label) {
    return label.substr(0, label.find_last_not_of("0123456789") + 1);
  };
  return stem(a.label) == stem(b.label) && a.parameters == b.parameters &&
         a.trainable == b.trainable && a.class_name == b.class_name &&
         a.children.size() == b.children.size() && ShapeText(a.output) == ShapeText(b.output);
}

void AddRows(const ModuleNode& parent, int level, int levels, std::vector<Row>& rows) {
  const std::string indent(2 * static_cast<size_t>(level), ' ');
  const std::vector<ModuleNode>& modules = parent.children;
  for (auto first = modules.begin(); first != modules.end();) {
    // A module that only holds another shares its row.
    const ModuleNode* module = &*first;
    while (module->children.size() == 1 && module->children[0].parameters == module->parameters)
      module = module->children.data();
    const std::string label = module->path.substr(first->path.size() - first->label.size());
    const std::string kind = module->class_name.empty() ? "" : Text(" (", module->class_name, ')');
    rows.push_back({indent + Printable(label + kind), ShapeText(module->output),
                    Grouped(module->parameters), Share(module->trainable, module->parameters)});
    if (level + 1 < levels) AddRows(*module, level + 1, levels, rows);

    const auto end = std::find_if_not(first + 1, modules.end(),
                                      [&](const ModuleNode& x) { return AreAlike(*first, x); });
    const int64_t repeats = end - first - 1;
    if (repeats > 1) {
      rows.push_back({indent + Printable(Text(first[1].label, " to ", end[-1].label, ", alike")),
                      ShapeText(first->output), Grouped(repeats * first->parameters),
                      Share(first->trainable, first->parameters)});
    }
    first = repeats > 1 ? end : first + 1;
  }
}

// Of as many levels as fit.
std::vector<Row> RowsOf(const ModuleNode& root) {
  std::vector<Row> rows;
  for (int levels = 1;; ++levels) {
    std::vector<Row> more;
    AddRows(root, 0, levels, more);
    if (more.size() == rows.size() || (levels > 1 && more.size() > kMostRows)) break;
    rows = std::move(more);
  }
  if (rows.size() > kMostRows) {
    const size_t hidden = rows.size() - kMostRows + 1;
    const auto middle = rows.begin() + (kMostRows / 2);
    *rows.erase(middle, middle + static_cast<ptrdiff_t>(hidden) - 1) = {Text(hidden, " more")};
  }
  return rows;
}

// Cuts each long name of a size, such as "sequence_length", to its first word, if no other has
// that.
void AbbreviateSizes(const Graph& graph, std::vector<Row>& rows) {
  SymbolSet symbols;
  for (const SDVariable& x : graph.Variables(VariableKind::kPlaceholder))
    CollectSymbols(x.shape(), symbols);
  const auto word = [](const std::string& name) { return name.substr(0, name.find('_', 1)); };
  std::vector<std::pair<std::string, std::string>> shorter;
  for (const std::string& name : symbols)
    shorter.emplace_back(name,
                         std::ranges::count(symbols, word(name), word) == 1 ? word(name) : name);
  for (Row& row : rows) absl::StrReplaceAll(shorter, &row[1]);
}

using Widths = std::array<size_t, 4>;

constexpr size_t kGap = 2;

Widths WidthsOf(const std::vector<Row>& rows) {
  Widths widths = {};
  for (const Row& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], LengthOf(row[i]));
  }
  return widths;
}

size_t Total(const Widths& widths) {
  return widths[0] + widths[1] + widths[2] + widths[3] + (3 * kGap);
}

std::string Render(const std::vector<Row>& rows, size_t width) {
  constexpr size_t kNarrowest = 12;
  Widths widths = WidthsOf(rows);
  while (Total(widths) > width && std::max(widths[0], widths[1]) > kNarrowest)
    --widths[widths[0] > widths[1] ? 0 : 1];
  const std::string rule = std::string(Total(widths), '-') + '\n';
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (const size_t i : {0, 1}) {
      const std::string cell = Shortened(row[i], widths[i]);
      line += cell + std::string(widths[i] + kGap - LengthOf(cell), ' ');
    }
    absl::StrAppendFormat(&line, "%*s%*s", widths[2], row[2], widths[3] + kGap, row[3]);
    text += Text(absl::StripTrailingAsciiWhitespace(line), '\n', &row == rows.data() ? rule : "");
  }
  return text + rule;
}

std::string Ports(std::string_view title, const std::vector<SDVariable>& ports, size_t width) {
  std::string text;
  for (size_t i = 0; i < std::min(ports.size(), kMostPorts); ++i)
    text += Shortened(Printable(Text(title, ' ', ports[i].name(), ": ", ports[i].type())), width) +
            '\n';
  if (ports.size() > kMostPorts) text += Text("and ", ports.size() - kMostPorts, " more\n");
  return text;
}

}  // namespace

std::string ModuleTable(const Graph& graph, size_t width) {
  const ModuleNode root = ModuleTree(graph);
  std::vector<Row> rows = RowsOf(root);
  rows.insert(rows.begin(), {"module", "output", "parameters", "trains"});
  if (Total(WidthsOf(rows)) > width) AbbreviateSizes(graph, rows);
  return Text(rows.size() > 1 ? Render(rows, width) : "", Grouped(root.parameters),
              " parameters: ", Grouped(root.trainable), " trainable, ",
              Grouped(root.parameters - root.trainable), " frozen\n",
              Ports("input", graph.Variables(VariableKind::kPlaceholder), width),
              Ports("output", graph.Outputs(), width));
}

}  // namespace cotangent::cli
