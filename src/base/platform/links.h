#pragma once

#include <filesystem>
#include <string_view>

namespace loadstone::platform {

// Whether every step of `relative`, which is normal and has no "..", exists and is no link or junction. Then it cannot
// lead out of `folder`. For where fs::canonical fails: on some RAM disks of Windows, and on very long paths.
bool is_reached_without_links(const std::filesystem::path& folder, const std::filesystem::path& relative);

// Whether a name that a file gives cannot lead out of `folder`, by its spelling or through a link. It need not exist.
bool stays_within(const std::filesystem::path& folder, std::string_view name);

// Follows `path` while it is a link. Unlike with fs::canonical, the end need not exist. Empty if the links go round, or
// one cannot be read.
std::filesystem::path end_of_links(std::filesystem::path path);

}  // namespace loadstone::platform
