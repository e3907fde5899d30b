#include "cotangent/serialization/onnx/export/emitters.h"

namespace cotangent::onnx {

std::function<Name(const Site&)> Same(const char* op,
                                      std::map<std::string, std::string> attributes) {
  return [op, attributes = std::move(attributes)](const Site& site) -> Name {
    PlainAttributes renamed;
    for (const auto& [ours, theirs] : attributes) {
      const Attribute& value = site.attributes().at(ours);
      const auto* real = std::get_if<double>(&value);
      // ONNX's attributes are float32, which would round a float64 op's.
      if (real && site.dtype() == DataType::kFloat64) return "";
      renamed[theirs] = real ? PlainAttribute(*real) : std::get<int64_t>(value);
    }
    return site.out.Add(op, site.in, renamed);
  };
}

}  // namespace cotangent::onnx
