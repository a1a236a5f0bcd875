#pragma once

#include <filesystem>

namespace loadstone::platform {

// Whether every step of `relative`, which is normal and has no "..", exists and is no link or junction. Then it cannot
// lead out of `folder`. For where fs::canonical fails: on some RAM disks of Windows, and on very long paths.
bool is_reached_without_links(const std::filesystem::path& folder, const std::filesystem::path& relative);

}  // namespace loadstone::platform
