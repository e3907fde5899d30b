// Labelled grey images, and the two kinds of file that they are read from. A reader throws
// `cotangent::Error`, naming the file and what is wrong with it.

#ifndef COTANGENT_EXAMPLES_DATASET_H_
#define COTANGENT_EXAMPLES_DATASET_H_

#include <cstdint>
#include <filesystem>
#include <vector>

#include "cotangent/core/ndarray.h"

namespace examples {

struct Examples {
  cotangent::NDArray images;  // float32 [size, 1, height, width], from 0 to 1.
  cotangent::NDArray labels;  // int64 [size].

  int64_t size() const { return labels.size(); }
  // A view of `count` examples, or of as many as are left.
  Examples Slice(int64_t first, int64_t count) const;
  // A copy.
  Examples Select(const std::vector<int64_t>& rows) const;
};

struct Dataset {
  Examples train;
  Examples test;
  int64_t classes;
};

// Rows of 64 pixels from 0 to 16 and then the digit, gzipped or plain. Every fifth row is held out
// for the test. Headings above the rows, comments and blank lines are skipped.
Dataset ReadDigitsCsv(const std::filesystem::path& file);

// The four IDX files of MNIST, or of a data set laid out like it, gzipped or plain.
Dataset ReadIdx(const std::filesystem::path& folder);

}  // namespace examples

#endif  // COTANGENT_EXAMPLES_DATASET_H_
