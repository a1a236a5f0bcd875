#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "loadstone/export.h"
#include "loadstone/metadata.h"
#include "loadstone/options.h"

namespace loadstone {

struct SaveOptions {
  std::filesystem::path path;
  // The file beside it for the larger weights. Without a name they are saved within the model, unless that would pass
  // protobuf's limit of 2 GB. Then the name is the model's, with ".data" added.
  std::string data_file;
  size_t least_external_bytes = 1024;
  // Weights in that file start at a multiple of 64 bytes, and those of at least this size at one of `alignment` too.
  size_t least_aligned_bytes = 0;
  size_t alignment = 0;

  // Each receives that file's content, piece by piece, and the file is then not written.
  std::function<void(std::string_view)> write_model;
  std::function<void(std::string_view)> write_data;
  // Takes the place of `data_file`. It returns where it has put an initializer, or nothing to leave it in the model.
  std::function<std::optional<ExternalLocation>(const std::string& name, const Tensor&)> place_weight;
};

// A model in which the nodes that custom providers have compiled stand for their groups.
class CompiledModel {
 public:
  virtual ~CompiledModel() = default;

  virtual int64_t compiled_node_count() const = 0;
  // Where the original has this initializer, if that is outside its file.
  virtual std::optional<ExternalLocation> original_location(const std::string& name) const = 0;
  // A failure leaves the files of an earlier save whole.
  virtual void save(const SaveOptions& options) const = 0;
};

// Saves a model with the session's overrides written into it, so that it needs neither them nor its own files. It is
// optimized at the session's level, as far as ONNX Runtime can run the result. A failure leaves the files of an earlier
// save whole.
LOADSTONE_API void save_model(const std::filesystem::path& model, const SessionOptions& session,
                              const SaveOptions& options);
LOADSTONE_API void save_model_from_bytes(std::span<const std::byte> model, const SessionOptions& session,
                                         const SaveOptions& options);

}  // namespace loadstone
