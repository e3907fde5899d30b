// Turns a function of known sizes into a `Plan`, as a back end chooses a kernel for each cluster.
//
// Every value is a strided view of a buffer that is written once. So transposes, slices, broadcasts
// and most reshapes cost nothing, a kernel picks the memory order of its result, and a copy is made
// only where a kernel cannot take the layout that it is given.

#ifndef COTANGENT_COMPILER_PLAN_PLAN_BUILDER_H_
#define COTANGENT_COMPILER_PLAN_PLAN_BUILDER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cotangent/compiler/cluster.h"
#include "cotangent/compiler/function.h"
#include "cotangent/compiler/plan/plan.h"
#include "cotangent/core/storage/allocator.h"
#include "cotangent/core/storage/layout.h"
#include "cotangent/graph/weights/packed_copies.h"

namespace cotangent {

struct Tensor {
  int buffer;
  DataType dtype;
  // Its offset is always 0: a kernel is handed the address of the first element.
  Layout layout;
  int64_t offset = 0;  // Of the first element within the buffer, in elements.
  bool is_indirect = false;

  const Shape& shape() const { return layout.shape; }
  int rank() const { return layout.rank(); }
  int64_t size() const { return layout.size(); }
  // `view` was derived from `layout`.
  Tensor View(Layout view) const;
  // For a step that does not touch this operand's memory, or sees for itself that it is in place.
  Tensor Indirect() const { return {buffer, dtype, layout, offset, true}; }

  friend bool operator==(const Tensor&, const Tensor&) = default;
};

using Tensors = std::vector<Tensor>;

// What a plan has to know of its device. The defaults are the CPU's.
struct PlanOptions {
  // Of each buffer in the arena.
  int64_t alignment = kAlignment;
  // Whether steps may run side by side. Small buffers are then slow to be reused, since a step that
  // takes one over has to wait for those that used it.
  bool concurrent = false;
  // For tests: whether every buffer has memory of its own, and whether the host's are filled with
  // NaN before they are first written.
  bool unshared = false;
  bool poisoned = false;
  // For tests: if not 0, arrays of a few times so many bytes already run in row chains.
  int64_t row_tile_bytes = 0;
  // For tests: nodes on few elements become scalar code where that pays, never, or wherever they
  // can.
  enum class Unrolling : uint8_t { kWherePays, kNever, kAlways } unrolling = Unrolling::kWherePays;
};

class PlanBuilder {
 public:
  explicit PlanBuilder(Function function, PlanOptions options = {});
  PlanBuilder(const PlanBuilder&) = delete;
  PlanBuilder& operator=(const PlanBuilder&) = delete;
  virtual ~PlanBuilder() = default;

  const Ir& ir() const { return *plan_.function.ir; }

  struct OuterInput {
    Tensor view;     // In the outer plan, for the first tile.
    bool is_shared;  // Whether every tile has the same view.
  };
  // Makes this the plan of a tile within the plan of `outer`, which has to outlive this builder.
  void NestIn(const PlanBuilder& outer, std::vector<OuterInput> inputs);
  bool is_nested() const { return outer_ != nullptr; }
  // An output ends up in C order, unless it is given another. Until then, this lets the kernel that
  // computes the output choose.
  void AllowAnyOrder(ValueId output) { roles_[output] = Role::kNone; }
  void SetOutputOrder(size_t index, AxisOrder order) { output_orders_[index] = std::move(order); }

  // The cluster that is being lowered.
  const Cluster& cluster() const { return *cluster_; }
  void BeginCluster(const Cluster& cluster) { cluster_ = &cluster; }
  // The steps that follow compute these nodes. By default their `Step::name` is the op of a single
  // node, and "fused" for several.
  void BeginSteps(std::vector<NodeId> nodes, std::string name = "");

  // Where a value lies, once its node has been lowered.
  const Tensor& Of(const SDVariable& value) const { return *tensors_[value.id()]; }
  bool IsBound(ValueId id) const { return tensors_[id].has_value(); }
  void Bind(const SDVariable& value, Tensor tensor) { tensors_[value.id()] = std::move(tensor); }

  // Whether a value is an output or a variable's new value, both of which end up in C order.
  bool IsResult(ValueId id) const { return roles_[id] != Role::kNone; }
  bool IsUpdate(ValueId id) const { return roles_[id] == Role::kUpdate; }

