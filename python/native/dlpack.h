#pragma once

#include <nanobind/nanobind.h>

namespace loadstone::python {

// DLPack's capsules to and from plain descriptions of memory. Nothing here reads an element.
void define_dlpack(nanobind::module_& module);

}  // namespace loadstone::python
