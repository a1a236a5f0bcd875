// _native.Value and _native.Binding: the engine's values and bindings, which OrtValue and IOBinding wrap.
#pragma once

#include <nanobind/nanobind.h>

namespace loadstone::python {

void define_handles(nanobind::module_& module);

}  // namespace loadstone::python
