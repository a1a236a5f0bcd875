#pragma once

#include <nanobind/nanobind.h>

namespace loadstone::python {

// Sessions are those of the C ABI, so that ONNX Runtime's options and custom operators mean the same in both.
void define_sessions(nanobind::module_& module);

}  // namespace loadstone::python
