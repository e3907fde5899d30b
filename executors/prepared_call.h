// A call for real-time code, such as a control loop or an audio callback.
//
//   Eigen::Vector4d state;
//   Eigen::Matrix<double, 4, 4> slope;  // Eigen's matrices are in Fortran's order.
//   PreparedCall call(graph, {{"x", NDArray::Wrap(state.data(), {4}, DataType::kFloat64)}},
//                     {{jacobian.name(),
//                       NDArray::Wrap(slope.data(), {4, 4}, DataType::kFloat64, Order::kF)}});
//   while (running) {
//     state = Measure();
//     call.Run();
//   }

#ifndef COTANGENT_EXECUTORS_PREPARED_CALL_H_
#define COTANGENT_EXECUTORS_PREPARED_CALL_H_

#include <memory>

#include "cotangent/executors/runtime/session_options.h"
#include "cotangent/graph/graph.h"

namespace cotangent {

// Some outputs of a graph, compiled for the sizes of its inputs and bound to the caller's memory.
//
// `Run` looks nothing up by name, and takes no lock that another caller could hold. After the first
// run it allocates nothing, unless it throws, an op falls back on its reference kernel, or a size
// that depends on the data takes a new value. One thread may use it at a time.
//
// It has its own copy of the weights that it needs. A run first takes up any change to the graph's
// weights; but while another thread is writing them, it goes on with the ones that it has.
class PreparedCall {
 public:
  // The arrays are views of host memory, in any layout, and stay bound for the life of the call. An
  // output may share memory with an input. Strings, the GPU and the aids to debugging are refused.
  PreparedCall(const Graph& graph, const Feeds& inputs, const NamedArrays& outputs,
               const SessionOptions& options = {.threads = 1});
  PreparedCall(PreparedCall&&) noexcept;
  PreparedCall& operator=(PreparedCall&&) noexcept;
  ~PreparedCall();

  // Reads the inputs and writes the outputs. If it throws, the outputs may be partly written.
  void Run();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace cotangent

#endif  // COTANGENT_EXECUTORS_PREPARED_CALL_H_
