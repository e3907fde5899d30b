#include "cotangent/ops/arrays/sequences.h"
#include "cotangent/ops/arrays/sources.h"
#include "cotangent/validation/op_case.h"

namespace cotangent {
namespace {

void AddSequenceCases(CaseTable& table) {
  using enum ErrorCode;

  const auto fed_reverse = [](In x) { return Reverse(x[0], AsDims(x[1])); };
  table.Add(
      "reverse", "two axes of three", {Counting({2, 2, 2})},
      [](In x) { return Reverse(x[0], {0, -1}); }, {"[[[6, 5], [8, 7]], [[2, 1], [4, 3]]]"},
      kAnyType);
  table.Add("reverse", "a fed axis", {Counting({2, 2}), Setting("[-2]")}, fed_reverse,
            {"[[3, 4], [1, 2]]"});
  table.Add("reverse", "an empty axis", {Counting({0, 2}), Setting("[0, 1]")}, fed_reverse,
            {Counting({0, 2})});
  table.Refuse("reverse", "an axis twice", {Counting({2, 2}), Setting("[0, -2]")}, fed_reverse,
               kInvalidArgument, "twice");

  const auto prefixes = [](In x) { return ReverseSequence(x[0], x[1]); };
  table.Add("reverse_sequence", "lengths from none to all", {Counting({3, 3}), Int64s("[2, 0, 3]")},
            prefixes, {"[[2, 1, 3], [4, 5, 6], [9, 8, 7]]"}, kAnyType);
  table.Add(
      "reverse_sequence", "time first and the batch last", {Counting({3, 1, 2}), Int64s("[3, 2]")},
      [](In x) { return ReverseSequence(x[0], x[1], {.batch_axis = -1, .sequence_axis = 0}); },
      {"[[[5, 4]], [[3, 2]], [[1, 6]]]"});
  table.Add("reverse_sequence", "the batch between other axes",
            {Counting({1, 2, 3}), Int64s("[3, 2]")},
            [](In x) { return ReverseSequence(x[0], x[1], {.batch_axis = 1, .sequence_axis = 2}); },
            {"[[[3, 2, 1], [5, 4, 6]]]"});
  table.Add("reverse_sequence", "no steps", {Counting({1, 0}), Int64s("[0]")}, prefixes,
            {Counting({1, 0})});
  table.Refuse("reverse_sequence", "a length past the end", {Counting({2, 2}), Int64s("[3, 1]")},
               prefixes, kOutOfRange, "outside [0, 2]");
  table.Refuse("reverse_sequence", "too few lengths", {Counting({2, 2}), Int64s("[1]")}, prefixes,
               kShapeMismatch, "one for each sequence");

  const auto mask = [](In x) { return SequenceMask(x[0]); };
  table.Add("sequence_mask", "as wide as the longest", {"[1, 3, 0]"}, mask,
            {Bools("[[1, 0, 0], [1, 1, 1], [0, 0, 0]]")}, kIntegers);
  table.Add(
      "sequence_mask", "a given width and type", {Int64s("[[5], [-1]]"), "0"},
      [](In x) { return SequenceMask(x[0], 2, x[1].dtype()); }, {"[[[1, 1]], [[0, 0]]]"},
      kCastableTypes);
  table.Add("sequence_mask", "no lengths", {Counting({0})}, mask, {Bools(Counting({0, 0}))},
            kSignedIntegers);
  table.Refuse("sequence_mask", "floats", {"[1]"}, mask, kTypeMismatch, "needs integers");

  const auto pair = [](In x) { return Unstack(x[0], 0, 2); };
  table.Add(
      "unstack", "columns", {Counting({2, 2})}, [](In x) { return Unstack(x[0], -1); },
      {"[1, 3]", "[2, 4]"}, kAnyType);
  table.Add("unstack", "a given count", {"[5, 6]"}, pair, {"5", "6"});
  table.Refuse("unstack", "the wrong count", {"[5, 6, 7]"}, pair, kShapeMismatch, "do not make up");

  table.Add(
      "ravel", "parts of any rank", {Counting({2, 2}), "0", Counting({0, 3})},
      [](In x) { return Ravel(x); }, {"[1, 2, 3, 4, 0]"}, kAnyType);
  table.Add("ravel", "by columns", {Counting({2, 3})}, [](In x) { return Ravel(x, Order::kF); },
            {"[1, 4, 2, 5, 3, 6]"});
}

const CaseFamily kCases(AddSequenceCases);

}  // namespace
}  // namespace cotangent
