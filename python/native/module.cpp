// loadstone._native, which loadstone/_native.pyi describes.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/ort_release.h"
#include "base/platform/files.h"
#include "devices.h"
#include "dlpack.h"
#include "handles.h"
#include "interpreter.h"
#include "sessions.h"
#include "values.h"

namespace loadstone::python {
namespace {

void raise_error(const std::exception_ptr& pending, void* /*payload*/) {
  try {
    std::rethrow_exception(pending);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("loadstone._errors").attr("class_for")(static_cast<int>(error.code()));
    PyErr_SetObject(type.ptr(), to_python_text(error.what()).ptr());
  }
}

nb::tuple adapter_from_bytes(const nb::bytes& file) {
  const Adapter adapter = decode_adapter(bytes_of(file));
  nb::dict parameters;
  for (const auto& [name, tensor] : adapter.parameters) parameters[to_python_text(name)] = encode(tensor);
  return nb::make_tuple(adapter.version, adapter.model_version, parameters);
}

void write_adapter(const std::filesystem::path& path, int32_t version, int32_t model_version,
                   const nb::dict& parameters) {
  Borrower borrower;
  Adapter adapter = {version, model_version};
  for (const auto& [name, encoded] : parameters)
    adapter.parameters.push_back({from_python_text(name), borrower.decode(encoded).tensor()});
  platform::write_file(path, encode_adapter(adapter));
}

}  // namespace
}  // namespace loadstone::python

NB_MODULE(_native, module) {
  using namespace loadstone;
  using namespace loadstone::python;
  // Sessions that a program still holds at exit are no fault.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_error);

  define_devices(module);
  define_sessions(module);
  define_dlpack(module);
  define_handles(module);
  module.def("set_main_thread", set_main_thread);
  module.def("read_adapter", adapter_from_bytes);
  module.def("write_adapter", write_adapter);
  module.def("version", version);
  module.def("ort_version", [] { return std::string_view(kOrtRelease); });
  module.def("instruction_set", instruction_set);
  module.def("available_providers", available_providers);
  module.def("supported_operators", supported_operators);
  module.def("gpu_operators", gpu_operators);
  module.def("pass_names", pass_names);
}
