// The tables that clients get. They are filled at first use, and stay valid while the process exits.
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
