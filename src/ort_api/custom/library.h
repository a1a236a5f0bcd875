#pragma once

#include <memory>
#include <string>

namespace loadstone::ort_api {

using Library = std::unique_ptr<void, void (*)(void*)>;

// Loads a library as ORT does, by path or by bare name. If that fails, the error has doctor's diagnosis.
Library open_library(const std::string& name);

}  // namespace loadstone::ort_api
