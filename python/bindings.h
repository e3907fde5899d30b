// The parts of the module `cotangent._core`. The package's Python code wraps it, and _core.pyi has
// its types.

#ifndef COTANGENT_PYTHON_BINDINGS_H_
#define COTANGENT_PYTHON_BINDINGS_H_

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "cotangent/executors/session.h"

namespace cotangent::python {

namespace nb = nanobind;

// Lets other Python threads run during a call.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// The feeds in their placeholders' types. Throws for a value that would not survive that.
Feeds Conformed(const Graph& graph, Feeds feeds);

void BindArrays(nb::module_& module);
void BindGraphs(nb::module_& module);
// These two add to the class that `BindGraphs` makes.
void BindFiles(nb::class_<Graph>& graph);
void BindTuning(nb::class_<Graph>& graph);
void BindTraining(nb::module_& module);

}  // namespace cotangent::python

#endif  // COTANGENT_PYTHON_BINDINGS_H_
