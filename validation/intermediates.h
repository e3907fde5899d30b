// Saving every intermediate of a run, and finding where two runs part.
//
//   Session(graph, {.listener = SaveIntermediates("before")}).Run(feeds);
//   for (const auto& array : CompareArrayFiles("before", "after")) std::cout << array << '\n';

#ifndef COTANGENT_VALIDATION_INTERMEDIATES_H_
#define COTANGENT_VALIDATION_INTERMEDIATES_H_

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "cotangent/core/compare.h"
#include "cotangent/executors/session.h"

namespace cotangent {

// Makes the folder if need be, and writes each variable there as NUMBER@NAME.npy. The numbers give
// the order of computation; in the name, all but letters, digits and "-_." is percent-encoded, and
// a very long name is cut and given a hash. Each run overwrites the files of the one before.
VariableListener SaveIntermediates(const std::filesystem::path& folder);

// How one array compares between two sides.
struct ArrayComparison {
  std::string name;
  // Whether both sides have the array, with one shape and with elements that are close.
  bool same = false;
  int64_t differing_elements = 0;
  // The largest absolute difference of numbers, close or not. NaN against a number counts as
  // infinite.
  double largest_difference = 0;
  std::string detail;
};

// `same  h1: the largest difference is 2.4e-07`.
std::ostream& operator<<(std::ostream& out, const ArrayComparison& comparison);

// Each side is any file that `LoadArrays` reads, or a folder of files with one array each. Arrays
// are paired by name, and listed in the order of the first side's files; but a file such as an .npy
// is paired with the other side's only array whatever their names. A CSV table takes the rank of
// its partner. The tolerance is relative to the second side. Throws if a side holds no array.
// `header` is as for `LoadTable`.
std::vector<ArrayComparison> CompareArrayFiles(const std::filesystem::path& first,
                                               const std::filesystem::path& second,
                                               Tolerance tolerance = {},
                                               std::optional<bool> header = {});

}  // namespace cotangent

#endif  // COTANGENT_VALIDATION_INTERMEDIATES_H_
