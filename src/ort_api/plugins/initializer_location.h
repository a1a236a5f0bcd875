#pragma once

#include "base/platform/path_text.h"
#include "loadstone/metadata.h"

namespace loadstone::ort_api {

// OrtExternalInitializerInfo.
struct InitializerLocation : ExternalLocation {
  explicit InitializerLocation(const ExternalLocation& location)
      : ExternalLocation(location), path(platform::path_from_text(file)) {}

  std::filesystem::path path;
};

}  // namespace loadstone::ort_api
