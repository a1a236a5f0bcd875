#include "interpreter.h"

#include <chrono>
#include <exception>
#include <thread>

#include "values.h"

namespace loadstone::python {
namespace {

constinit unsigned long main_thread = 0;

// Before 3.14, Python ends a daemon thread that wants the GIL during shutdown by unwinding its stack, which aborts the
// process at the first noexcept function. Such a thread sleeps here until the process is gone, as it does from 3.14.
struct SleepIfUnwound {
  bool is_armed = true;

  ~SleepIfUnwound() {
    while (is_armed) std::this_thread::sleep_for(std::chrono::hours(1));
  }
};

[[gnu::noinline]] void lock_again(PyThreadState* state) {
  SleepIfUnwound guard;
  PyEval_RestoreThread(state);
  guard.is_armed = false;
}

void LOADSTONE_SYSTEM_CALL write_log(void*, int32_t level, const char*, const char* id, const char*, const char* text) {
  if (PyGILState_GetThisThreadState() != nullptr) {
    if (const nb::gil_scoped_acquire locked; locked) {
      try {
        const nb::error_scope pending;
        nb::module_::import_("loadstone._logging").attr("write")(level, to_python_text(id), to_python_text(text));
        return;
      } catch (nb::python_error& error) {
        error.discard_as_unraisable("Loadstone's logger callback");
      }
    }
  }
  Logger{LogLevel::Verbose}.write(static_cast<LogLevel>(level), text);
}

}  // namespace

void set_main_thread(unsigned long identity) { main_thread = identity; }

void run_unlocked(FunctionRef<void(const std::function<bool()>&)> work) {
  std::exception_ptr interruption;
  std::function<bool()> should_stop;
  if (PyThread_get_thread_ident() == main_thread) {
    should_stop = [&interruption] {
      const nb::gil_scoped_acquire locked;
      if (!locked || PyErr_CheckSignals() == 0) return false;
      interruption = std::make_exception_ptr(nb::python_error());
      return true;
    };
  }
  std::exception_ptr failure;
  PyThreadState* state = PyEval_SaveThread();
  try {
    work(should_stop);
  } catch (...) {
    failure = std::current_exception();
  }
  lock_again(state);
  if (interruption || failure) std::rethrow_exception(interruption ? interruption : failure);
}

ort_api::LogTarget python_log_target(std::string id) { return {write_log, nullptr, std::move(id)}; }

}  // namespace loadstone::python
