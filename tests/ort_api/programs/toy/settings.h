// What the toy plug-in was registered as, and the trace of the calls that it gets.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>

namespace toy {

inline std::string registered_as;
inline std::string trace_file;

inline bool is(const std::string& word) { return (registered_as + " ").find(" " + word + " ") != std::string::npos; }

inline const char* provider_name() { return is("cuda") ? "NvTensorRTRTXExecutionProvider" : "ToyExecutionProvider"; }

template <class... Parts>
std::string joined(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts << ' '), ...);
  return text.str().substr(0, text.str().size() - 1);
}

template <class... Parts>
void trace(const Parts&... parts) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!trace_file.empty()) std::ofstream(trace_file, std::ios::app) << joined(parts...) << '\n';
}

// Traces a call and does its work, unless the registered name asks for a fault here.
template <class Work>
OrtStatus* answer(const std::string& call, const Work& work) {
  trace(call);
  if (is("throws:" + call)) throw std::runtime_error("thrown in " + call);
  try {
    if (is("fails:" + call)) throw std::runtime_error("failed in " + call);
    work();
    return nullptr;
  } catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_EP_FAIL, error.what());
  }
}

// The header's fields are noexcept, which would end the process at the fault `throws`.
template <class Result, class... Arguments, class Function>
void set(Result(ORT_API_CALL*& field)(Arguments...) noexcept, Function function) {
  Result(ORT_API_CALL * plain)(Arguments...) = function;
  field = reinterpret_cast<std::remove_reference_t<decltype(field)>>(plain);
}

inline void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

}  // namespace toy
