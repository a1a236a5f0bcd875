#include "sessions.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "base/booleans.h"
#include "base/device.h"
#include "devices.h"
#include "interpreter.h"
#include "ort_api/assignment.h"
#include "ort_api/compilation.h"
#include "ort_api/custom/domains.h"
#include "ort_api/run_options.h"
#include "ort_api/values.h"
#include "values.h"

namespace loadstone::python {
namespace {

using ort_api::SessionHandle;
using Path = std::filesystem::path;

// A loaded library of custom operators, with what it has registered.
struct OperatorLibrary {
  explicit OperatorLibrary(const Path& path) { ort_api::add_custom_library(registered, path); }

  ort_api::Options registered;
};

struct SharedThreads {
  explicit SharedThreads(int count) : pool(make_thread_pool(count)) {}

  std::shared_ptr<ThreadPool> pool;
};

template <const std::vector<ValueInfo>& (Session::*List)() const>
nb::list encode_ports(const SessionHandle& handle) {
  nb::list encoded;
  for (const auto& [name, type] : (handle.session.*List)())
    encoded.append(nb::make_tuple(to_python_text(name), encode_type(type)));
  return encoded;
}

nb::tuple encode_metadata(const SessionHandle& handle) {
  const ModelMetadata& model = handle.session.metadata();
  nb::dict properties;
  for (const auto& [key, value] : model.properties) properties[to_python_text(key)] = to_python_text(value);
  return nb::make_tuple(to_python_text(model.producer_name), to_python_text(model.graph_name),
                        to_python_text(model.domain), to_python_text(model.description),
                        to_python_text(model.graph_description), model.version, properties);
}

ModelOverrides overrides_from(nb::handle request, Borrower& borrower) {
  using Sizes = std::map<std::string, int64_t>;
  ModelOverrides overrides = {.named_dimensions = nb::cast<Sizes>(request["named_dimensions"]),
                              .denoted_dimensions = nb::cast<Sizes>(request["denoted_dimensions"])};
  for (const auto& [name, entry] : nb::cast<nb::dict>(request["initializers"]))
    overrides.initializers[from_python_text(name)] = {with_valid_booleans(borrower.decode(entry[0]).tensor()),
                                                      nb::cast<bool>(entry[1])};
  for (const auto& [name, file] : nb::cast<nb::dict>(request["external_files"]))
    overrides.external_files[from_python_text(name)] = borrower.bytes(file);
  return overrides;
}

ort_api::Options options_from(nb::handle request, Borrower& borrower) {
  ort_api::Options options = {
      .engine = {.threads = nb::cast<int>(request["threads"]),
                 .optimization = ort_api::optimization_level_of(nb::cast<int32_t>(request["level"])),
                 .disabled_passes = nb::cast<std::vector<std::string>>(request["disabled_passes"]),
                 .seed = nb::cast<std::optional<int64_t>>(request["seed"]),
                 .overrides = overrides_from(request, borrower)},
      .configuration = settings_from(request["configuration"]),
      .profile_prefix = nb::cast<std::optional<Path>>(request["profile_prefix"]),
      .saved_model = nb::cast<Path>(request["saved_model"]),
      .log_level = ort_api::log_level_of(nb::cast<int32_t>(request["log_level"])),
      .cancel_loading = nb::cast<const Flag&>(request["cancel"]).value};
  if (const nb::object shared = request["shared_threads"]; !shared.is_none())
    options.engine.thread_pool = nb::cast<const SharedThreads&>(shared).pool;
  for (const auto& [key, settings] : nb::cast<nb::dict>(request["providers"])) {
    const std::string name = from_python_text(key);
    const ort_api::Settings given = settings_from(settings);
    options.engine.providers.push_back(name);
    options.engine.provider_options[name].insert(given.begin(), given.end());
  }
  options.engine.skips_unknown_providers = nb::cast<bool>(request["skips_unknown_providers"]);
  options.engine.skips_unknown_provider_options = nb::cast<bool>(request["skips_unknown_provider_options"]);
  for (const nb::handle library : request["libraries"]) {
    const ort_api::Options& registered = nb::cast<const OperatorLibrary&>(library).registered;
    options.domains.insert(options.domains.end(), registered.domains.begin(), registered.domains.end());
    options.libraries.insert(options.libraries.end(), registered.libraries.begin(), registered.libraries.end());
  }
  choose_devices(request, options);
  return options;
}

using Loader = FunctionRef<void(const ort_api::Environment&, const ort_api::ModelSource&, const ort_api::Options&)>;

// Calls `load` without the GIL, and returns its warnings.
nb::list load_with(nb::handle model, const nb::dict& request, Loader load) {
  Borrower borrower;
  ort_api::Options options = options_from(request, borrower);
  std::vector<std::string> warnings;
  options.engine.on_warning = [&](std::string_view text) { warnings.emplace_back(text); };
  const ort_api::Environment environment = {LogLevel::Warning, python_log_target(from_python_text(request["log_id"]))};
  const ort_api::ModelSource source = nb::isinstance<nb::bytes>(model)
                                          ? ort_api::ModelSource{{}, bytes_of(nb::borrow<nb::bytes>(model))}
                                          : ort_api::ModelSource{nb::cast<Path>(model)};
  run_unlocked([&](const std::function<bool()>& should_stop) {
    options.engine.should_stop = should_stop;
    load(environment, source, options);
  });
  nb::list texts;
  for (const std::string& warning : warnings) texts.append(to_python_text(warning));
  return texts;
}

nb::tuple open_session(nb::handle model, const nb::dict& request) {
  std::unique_ptr<SessionHandle> handle;
  const nb::list warnings =
      load_with(model, request, [&](const auto& environment, const auto& source, const auto& options) {
        handle = ort_api::create_session(environment, source, &options);
      });
  return nb::make_tuple(std::move(handle), warnings);
}

std::optional<ExternalLocation> ask_for_place(nb::handle place, const std::string& name, const Tensor& weight,
                                              const std::optional<ExternalLocation>& original) {
  const nb::gil_scoped_acquire locked;
  const nb::object was =
      original ? nb::object(nb::make_tuple(to_python_text(original->file), original->offset, original->bytes))
               : nb::none();
  const nb::object answer = place(to_python_text(name), ort_api::make_handle(weight.clone()), was);
  if (answer.is_none()) return std::nullopt;
  return ExternalLocation{from_python_text(answer[0]), nb::cast<uint64_t>(answer[1]), nb::cast<uint64_t>(answer[2])};
}

nb::list compile_model(nb::handle model, const nb::dict& request, const nb::dict& target) {
  ort_api::Compilation compilation = {.saving = {nb::cast<Path>(target["path"]), from_python_text(target["data_file"]),
                                                 nb::cast<size_t>(target["least_external_bytes"])},
                                      .flags = nb::cast<uint32_t>(target["flags"])};
  if (const nb::handle write = target["write"]; !write.is_none()) {
    compilation.saving.write_model = [write](std::string_view piece) {
      const nb::gil_scoped_acquire locked;
      if (!piece.empty()) write(nb::bytes(piece.data(), piece.size()));
    };
  }
  if (const nb::handle place = target["place"]; !place.is_none())
    compilation.place_weight = [place](const auto&... arguments) { return ask_for_place(place, arguments...); };
  return load_with(model, request, [&](const auto& environment, const auto& source, const auto& options) {
    compilation.source = source;
    ort_api::compile_model(environment, options, compilation);
  });
}

// From a sequence of names, or None for all.
std::vector<NamedValue> outputs_from(nb::handle wanted, const Session& session) {
  std::vector<NamedValue> outputs;
  if (!wanted.is_none()) {
    for (const nb::handle name : wanted) outputs.push_back({from_python_text(name)});
  }
  if (outputs.empty()) {
    for (const ValueInfo& output : session.outputs()) outputs.push_back({output.name});
  }
  return outputs;
}

nb::list run_session(const SessionHandle& handle, nb::handle wanted, const nb::dict& feed, const Flag* cancel,
                     nb::handle encode_input, nb::handle decode_output, nb::handle entries) {
  const ort_api::Settings settings = settings_from(entries);
  Borrower borrower;
  std::vector<NamedValue> inputs;
  inputs.reserve(feed.size());
  for (const auto& [name, object] : feed) {
    if (std::optional<Tensor> array = borrower.try_array(object)) {
      inputs.push_back({from_python_text(name), std::move(*array)});
    } else if (std::optional<Tensor> strings = borrower.try_strings(object)) {
      inputs.push_back({from_python_text(name), std::move(*strings)});
    } else if (const nb::object encoded = encode_input(name, object); !encoded.is(nb::ellipsis())) {
      inputs.push_back({from_python_text(name), borrower.decode(encoded)});
    }
  }
  std::vector<NamedValue> outputs = outputs_from(wanted, handle.session);

  run_unlocked([&](const std::function<bool()>& should_stop) {
    ort_api::run_with(handle, nullptr, [&](const RunOptions& given, const std::vector<NamedValue>&) {
      handle.session.run_into(inputs, outputs, run_options_of(given, cancel, should_stop, settings));
    });
  });
  nb::list results;
  for (NamedValue& output : outputs) {
    if (decode_output.is_none()) {
      results.append(ort_api::make_output_handle(std::move(output), handle.session.outputs()));
    } else if (const std::optional<nb::list> dicts = try_dicts(output.value)) {
      results.append(*dicts);
    } else if (const std::optional<nb::object> strings = try_string_array(output.value)) {
      results.append(*strings);
    } else {
      const nb::object encoded = encode(output.value);
      results.append(nb::isinstance<nb::tuple>(encoded) ? decode_output(encoded) : encoded);
    }
  }
  return results;
}

nb::list encode_placement(const SessionHandle& handle) {
  nb::list nodes;
  for (const NodePlacement& node : handle.session.placement().nodes) {
    nodes.append(nb::make_tuple(to_python_text(node.name), to_python_text(node.op_type),
                                to_python_text(name_of(node.site)), to_python_text(node.reason)));
  }
  return nodes;
}

nb::list encode_assignment(const SessionHandle& handle) {
  nb::list subgraphs;
  for (const ort_api::AssignedSubgraph* subgraph : ort_api::assignment_of(handle).subgraphs()) {
    nb::list nodes;
    for (const ort_api::AssignedNode* node : subgraph->nodes)
      nodes.append(
          nb::make_tuple(to_python_text(node->name), to_python_text(node->domain), to_python_text(node->op_type)));
    subgraphs.append(nb::make_tuple(to_python_text(subgraph->provider), nodes));
  }
  return subgraphs;
}

nb::list provider_options(const SessionHandle& handle) {
  nb::list all;
  for (const std::shared_ptr<const Device>& device : handle.session.devices()) {
    nb::dict options;
    if (device) options["device_name"] = to_python_text(device->name());
    if (has_addresses(device.get())) options["device_id"] = std::to_string(device->number());
    all.append(options);
  }
  return all;
}

template <const std::vector<ValueInfo>& (Session::*List)() const,
          const Device* (Session::*DeviceOf)(const std::string&) const>
nb::list devices_of_ports(const SessionHandle& handle) {
  nb::list devices;
  for (const ValueInfo& port : (handle.session.*List)())
    devices.append(encode_device(*ort_api::provider_device_of(handle, (handle.session.*DeviceOf)(port.name))));
  return devices;
}

std::map<std::string, int64_t> device_statistics(const SessionHandle& handle) {
  const DeviceStatistics totals = handle.session.device_statistics();
  return {{"parts", handle.session.placement().parts},
          {"submissions", totals.submissions},
          {"dispatches", totals.dispatches},
          {"recordings", totals.recordings},
          {"uploads", totals.uploads},
          {"downloads", totals.downloads},
          {"weight_bytes", totals.weight_bytes},
          {"peak_bytes", totals.peak_bytes}};
}

}  // namespace

ort_api::Settings settings_from(nb::handle pairs) {
  ort_api::Settings settings;
  if (pairs.is_none()) return settings;
  for (const auto& [key, value] : nb::cast<nb::dict>(pairs)) settings[from_python_text(key)] = from_python_text(value);
  return settings;
}

RunOptions run_options_of(const RunOptions& given, const Flag* cancel, const std::function<bool()>& should_stop,
                          const ort_api::Settings& entries) {
  const auto lags = entries.find("disable_synchronize_execution_providers");
  return {.cancel = cancel != nullptr ? cancel->value.get() : nullptr,
          .profile = given.profile,
          .should_stop = should_stop,
          .waits = lags == entries.end() || lags->second != "1",
          .provider_options = &entries};
}

void define_sessions(nb::module_& module) {
  nb::class_<Flag>(module, "Flag")
      .def(nb::init<>())
      .def_prop_rw(
          "value", [](const Flag& flag) { return flag.value->load(); }, [](Flag& flag, bool on) { *flag.value = on; });
  nb::class_<OperatorLibrary>(module, "OperatorLibrary").def(nb::init<const Path&>());
  nb::class_<SharedThreads>(module, "SharedThreads").def(nb::init<int>());
  nb::class_<SessionHandle>(module, "Session")
      .def("inputs", encode_ports<&Session::inputs>)
      .def("overridable_inputs", encode_ports<&Session::overridable_inputs>)
      .def("outputs", encode_ports<&Session::outputs>)
      .def("metadata", encode_metadata)
      .def("providers", [](const SessionHandle& handle) { return handle.session.providers(); })
      .def("provider_options", provider_options)
      .def("input_devices", devices_of_ports<&Session::inputs, &Session::device_of_input>)
      .def("output_devices", devices_of_ports<&Session::outputs, &Session::device_of_output>)
      .def(
          "synchronize", [](const SessionHandle& handle) { handle.session.synchronize(); },
          nb::call_guard<nb::gil_scoped_release>())
      .def("set_dynamic_options",
           [](const SessionHandle& handle, nb::handle options) {
             const ort_api::Settings settings = settings_from(options);
             const nb::gil_scoped_release unlocked;
             handle.set_dynamic_options(settings);
           })
      .def("placement", encode_placement)
      .def("assignment", encode_assignment)
      .def("device_statistics", device_statistics)
      .def("device_kernels", [](const SessionHandle& handle) { return handle.session.device_statistics().kernels; })
      .def("thread_count", [](const SessionHandle& handle) { return handle.session.thread_count(); })
      .def("operator_counts", [](const SessionHandle& handle) { return handle.session.operator_counts(); })
      .def("rewrite_counts", [](const SessionHandle& handle) { return handle.session.rewrite_counts(); })
      .def("profile_start", &SessionHandle::profile_start)
      .def("end_profile", [](const SessionHandle& handle) { return to_python_text(handle.end_profile()); })
      .def("run", run_session, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
           nb::arg().none());
  module.def("open_session", open_session);
  module.def("compile_model", compile_model);
}

}  // namespace loadstone::python
