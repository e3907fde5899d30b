#include "cotangent/ops/linalg/einsum_equation.h"

#include <algorithm>
#include <map>

#include "cotangent/core/message.h"

namespace cotangent {
namespace {

using Labels = EinsumEquation::Labels;
// How often the operands use each label.
using Counts = std::map<int, int>;

constexpr std::string_view kDots = "...";

bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// `dotted` is the number of axes that "..." stands for.
Labels ReadLabels(std::string_view text, int dotted) {
  Labels labels;
  const size_t dots = text.find(kDots);
  for (size_t i = 0; i < text.size(); ++i) {
    if (i == dots) {
      for (int label = -dotted; label < 0; ++label) labels.push_back(label);
      i += kDots.size() - 1;
    } else if (IsLetter(text[i])) {
      labels.push_back(text[i]);
    } else {
      Fail(ErrorCode::kInvalidArgument, Quoted(text), " may hold only letters and one \"...\".");
    }
  }
  return labels;
}

Labels ReadOperand(std::string_view text, const SDVariable& x) {
  Labels labels = ReadLabels(text, x.rank() - static_cast<int>(ReadLabels(text, 0).size()));
  if (std::ssize(labels) != x.rank()) {
    Fail(ErrorCode::kShapeMismatch, Quoted(text), " labels ", labels.size(), " axes, but ", x,
         ".\nGive each axis a letter, or let \"...\" stand for some.");
  }
  return labels;
}

Labels ReadOutput(std::string_view text, const Counts& counts) {
  Labels labels = ReadLabels(text, counts.empty() ? 0 : -counts.begin()->first);
  for (const int label : labels) {
    if (!counts.contains(label) || std::ranges::count(labels, label) > 1) {
      Fail(ErrorCode::kInvalidArgument, "the output ", counts.contains(label) ? "repeats " : "has ",
           EinsumEquation::Name(label), ".\nIt may have each of the operands' letters once.");
    }
  }
  return labels;
}

Labels ImplicitOutput(const Counts& counts) {
  Labels labels;
  for (const auto& [label, count] : counts) {
    if (label < 0 || count == 1) labels.push_back(label);
  }
  return labels;
}

}  // namespace

EinsumEquation EinsumEquation::Parse(std::string_view text,
                                     const std::vector<SDVariable>& operands) {
  std::string compact(text);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  std::string_view rest = std::string_view(compact).substr(0, arrow);
  if (const auto listed = std::ranges::count(rest, ',') + 1; listed != std::ssize(operands)) {
    Fail(ErrorCode::kInvalidArgument, Quoted(text), " lists ", listed, " operands, but there are ",
         operands.size(), ".");
  }
  EinsumEquation equation;
  Counts counts;
  for (const SDVariable& x : operands) {
    const std::string_view own = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(own.size() + 1, rest.size()));
    for (const int label : equation.operands.emplace_back(ReadOperand(own, x))) ++counts[label];
  }
  equation.output = arrow == compact.npos ? ImplicitOutput(counts)
                                          : ReadOutput(compact.substr(arrow + 2), counts);
  return equation;
}

std::string EinsumEquation::Name(int label) {
  return label < 0 ? Text("axis ", label, " of \"...\"") : Quoted(Text(static_cast<char>(label)));
}

}  // namespace cotangent
