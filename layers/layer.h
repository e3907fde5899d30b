// Layers make, name and initialise their own weights. docs/layers.md is the guide.
//
//   nn::Sequential net{nn::Conv(32, 3), Relu, nn::MaxPool(2), nn::Flatten(), nn::Dense(10)};
//   SDVariable logits = net(images);
//
// Several layers have the name of an op, so write `nn::` and do not use the whole namespace.

#ifndef COTANGENT_LAYERS_LAYER_H_
#define COTANGENT_LAYERS_LAYER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "cotangent/core/error.h"
#include "cotangent/graph/graph.h"
#include "cotangent/layers/initializer.h"

namespace cotangent::nn {

namespace internal {
struct Application;
struct LayerState;
}  // namespace internal

// How `Context::Weight` makes a weight.
struct WeightOptions {
  // By default `FansOf` the shape. A vector's length is both of its fans.
  std::optional<Fans> fans;
  // By default the type of the layer's input or, if that is no float, `DefaultFloatType`.
  std::optional<DataType> dtype;
  // False for state that gradients must not change.
  bool trainable = true;
};

// What the body of a layer works with, during one application.
class Context {
 public:
  // The graph of the input, with the layer's name scope open.
  Graph& graph() const;

  // The layer's weight of that name, which is made when it is first asked for. Throws if it was
  // made with another shape or type.
  SDVariable Weight(std::string_view name, const Shape& shape, const Initializer& initializer,
                    const WeightOptions& options = {}) const;

  // The size of an axis that a weight depends on. Throws, calling the axis by `meaning`, if `x`
  // lacks it or if its size is symbolic or 0.
  int64_t Size(const SDVariable& x, int64_t axis, std::string_view meaning = "features") const;

  // Throws an error that begins with the caller's source line and the layer's name.
  [[noreturn]] void Refuse(ErrorCode code, std::string_view message) const;

  // For the library's own use.
  explicit Context(internal::Application& application) : application_(&application) {}
  internal::Application& application() const { return *application_; }

 private:
  internal::Application* application_;
};

// A handle to a layer of any kind, or to a plain function. Copies share the weights.
//
// The first application makes the weights, in the input's graph and for its sizes and float type.
// Their names begin with the name scope that is open then, and with the layer's own name: the one
// it was given, or the first that is free of "dense", "dense_1" and so on. Later applications use
// the same weights.
class Layer {
 public:
  // Builds a layer's result from its input.
  using Body = std::function<SDVariable(const Context& context, const Input& x)>;

  // A function such as `Relu`, or a lambda. It has no name scope of its own.
  Layer(SDVariable (*function)(const Input&));
  template <typename Function>
    requires(!std::is_base_of_v<Layer, Function> &&
             std::is_invocable_r_v<SDVariable, Function&, const Input&>)
  Layer(Function function) : function_(std::move(function)) {}

  // Adds the layer's ops to the graph of `x`. The result is named "output" in the layer's scope.
  SDVariable operator()(const Input& x) const;

  // The name scope of its weights, as `Graph::Freeze` takes it. It is "" while there are none.
  std::string name() const;
  // All the variables that it has used, in order: also running statistics, and those of the layers
  // inside it.
  std::vector<SDVariable> weights() const;
  // One of those, by its name within the layer's scope, such as "bias". Throws if there is none.
  SDVariable weight(std::string_view name) const;

 protected:
  // For the library's own use. The body of a `kPure` layer does nothing but build nodes, so it can
  // be tried on stand-ins before any weight is made. That of a `kOpen` layer runs the user's code.
  enum class Purity : uint8_t { kPure, kOpen };
  Layer(std::string_view kind, std::string name, Body body, Purity purity = Purity::kPure);
  // An application with further inputs or results. The first result is the output.
  std::vector<SDVariable> Apply(
      const Input& x, const std::function<std::vector<SDVariable>(const Context&)>& body) const;

 private:
  // One of the two is set.
  std::function<SDVariable(const Input&)> function_;
  std::shared_ptr<internal::LayerState> state_;
};

// A layer of your own, which may have weights and may apply other layers.
//
//   nn::Custom gain("gain", [](const nn::Context& layer, const SDVariable& x) {
//     return x * layer.Weight("scale", {layer.Size(x, -1)}, 1);
//   });
class Custom : public Layer {
 public:
  // Layers of one `kind` are named "gain", "gain_1" and so on, unless `name` is given.
  Custom(std::string_view kind, Body body, std::string name = "");
};

}  // namespace cotangent::nn

#endif  // COTANGENT_LAYERS_LAYER_H_
