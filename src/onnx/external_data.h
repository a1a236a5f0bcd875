#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/platform/files.h"
#include "loadstone/metadata.h"

namespace loadstone::onnx {

// The files beside a model that hold its weights. Each is opened once.
class ExternalData {
 public:
  // For a model without a folder: any reference to external data is an error.
  ExternalData() = default;
  // Files are looked up in `folder`. A file may be a symbolic link, whose target must then be under `folder` or under
  // `real_folder`, which is the model's folder after resolving links.
  ExternalData(std::filesystem::path folder, std::filesystem::path real_folder);

  // Looks files up beside the model, or in `folder` if that is given.
  static ExternalData beside(const std::filesystem::path& model, const std::filesystem::path& folder = {});

  // Supplies a file's content from memory. Bytes without an owner are valid only while the model loads.
  void supply(const std::string& location, platform::FileBytes file);
  // The same under a new location, which it returns.
  std::string supply_unnamed(platform::FileBytes file);

  // The files that have been looked up.
  const std::vector<std::string>& opened() const { return opened_; }
  bool has_opened(const std::filesystem::path& file) const;

  // The `size` bytes that a tensor's "location", "offset" and "length" entries refer to.
  platform::FileBytes find(const std::map<std::string, std::string>& entries, size_t size);
  // The same place, once it has been found. Null unless it is in a file beside the model.
  std::shared_ptr<const ExternalLocation> location_of(const std::map<std::string, std::string>& entries,
                                                      size_t size) const;

 private:
  platform::FileBytes open(const std::string& location) const;

  std::optional<std::filesystem::path> folder_;
  std::filesystem::path real_folder_;
  std::map<std::string, platform::FileBytes> files_;
  std::vector<std::string> opened_;
  std::set<std::string> supplied_;
  bool is_beside_model_ = false;
};

}  // namespace loadstone::onnx
