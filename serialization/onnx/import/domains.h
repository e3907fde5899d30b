// The table of the ops that ONNX's default domain does not define: those of other domains, and two
// norms that ONNX Runtime adds to the default one. Internal.

#ifndef COTANGENT_SERIALIZATION_ONNX_IMPORT_DOMAINS_H_
#define COTANGENT_SERIALIZATION_ONNX_IMPORT_DOMAINS_H_

#include <string_view>
#include <vector>

#include "cotangent/serialization/onnx/import/converters.h"

namespace cotangent::onnx {

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

struct DomainOp {
  enum class Precision : uint8_t {
    kAsGiven,
    // The op takes several steps, so 16-bit floats go in as float32 and results are rounded once.
    kWidened,
  };

  // Throws if the node has an input or an attribute that this row does not list.
  Items Convert(const Op& op) const;

  Converter converter;
  size_t most_inputs;
  std::vector<std::string_view> attributes = {};
  Precision precision = Precision::kAsGiven;
};

using DomainOps = std::vector<DomainOp>;

inline constexpr DomainOp::Precision kWidens = DomainOp::Precision::kWidened;

// Null if there is none. `opset` is that of the default domain.
const DomainOp* FindDomainOp(std::string_view domain, std::string_view op, int opset);

// A sentence that says what to do about a model that has this unsupported op, or "".
std::string_view RemedyFor(std::string_view domain, std::string_view op);

// One for each file of converters. Those in microsoft/:
DomainOps AttentionOps();
DomainOps DefaultDomainNormOps();
DomainOps FusedActivationOps();
DomainOps FusedNormOps();
DomainOps FusedProductOps();
DomainOps GroupQueryAttentionOps();
DomainOps PositionOps();
// Those in ml/:
DomainOps CategoryOps();
DomainOps FeatureOps();
DomainOps LinearModelOps();
DomainOps SupportVectorOps();

// Helpers that several of those share.

// `op` with other inputs, and with `defaults` for the attributes that it lacks.
Op Restated(const Op& op, Items inputs, const decltype(Op::settings)& defaults = {});
// The results of ONNX's own op of that name, in its newest form.
Variables AsStandard(std::string_view name, Op op);

// Each throws if the node uses what it names.
void RefuseInput(const Op& op, size_t i, std::string_view name);
void RefuseOutput(const Op& op, size_t i, std::string_view name);
void RefuseFlag(const Op& op, std::string_view name);

// An attribute that counts something, such as heads. Throws unless it is from 1 to 2^31 - 1.
int64_t CountOf(const Op& op, std::string_view name);

}  // namespace cotangent::onnx

#endif  // COTANGENT_SERIALIZATION_ONNX_IMPORT_DOMAINS_H_
