#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <memory>

namespace loadstone::python {

// Set on one thread, to cancel work on another.
struct Flag {
  std::shared_ptr<std::atomic<bool>> value = std::make_shared<std::atomic<bool>>();
};

// Sessions are those of the C ABI, so that ONNX Runtime's options and custom operators mean the same in both.
void define_sessions(nanobind::module_& module);

}  // namespace loadstone::python
