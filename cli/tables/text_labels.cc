#include "cotangent/cli/tables/text_labels.h"

#include <algorithm>
#include <map>

#include "cotangent/cli/array_source.h"
#include "cotangent/cli/tables/classifier.h"
#include "cotangent/cli/tables/kept_names.h"
#include "cotangent/core/message.h"
#include "cotangent/serialization/arrays/checked_cast.h"
#include "cotangent/serialization/arrays/csv/cells.h"

namespace cotangent::cli {
namespace {

// A model that was exported without its labels still knows what it predicts.
Names KnownClasses(const SDVariable& input, const std::optional<Classifier>& classifier) {
  Names classes = ClassesOf(input);
  if (!classifier) return classes;
  for (const SDVariable& prediction : classifier->predictions) {
    if (classes.empty()) classes = PredictionOf(prediction).classes;
  }
  return classes;
}

// R puts quotes around the text "NA", and none around a missing value.
bool IsMissing(const csv::Cell& cell) {
  return cell.text.empty() || (!cell.quoted && csv::IsMissingText(cell.text));
}

struct Tally {
  int64_t rows = 0;
  int64_t first_line = 0;
};

// The known classes, and then the column's new ones. A column that has none of the known ones is
// for another task, and starts afresh.
Names WithNewClasses(const csv::Table& table, size_t column, Names classes,
                     std::optional<int64_t> room) {
  std::map<std::string, Tally> tallies;
  table.ForEachRow([&](const csv::Row& row) {
    if (IsMissing(row.cells[column])) return;
    Tally& tally = tallies[csv::TextOf(row.cells[column])];
    if (tally.rows++ == 0) tally.first_line = row.line;
  });
  size_t known = 0;
  for (const std::string& name : classes) known += tallies.erase(name);
  if (known == 0) classes.clear();
  for (const auto& [name, tally] : tallies) classes.push_back(name);
  if (!room || std::ssize(classes) <= *room || tallies.empty()) return classes;
  const auto& [rarest, tally] =
      *std::ranges::min_element(tallies, {}, [](const auto& entry) { return entry.second.rows; });
  Fail(ErrorCode::kOutOfRange, "the model has scores for ", *room, " classes, but the labels make ",
       classes.size(), ": ", ListNames(classes), ". The rarest new one is ", csv::Shown(rarest),
       ", first on line ", tally.first_line,
       ". Correct the labels, or use a model with more scores.");
}

std::vector<int64_t> ClassNumbers(const csv::Table& table, size_t column, const Names& classes) {
  std::map<std::string, int64_t> numbers;
  for (int64_t i = 0; i < std::ssize(classes); ++i) numbers.emplace(classes[i], i);
  std::vector<int64_t> labels;
  table.ForEachRow([&](const csv::Row& row) {
    const csv::Cell& cell = row.cells[column];
    const auto number = numbers.find(csv::TextOf(cell));
    if (number != numbers.end()) return labels.push_back(number->second);
    if (IsMissing(cell)) {
      table.RefuseCell(row, column, ", so its label is missing. Fill it in, or remove the row.");
    }
    table.RefuseCell(
        row, column,
        classes.empty() ? ", but the model keeps no names of classes. Give class numbers, or train "
                          "it on text labels."
                        : Text(", which is not among the classes that the model is trained on: ",
                               ListNames(classes), "."),
        ErrorCode::kNotFound);
  });
  return labels;
}

NDArray OneHotRows(const std::vector<int64_t>& labels, int64_t width, DataType dtype) {
  const NDArray rows = NDArray::Zeros({std::ssize(labels), width}, DataType::kBool);
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    if (labels[i] >= width) {
      Fail(ErrorCode::kOutOfRange, "the model keeps more classes than the input's ", width, ".");
    }
    rows.data<bool>()[i * width + labels[i]] = true;
  }
  return rows.Cast(dtype);
}

}  // namespace

std::optional<NDArray> ReadTextLabels(const csv::Table& table, size_t column,
                                      const SDVariable& input, bool learns) {
  const std::optional<Classifier> classifier = FindClassifier(input);
  if (!classifier && !IsInteger(input.dtype())) return std::nullopt;
  Names classes = KnownClasses(input, classifier);
  // Among the classes "1", "2" and "A", a column of ones and twos holds names too.
  const bool has_numeral = std::ranges::any_of(
      classes, [](const std::string& name) { return csv::KindOf(name) == csv::CellKind::kNumber; });
  if (!has_numeral && !table.IsText(column)) return std::nullopt;

  const std::optional<int64_t> room = classifier ? classifier->class_count : std::nullopt;
  if (learns) classes = WithNewClasses(table, column, classes, room);
  const std::vector<int64_t> labels = ClassNumbers(table, column, classes);
  if (learns) KeepClasses(input, classes);
  if (learns && classifier) {
    const std::string name(table.NameOf(column).empty() ? input.name() : table.NameOf(column));
    for (const SDVariable& x : classifier->predictions) KeepPrediction(x, {name, classes});
  }
  if (IsFloat(input.dtype()) && input.rank() == 2 && input.dim(1) != Dim(1)) {
    return OneHotRows(labels, room.value_or(std::ssize(classes)), input.dtype());
  }
  return CheckedCast(NDArray::From<int64_t>({table.height(), 1}, labels), input.dtype());
}

}  // namespace cotangent::cli
