#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "loadstone/metadata.h"
#include "loadstone/options.h"

namespace loadstone::ort_api {

// A file, or else bytes.
struct ModelSource {
  std::filesystem::path file;
  std::optional<std::span<const std::byte>> bytes;
};

// Our optimized graph has no form as a file. Programs load what they had ORT save, so they get the model as it was,
// with its external data beside it. Throws rather than overwrite other data of the same name.
void save_model(const ModelSource& source, const ModelOverrides& overrides, const ModelMetadata& metadata,
                const std::filesystem::path& path);

}  // namespace loadstone::ort_api
