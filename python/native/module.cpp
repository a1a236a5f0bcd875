// loadstone._native: the C++ API, thinly. loadstone/_native.pyi describes it.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "values.h"

namespace loadstone::python {
namespace {

nb::object encode_type(const ValueType& type) {
  nb::object shape = nb::none();
  if (type.shape) {
    nb::list axes;
    for (const Dimension& axis : *type.shape) {
      axes.append(axis.is_fixed()     ? nb::cast(axis.size)
                  : axis.name.empty() ? nb::object(nb::none())
                                      : to_python_text(axis.name));
    }
    shape = axes;
  }
  return nb::make_tuple(static_cast<int>(type.kind), static_cast<int>(type.element), shape,
                        type.inner ? encode_type(*type.inner) : nb::none());
}

nb::list encode_ports(const std::vector<ValueInfo>& ports) {
  nb::list encoded;
  for (const auto& [name, type] : ports) encoded.append(nb::make_tuple(to_python_text(name), encode_type(type)));
  return encoded;
}

nb::tuple open_session(nb::handle model, int threads, int level, bool flush_denormals,
                       const std::vector<std::string>& disabled_passes, const std::vector<std::string>& providers) {
  std::vector<std::string> warnings;
  const SessionOptions options = {.threads = threads,
                                  .optimization = static_cast<OptimizationLevel>(level),
                                  .disabled_passes = disabled_passes,
                                  .providers = providers,
                                  .flush_denormals = flush_denormals,
                                  .on_warning = [&](std::string_view text) { warnings.emplace_back(text); }};
  const bool is_bytes = nb::isinstance<nb::bytes>(model);
  const nb::bytes bytes = is_bytes ? nb::borrow<nb::bytes>(model) : nb::bytes("");
  const std::span content(static_cast<const std::byte*>(bytes.data()), bytes.size());
  const std::filesystem::path path = is_bytes ? "" : nb::cast<std::filesystem::path>(model);
  Session session = [&] {
    const nb::gil_scoped_release unlocked;
    return is_bytes ? Session::from_bytes(content, options) : Session(path, options);
  }();
  return nb::make_tuple(std::move(session), warnings);
}

nb::list run_session(const Session& session, const nb::list& output_names, const nb::dict& feed,
                     const nb::callable& encode_input, const nb::callable& decode_output) {
  Borrower borrower;
  std::vector<NamedValue> inputs;
  inputs.reserve(feed.size());
  for (const auto& [name, object] : feed) {
    std::optional<Tensor> array = borrower.try_array(object);
    inputs.push_back(
        {from_python_text(name), array ? Value(std::move(*array)) : borrower.decode(encode_input(name, object))});
  }
  std::vector<std::string> names;
  for (const nb::handle name : output_names) names.push_back(from_python_text(name));

  std::vector<Value> outputs;
  {
    const nb::gil_scoped_release unlocked;
    outputs = session.run(inputs, names);
  }
  nb::list results;
  for (const Value& output : outputs) {
    const nb::object encoded = encode(output);
    results.append(nb::isinstance<nb::tuple>(encoded) ? decode_output(encoded) : encoded);
  }
  return results;
}

void raise_error(const std::exception_ptr& pending, void* /*payload*/) {
  try {
    std::rethrow_exception(pending);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("loadstone._errors").attr("class_for")(static_cast<int>(error.code()));
    PyErr_SetObject(type.ptr(), to_python_text(error.what()).ptr());
  }
}

}  // namespace
}  // namespace loadstone::python

NB_MODULE(_native, module) {
  using namespace loadstone;
  using namespace loadstone::python;
  // Sessions that a program still holds at exit are no fault.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_error);

  nb::class_<Session>(module, "Session")
      .def("inputs", [](const Session& session) { return encode_ports(session.inputs()); })
      .def("overridable_inputs", [](const Session& session) { return encode_ports(session.overridable_inputs()); })
      .def("outputs", [](const Session& session) { return encode_ports(session.outputs()); })
      .def("providers", &Session::providers)
      .def("operator_counts", &Session::operator_counts)
      .def("rewrite_counts", &Session::rewrite_counts)
      .def("run", run_session);
  module.def("open_session", open_session);
  module.def("version", version);
  module.def("instruction_set", instruction_set);
  module.def("available_providers", available_providers);
  module.def("supported_operators", supported_operators);
  module.def("pass_names", pass_names);
}
