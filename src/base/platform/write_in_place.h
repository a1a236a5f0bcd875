#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <system_error>

namespace loadstone::platform {

// A failure may leave part of the content there.
std::error_code write_in_place(const std::filesystem::path& path, std::span<const std::string_view> pieces);

}  // namespace loadstone::platform