  // New memory, dense in the given order, or by default in C order.
  Tensor New(DataType dtype, Shape shape, std::optional<AxisOrder> order = std::nullopt);
  // The same, bound to a value.
  Tensor Define(const SDVariable& value, std::optional<AxisOrder> order = std::nullopt);
  Tensor Scratch(int64_t bytes);
  Tensor Constant(const NDArray& array);
  // A packed copy, as a dense array that lasts as its source does. A step has to call its `Get`.
  Tensor Derived(const std::shared_ptr<PackedCopy>& copy, DataType dtype, Shape shape);
  // Whether a tensor that lasts is a view of a variable, or is derived from one.
  bool MayChange(const Tensor& tensor) const;
  // Whether `tensor` is a view of a constant, or of a weight that the plan leaves alone.
  bool Lasts(const Tensor& tensor) const;
  // That array, unless the plan is a tile's; and null for any other tensor.
  const NDArray* LastingArray(const Tensor& tensor) const;
  // The graph's packed copy of such a tensor, and null for any other.
  std::shared_ptr<PackedCopy> Packed(const Tensor& tensor, Packing packing) const;

  // `tensor` if it is dense in that order, and otherwise a copy, which later callers share.
  Tensor Dense(const Tensor& tensor, std::optional<AxisOrder> order = std::nullopt);
  void Copy(const Tensor& from, const Tensor& to);
  // A copy for the steps that follow to change in place. It costs nothing if no later step needs
  // the original, and that is a whole temporary or an input that the function overwrites.
  Tensor CopyToChange(const Tensor& from, std::optional<AxisOrder> order = std::nullopt);
  void Fill(const Tensor& tensor, double value);

  void AddStep(Tensors reads, Tensors writes, Kernel kernel);
  // For a kernel that takes its operands as typed pointers.
  template <typename Function>
  void Call(Tensors reads, Tensors writes, Function function) {
    AddStep(std::move(reads), std::move(writes), Unpacked(std::function(std::move(function))));
  }
  // For a kernel that cannot fail, whose operands have one shape, and that reads element i of every
  // operand before it writes element i of an update. It may be moved, to update variables in place.
  // The scratch memory is its last operand.
  void AddElementwiseStep(Tensors reads, Tensors writes, const Tensor& scratch, Kernel kernel);

  // For a kernel that runs other plans.
  void AddNestingStep(Tensors reads, Tensors writes, Kernel kernel,
                      std::vector<std::shared_ptr<const Plan>> nested);

  // Counts memory that a kernel holds for as long as the plan lives.
  void NoteHeldBytes(int64_t bytes) { plan_.held_bytes += bytes; }

  // Places the results and the temporaries.
  virtual Plan Finish() &&;

 protected:
  // The kernel that copies between two views of one shape and type. The default one is the CPU's.
  virtual Kernel MakeCopy(const Tensor& from, const Tensor& to);

 private:
  enum class Role : uint8_t { kNone, kOutput, kUpdate };

  struct Buffer {
    Address address;
    int64_t bytes;
    std::vector<std::pair<Tensor, Tensor>> copies;  // A view of it, and a dense copy of that view.
    bool is_scratch = false;
    bool is_overwritten = false;  // Of an input.
    bool may_change = false;      // Of a derived array.
  };
  struct PendingStep {
    Tensors reads;
    Tensors writes;
    Kernel kernel;
    std::vector<NodeId> nodes;
    std::string name;
    bool copies = false;
    bool may_be_elided = false;
    bool elementwise = false;
    std::vector<std::shared_ptr<const Plan>> nested;
  };

  template <typename... Pointers>
  static Kernel Unpacked(std::function<void(Pointers...)> function) {
    return [function = std::move(function)](std::span<void* const> operands) {
      [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
        function(static_cast<Pointers>(operands[kIndex])...);
      }(std::index_sequence_for<Pointers...>());
    };
  }

  Tensor AddBuffer(Address::Space space, int index, DataType dtype, Layout layout);
  // Whether the tensor is all of a buffer in the arena, in that order.
  bool IsWholeTemporary(const Tensor& tensor, const AxisOrder& order) const;
  void PlaceOutputs();
  void PlaceUpdates();
  // These are in in_place.cc.
  void SnapshotOverwrites();
  void PlaceOverwrites();
  void ElideCopies();
  class CopyElision;
  void PlaceTemporaries();
  void PoisonTemporaries();
  void HoldTouchedArrays();

  Plan plan_;
  PlanOptions options_;
  const Cluster* cluster_ = nullptr;
  std::vector<NodeId> step_nodes_;
  std::string step_name_;
  std::vector<std::optional<Tensor>> tensors_;  // By value.
  std::vector<Role> roles_;                     // By value.
  std::vector<AxisOrder> output_orders_;
  const PlanBuilder* outer_ = nullptr;
  std::vector<OuterInput> outer_inputs_;
  std::vector<Buffer> buffers_;
  std::vector<PendingStep> steps_;
};

}  // namespace cotangent

#endif  // COTANGENT_COMPILER_PLAN_PLAN_BUILDER_H_
