#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>

#include "loadstone/export.h"
#include "loadstone/options.h"

namespace loadstone {

struct SaveOptions {
  std::filesystem::path path;
  // The file beside it for the larger weights. Without a name they are saved within the model, unless that would pass
  // protobuf's limit of 2 GB. Then the name is the model's, with ".data" added.
  std::string data_file;
  size_t least_external_bytes = 1024;
};

// Saves a model with the session's overrides written into it, so that it needs neither them nor its own files. It is
// optimized at the session's level, as far as ONNX Runtime can run the result. A failure leaves the files of an earlier
// save whole.
LOADSTONE_API void save_model(const std::filesystem::path& model, const SessionOptions& session,
                              const SaveOptions& options);
LOADSTONE_API void save_model_from_bytes(std::span<const std::byte> model, const SessionOptions& session,
                                         const SaveOptions& options);

}  // namespace loadstone
