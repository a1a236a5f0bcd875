#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <memory>

#include "loadstone/options.h"
#include "ort_api/arguments.h"

namespace loadstone::python {

// Set on one thread, to cancel work on another.
struct Flag {
  std::shared_ptr<std::atomic<bool>> value = std::make_shared<std::atomic<bool>>();
};

// From a dict of texts, or None.
ort_api::Settings settings_from(nanobind::handle pairs);

// `entries` are the run's configuration entries, and must outlive the result.
RunOptions run_options_of(const RunOptions& given, const Flag* cancel, const std::function<bool()>& should_stop,
                          const ort_api::Settings& entries);

// Sessions are those of the C ABI, so that ONNX Runtime's options and custom operators mean the same in both.
void define_sessions(nanobind::module_& module);

}  // namespace loadstone::python
