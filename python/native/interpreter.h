// What the engine's work needs from the interpreter while it runs without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>

#include "base/function_ref.h"
#include "ort_api/environment.h"

namespace loadstone::python {

namespace nb = nanobind;

// Python runs signal handlers on this thread alone. The number is that of threading.get_ident().
void set_main_thread(unsigned long identity);

// Runs `work` without the GIL, and gives it a function for RunOptions::should_stop. That runs Python's signal handlers.
// If one raises, as Ctrl-C's does, its exception is thrown in place of whatever `work` ends with.
void run_unlocked(FunctionRef<void(const std::function<bool()>& should_stop)> work);

// Leads to loadstone._logging, or from a thread that Python does not know, to standard error.
ort_api::LogTarget python_log_target(std::string id);

}  // namespace loadstone::python
