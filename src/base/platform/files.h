#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace loadstone::platform {

// A whole file, to read.
struct FileBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<void> owner;
  bool mapped = false;
};

// Maps a file, or reads one that cannot be mapped, such as a pipe. Errors leave it to the caller to name the file.
FileBytes open_file(const std::filesystem::path& path);

// Writes the file whole or not at all. Errors name the file.
void write_file(const std::filesystem::path& path, std::string_view content);

// The text of a small file under /proc or /sys. Empty if it cannot be read.
std::string read_system_file(const char* path);

// Paths to and from UTF-8, whatever the system's own encoding.
std::filesystem::path path_from_text(std::string_view text);
std::string text_of_path(const std::filesystem::path& path);

}  // namespace loadstone::platform
