#include "vulkan/driver/pipeline_cache.h"

#include "base/deflate.h"
#include "base/format.h"
#include "base/platform/files.h"
#include "base/platform/process.h"

namespace loadstone::vulkan {
namespace {

// A driver's cache only grows, with each model and each release of ours. One this large starts afresh.
constexpr uint64_t kLargestCache = uint64_t{64} << 20;

std::filesystem::path cache_folder() {
  const auto variable = [](const char* name) { return platform::path_from_text(platform::environment_variable(name)); };
  if (const std::filesystem::path chosen = variable("LOADSTONE_CACHE_DIR"); !chosen.empty())
    return chosen == "0" ? "" : chosen;
  const bool is_windows = platform::this_system() == platform::System::Windows;
  std::filesystem::path base = variable(is_windows ? "LOCALAPPDATA" : "XDG_CACHE_HOME");
  if (!base.is_absolute() && !is_windows) base = variable("HOME") / ".cache";
  return base.is_absolute() ? base / "loadstone" : "";
}

// Drivers trust what they are given, so the file's first line has a checksum of the rest.
std::string first_line_for(std::string_view data) {
  return message("Loadstone's pipeline cache, format 1, {:08x}\n", crc32_of(std::as_bytes(std::span(data))));
}

std::string read_cache(const std::filesystem::path& path) {
  const platform::FileReader file(path);
  if (!file.problem().empty() || file.size() > kLargestCache) return "";
  std::string content(static_cast<size_t>(file.size()), ' ');
  content.resize(file.read(0, content));
  std::string data = content.substr(std::min(first_line_for("").size(), content.size()));
  return content.starts_with(first_line_for(data)) ? data : "";
}

}  // namespace

PipelineCache::PipelineCache(const LogicalDevice& device) : device_(device), path_(cache_folder()) {
  if (!path_.empty()) path_ /= message("vulkan-{}.bin", device.physical().cache_name);
  const std::string data = path_.empty() ? "" : read_cache(path_);
  saved_bytes_ = data.size();
  const VkPipelineCacheCreateInfo settings = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                              .initialDataSize = data.size(),
                                              .pInitialData = data.data()};
  cache_ = {device, device.vk().vkCreatePipelineCache, device.vk().vkDestroyPipelineCache, settings,
            "compiling a shader"};
}

void PipelineCache::save() {
  size_t bytes = 0;
  const auto fetch = [&](void* data) {
    return device_.vk().vkGetPipelineCacheData(device_.handle(), handle(), &bytes, data) == VK_SUCCESS;
  };
  if (path_.empty() || !fetch(nullptr) || bytes == saved_bytes_) return;
  std::string data(bytes, ' ');
  if (!fetch(data.data())) return;
  data.resize(saved_bytes_ = bytes);
  std::error_code ignored;
  std::filesystem::create_directories(path_.parent_path(), ignored);
  try {
    platform::write_file(path_, first_line_for(data) + data);
  } catch (const Error&) {
    path_.clear();
  }
}

}  // namespace loadstone::vulkan
