#include "bindings.h"
#include "cotangent/core/error.h"

NB_MODULE(_core, module) {  // NOLINT(readability-identifier-naming): Python finds it by this name.
  const nanobind::exception<cotangent::Error> error(module, "Error");
  cotangent::python::BindArrays(module);
  cotangent::python::BindGraphs(module);
  cotangent::python::BindTraining(module);
}
