// What a layer remembers, and one application of it. Internal.

#ifndef COTANGENT_LAYERS_APPLICATION_H_
#define COTANGENT_LAYERS_APPLICATION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "cotangent/graph/ir.h"
#include "cotangent/layers/layer.h"

namespace cotangent::nn::internal {

// Shared by all copies of a `Layer`.
struct LayerState {
  std::string kind;
  std::string given_name;
  Layer::Body body;
  bool is_pure;
  // The name of a layer whose body constructed this one although it had been applied before.
  std::string remade_in;
  bool has_been_applied = false;

  // The rest are set once it has weights. Until then it may be applied in any graph.
  std::weak_ptr<Ir> ir;
  std::string name;
  // The weights that it made, by the names that it gave them.
  std::map<std::string, SDVariable> own;
  // Those and the weights of the layers inside it, with their ids.
  Variables used;
  std::set<ValueId> used_ids;
};

// While one lives, the layer's name scope is open, and it is the innermost on its thread.
struct Application {
  // A weight that a trial has asked for, and that is not in the graph yet.
  struct Draft {
    std::string name;
    NDArray value;
    bool trainable;
  };

  // Throws if the layer belongs to another graph, or if its given name is taken.
  Application(LayerState& state, const Input& input);
  Application(const Application&) = delete;
  Application& operator=(const Application&) = delete;
  ~Application();

  // The name of the innermost layer that is being applied on this thread for the second time or
  // later, or "".
  static std::string RepeatedLayer();

  // Adds a weight to the graph, as the layer's own.
  SDVariable Add(Draft draft);
  // Notes that this layer and those around it use a weight.
  void Use(const SDVariable& weight);

  LayerState& layer;
  Input x;
  Graph graph;
  std::string name;
  // A graph cannot take back a variable. So a pure layer's body gets stand-ins for the weights that
  // do not exist yet, and these are added only once the body has succeeded.
  bool is_trial = false;
  std::vector<Draft> drafts;

 private:
  void ChooseName();

  Application* outer_;
  std::string outer_scope_;
};

}  // namespace cotangent::nn::internal

#endif  // COTANGENT_LAYERS_APPLICATION_H_
