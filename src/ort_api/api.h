// src/ort_api is ONNX Runtime's C ABI, as a thin layer on include/loadstone. api_slots.inc lists its functions, and a
// file for each subject registers their implementations through table.h. The Python package uses the same handles.
//
// These are the tables that clients get. They are filled at first use, and stay valid while the process exits.
#pragma once

#include "ort_api/abi.h"

namespace loadstone::ort_api {

const ApiBase* api_base() noexcept;

// OrtApi, which serves every version.
const void* main_api() noexcept;

const void* directml_api() noexcept;

// "Loadstone 1.2.3"
const char* product_version() noexcept;

}  // namespace loadstone::ort_api
