#include "cotangent/training/tuning/narrowing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "cotangent/core/message.h"
#include "cotangent/core/parallel.h"
#include "cotangent/core/storage/residency.h"
#include "cotangent/training/tuning/lora.h"
#include "cotangent/training/tuning/narrowing/activations.h"
#include "cotangent/training/tuning/narrowing/weight_forms.h"
#include "cotangent/training/tuning/stored_weights.h"
#include "cotangent/training/tuning/weight_uses.h"

namespace cotangent {
namespace {

using enum LayerUse::Kind;
using Uses = std::vector<LayerUse>;

constexpr std::array<std::string_view, 4> kTypeNames = {"float16", "bfloat16", "int8", "int4"};

// A smaller array saves too little to be worth its error.
constexpr int64_t kLeastElements = 256;
constexpr int64_t kBlockOf4Bits = 32;

bool HasCodes(NarrowType type) { return type == NarrowType::kInt8 || type == NarrowType::kInt4; }

void Check(const NarrowOptions& options) {
  if (!HasCodes(options.type) && (options.block_size || options.trainable)) {
    Fail(ErrorCode::kInvalidArgument, options.block_size ? "a block size" : "staying trainable",
         " is an option of int8 and int4, not of ", NameOf(options.type), ".");
  }
  constexpr int64_t kLargestBlock = 1 << 30;
  if (options.block_size && (*options.block_size < 2 || *options.block_size > kLargestBlock)) {
    Fail(ErrorCode::kInvalidArgument, "the block size must be from 2 to ", kLargestBlock,
         ", and not ", *options.block_size, ".");
  }
  if (options.batch_size < 1) {
    Fail(ErrorCode::kInvalidArgument, "the batch size must be at least 1, and not ",
         options.batch_size, ".");
  }
}

int64_t BytesOfArrays(const Ir& ir) {
  int64_t bytes = 0;
  for (const ValueId id : ir.sources())
    bytes += ir.value(id).array ? ir.value(id).array->bytes() : 0;
  return bytes;
}

// Infinite if an element is not finite in float32.
float LargestMagnitude(const NDArray& array) {
  const NDArray floats = Residency::Borrowed(array).Cast(DataType::kFloat32);
  float largest = 0;
  for (const float x : std::span(floats.data<float>(), floats.size())) {
    if (!std::isfinite(x)) return std::numeric_limits<float>::infinity();
    largest = std::max(largest, std::abs(x));
  }
  return largest;
}

// An importer freezes tables of sines, masks and the like, which are no embeddings.
bool IsFixedTable(const Value& source, const Uses& uses) {
  return !source.trainable && source.annotations.contains("training/reason") &&
         !source.annotations.contains(kFrozenByUser) &&
         std::ranges::count(uses, kEmbedding, &LayerUse::kind) == std::ssize(uses);
}

class Narrower {
 public:
  Narrower(const Graph& graph, const NarrowOptions& options)
      : original_(graph),
        options_(options),
        rows_(graph, options),
        splicer_(graph),
        ir_(splicer_.draft().ir()),
        readers_(ir_),
        uses_(FindLayerUses(ir_)) {}

  Narrowed Run() && {
    // By default the outputs would be whatever no op reads afterwards.
    splicer_.draft().SetOutputs(splicer_.draft().Outputs());
    // The arrays of that file are no longer this model's.
    ir_.record().base_file.clear();
    const Variables weights = ChooseWeights();
    if (HasCodes(options_.type)) {
      Quantize(weights);
    } else {
      for (const SDVariable& weight : weights) StoreAsFloats(splicer_, weight, FloatType());
    }
    if (report_.narrowed.empty()) RefuseAsEmpty();

    Graph narrowed = std::move(splicer_).Finish();
    report_.bytes_before = BytesOfArrays(original_.ir());
    report_.bytes_after = BytesOfArrays(narrowed.ir());
    report_.dropped_training = original_.ir().record().training.has_value();
    rows_.Compare(narrowed, report_);
    return {std::move(narrowed), std::move(report_)};
  }

 private:
  DataType FloatType() const {
    return options_.type == NarrowType::kFloat16 ? DataType::kFloat16 : DataType::kBFloat16;
  }

  Variables ChooseWeights() {
    Variables arrays = ir_.Handles(ir_.sources());
    std::erase_if(arrays, [&](const SDVariable& x) {
      return !ir_.value(x.id()).array || !IsFloat(x.dtype());
    });
    std::set<ValueId> excepted;
    for (const std::string& pattern : options_.except)
      excepted.merge(Fitting(arrays, pattern, "weight"));
    const std::set<ValueId> quantized = QuantizationOperands(ir_);

    Variables weights;
    for (const SDVariable& x : arrays) {
      const int64_t size = ir_.value(x.id()).array->size();
      if (x.rank() < 2 || size < kLeastElements || quantized.contains(x.id())) continue;
      const std::string reason = excepted.contains(x.id()) ? "that was asked for" : WhyKept(x);
      if (reason.empty()) {
        weights.push_back(x);
        report_.narrowed.push_back(x.path());
      } else {
        report_.kept.push_back({x.path(), reason});
      }
    }
    return weights;
  }

