// The table that turns each of SameDiff's ops into Cotangent's. Internal.

#ifndef COTANGENT_SERIALIZATION_SAMEDIFF_CONVERTERS_CONVERTER_H_
#define COTANGENT_SERIALIZATION_SAMEDIFF_CONVERTERS_CONVERTER_H_

#include <span>
#include <string_view>
#include <vector>

#include "cotangent/serialization/samediff/op_call.h"

namespace cotangent::samediff {

class Converter {
 public:
  // `names` lists the ops that it serves, with spaces between: custom ops by their names in Java
  // and in libnd4j, and legacy ops by family and number, as in "relu Scalar:39".
  Converter(std::string_view names, SDVariable (*convert)(const OpCall&))
      : names_(names), one_(convert) {}
  Converter(std::string_view names, Variables (*convert)(const OpCall&))
      : names_(names), several_(convert) {}

  std::vector<std::string_view> Names() const;
  // The first of those.
  std::string_view name() const { return names_.substr(0, names_.find(' ')); }

  // May give more results than the node has outputs.
  Variables operator()(const OpCall& op) const { return one_ ? Variables{one_(op)} : several_(op); }

 private:
  std::string_view names_;
  SDVariable (*one_)(const OpCall&) = nullptr;
  Variables (*several_)(const OpCall&) = nullptr;
};

using Converters = std::vector<Converter>;

// Each family is a file.
Converters BinaryConverters();
Converters GeneratorConverters();
Converters ImageConverters();
Converters IndexingConverters();
Converters LayerConverters();
Converters LinalgConverters();
Converters LossConverters();
Converters RecurrentConverters();
Converters ReductionConverters();
Converters ShapeConverters();
Converters ListConverters();
Converters UnaryConverters();
Converters WindowConverters();

std::span<const Converter> AllConverters();

// By the node's op, or failing that by its hash. Null if there is none.
const Converter* FindConverter(const FileNode& node);

}  // namespace cotangent::samediff

#endif  // COTANGENT_SERIALIZATION_SAMEDIFF_CONVERTERS_CONVERTER_H_
