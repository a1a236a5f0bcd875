// Vendors' plug-ins, and the devices that a program may choose among.
#pragma once

#include <nanobind/nanobind.h>

#include "ort_api/devices.h"
#include "ort_api/options.h"

namespace loadstone::python {

// As _Device in _native.pyi.
nanobind::tuple encode_device(const ort_api::ProviderDevice& device);

// Reads the request's "devices" and "selection". The request must outlive the options.
void choose_devices(nanobind::handle request, ort_api::Options& options);

// A plug-in's memory by its name, by "webgpu", or by a vendor other than -1. Null if there is none.
std::shared_ptr<const Device> find_plugin_memory(std::string_view name, int64_t number, int64_t vendor);

void define_devices(nanobind::module_& module);

}  // namespace loadstone::python
