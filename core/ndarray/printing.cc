#include <algorithm>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <string>
#include <vector>

#include "cotangent/core/message.h"
#include "cotangent/core/ndarray.h"

namespace cotangent {
namespace {

constexpr int64_t kMostPrintedWhole = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr int64_t kGap = -1;

class Printer {
 public:
  Printer(const NDArray& array, std::streamsize precision)
      : shorten_(array.size() > kMostPrintedWhole), precision_(precision) {
    Measure(array);
  }

  void Print(std::ostream& out, const NDArray& array, int depth = 0) const {
    if (array.rank() == 0) {
      out << std::setw(width_) << Format(array);
      return;
    }
    const std::string separator =
        array.rank() == 1 ? ", "
                          : "," + std::string(array.rank() - 1, '\n') + std::string(depth + 1, ' ');
    out << '[';
    for (const int64_t i : Shown(array.dim(0))) {
      if (i != 0) out << separator;
      if (i == kGap) {
        out << "...";
      } else {
        Print(out, array.At(i), depth + 1);
      }
    }
    out << ']';
  }

 private:
  std::vector<int64_t> Shown(int64_t size) const {
    std::vector<int64_t> shown;
    for (int64_t i = 0; i < size; ++i) {
      if (shorten_ && i == kEdgeItems && size > 2 * kEdgeItems) {
        shown.push_back(kGap);
        i = size - kEdgeItems;
      }
      shown.push_back(i);
    }
    return shown;
  }

  void Measure(const NDArray& array) {
    if (array.rank() == 0) {
      width_ = std::max(width_, static_cast<int>(Format(array).size()));
      return;
    }
    for (const int64_t i : Shown(array.dim(0))) {
      if (i != kGap) Measure(array.At(i));
    }
  }

  std::string Format(const NDArray& scalar) const {
    if (scalar.dtype() == DataType::kString) return Text(std::quoted(scalar.ToStrings()[0]));
    if (scalar.dtype() == DataType::kBool) return scalar.Item<bool>() ? "true" : "false";
    if (IsUnsigned(scalar.dtype())) return std::to_string(scalar.Item<uint64_t>());
    if (IsInteger(scalar.dtype())) return std::to_string(scalar.Item<int64_t>());
    std::ostringstream text;
    text.precision(precision_);
    text << scalar.Item<double>();
    return text.str() == "-nan" ? "nan" : text.str();
  }

  bool shorten_;
  std::streamsize precision_;
  int width_ = 0;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, const NDArray& array) {
  if (array.size() == 0) return out << "[]";
  const NDArray on_host = array.To(Device::kCpu);
  Printer(on_host, out.precision()).Print(out, on_host);
  return out;
}

}  // namespace cotangent
