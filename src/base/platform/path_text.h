#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace loadstone::platform {

// Paths to and from UTF-8, whatever the system's own encoding.
std::filesystem::path path_from_text(std::string_view text);
std::string text_of_path(const std::filesystem::path& path);

// The path as std::filesystem's operations need it. Windows takes one of 260 characters or more only with a prefix,
// which text_of_path leaves out again. The functions of files.h add it themselves.
std::filesystem::path system_path(const std::filesystem::path& path);
inline std::filesystem::path system_path_from_text(std::string_view text) { return system_path(path_from_text(text)); }

}  // namespace loadstone::platform