  // Empty if the array is to be narrowed.
  std::string WhyKept(const SDVariable& x) const {
    const Value& source = ir_.value(x.id());
    if (!uses_.contains(x.id())) return "no product, convolution or embedding reads it";
    if (ir_.record().PendingValue(x.id()) != x.id()) return "it is state that each step changes";
    if (rows_.Feeds(x.name())) return "it is fed";
    if (IsFixedTable(source, uses_.at(x.id()))) return "it is a fixed table, and no embedding";
    const float largest = LargestMagnitude(*source.array);
    if (std::isinf(largest)) return "it has an element that is not finite";
    if (HasCodes(options_.type))
      return FormOf(x).Bytes() < source.array->bytes() ? ""
                                                       : "its codes and scales would be larger";
    if (SizeOf(x.dtype()) == 2) return "it has 16 bits already";
    const bool overflows = std::isinf(NDArray::Scalar(largest).Cast(FloatType()).Item());
    return overflows ? Text("it would overflow ", FloatType()) : "";
  }

  // The codes of a tied weight are laid out for a product or a convolution, if one reads it.
  LayerUse LeadingUse(const SDVariable& weight) const {
    return std::ranges::min(uses_.at(weight.id()), {}, &LayerUse::kind);
  }

  CodedForm FormOf(const SDVariable& weight) const {
    const LayerUse use = LeadingUse(weight);
    CodedForm form = {weight, Widened(weight, readers_), false, {.axis = use.channel_axis}};
    if (use.kind == kConvolution) return form;
    if (options_.type == NarrowType::kInt4 && weight.rank() == 2) {
      form.transposed = use.channel_axis == 1;
      form.layout = {1, options_.block_size.value_or(kBlockOf4Bits), 4};
    } else if (options_.block_size) {
      form.layout = {use.depth_axis, *options_.block_size};
    }
    return form;
  }

  void Quantize(const Variables& weights) {
    Uses layers;
    if (options_.type == NarrowType::kInt8 && !options_.weights_only) {
      // A product that reads a tied weight the other way round would sum over its scales, which
      // no integer kernel can do.
      for (const SDVariable& x : weights) {
        std::ranges::copy_if(
            uses_.at(x.id()), std::back_inserter(layers),
            [&](const LayerUse& use) { return use.channel_axis == LeadingUse(x).channel_axis; });
      }
    }
    ActivationQuantizer activations(splicer_, layers, rows_);
    report_.activations_quantized = activations.count();
    if (!options_.trainable)
      std::ranges::copy(StoreFakeQuantized(splicer_), std::back_inserter(report_.narrowed));
    for (const SDVariable& weight : weights) {
      if (!StoreWithBias(weight, activations))
        StoreAsCodes(splicer_, FormOf(weight), options_.trainable);
    }
    activations.Splice();
  }

  // If the weight is that of one convolution whose input is quantised, the bias becomes int32 in
  // the units of the sums. Returns whether it has stored both.
  bool StoreWithBias(const SDVariable& weight, const ActivationQuantizer& activations) {
    const Uses& uses = uses_.at(weight.id());
    const NodeView op(ir_, ir_.node(uses.front().node));
    if (options_.trainable || uses.size() > 1 || !uses.front().is_whole || !IsConvolution(op) ||
        op.input_count() < 3 || SizeOf(op.output().dtype()) == 2) {
      return false;
    }
    const SDVariable bias = op.input(2);
    const std::optional<NDArray>& array = ir_.value(bias.id()).array;
    const std::optional<double> of_input = activations.ScaleOf(op.input());
    if (!of_input || !array || !readers_.Of(bias) || rows_.Feeds(bias.name()) ||
        std::isinf(LargestMagnitude(*array))) {
      return false;
    }
    // A filter of almost nothing but a bias needs a coarser scale, or its bias would overflow.
    std::vector<double> least = array->ToVector<double>();
    for (double& x : least) x = std::max(std::abs(x) * 0x1p-30, 0x1p-100) / *of_input;
    std::vector<double> scales =
        StoreAsCodes(splicer_, FormOf(weight), /*trainable=*/false, least).ToVector<double>();
    for (double& x : scales) x *= *of_input;
    StoreAsSums(splicer_, bias, NDArray::From(array->shape(), scales).Cast(bias.dtype()));
    return true;
  }

  [[noreturn]] void RefuseAsEmpty() const {
    std::string cause = Text("no product, convolution or embedding has a float weight of ",
                             kLeastElements, " elements or more");
    if (!report_.kept.empty())
      cause =
          Text(Quoted(report_.kept.front().name), " stays, since ", report_.kept.front().reason);
    if (!QuantizationOperands(ir_).empty()) cause = "the model is quantised already";
    Fail(ErrorCode::kNotFound, "there is nothing to narrow to ", NameOf(options_.type), ": ", cause,
         ".");
  }

  const Graph& original_;
  const NarrowOptions& options_;
  SampleRows rows_;
  Splicer splicer_;
  Ir& ir_;
  SoleReaders readers_;
  std::map<ValueId, Uses> uses_;
  NarrowReport report_;
};

}  // namespace

std::string_view NameOf(NarrowType type) { return kTypeNames[static_cast<size_t>(type)]; }

NarrowType ParseNarrowType(std::string_view name) {
  const auto* const found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) {
    Fail(ErrorCode::kInvalidArgument,
         "a model is narrowed to float16, bfloat16, int8 or int4, and not to ", Quoted(name), ".");
  }
  return static_cast<NarrowType>(found - kTypeNames.begin());
}

Narrowed Narrow(const Graph& graph, const NarrowOptions& options) {
  Check(options);
  if (LoraRank(graph)) {
    Fail(ErrorCode::kInvalidArgument, "the graph has LoRA adapters. Merge them first, with ",
         "MergeLora or --merge-lora, or add them after narrowing.");
  }
  const ScopedThreadCount threads(options.session.threads);
  return Narrower(graph, options).Run();
}

}  // namespace cotangent
