#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/platform/path_text.h"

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

// Reads parts of a file that may be huge, without mapping it, so that memory use stays that of the parts.
class FileReader {
 public:
  explicit FileReader(const std::filesystem::path& path);

  // Why the file could not be opened. Empty if it is open.
  const std::string& problem() const { return problem_; }
  uint64_t size() const { return size_; }

  // Returns how many bytes there were.
  size_t read(uint64_t offset, std::span<char> buffer) const;

 private:
  std::shared_ptr<std::FILE> stream_;
  uint64_t size_ = 0;
  std::string problem_;
};

// Waits until the file's content is on the disk, as far as the system can promise that.
void flush_to_disk(const std::filesystem::path& path);

// Writes a new file in place and flushes it. Throws std::filesystem::filesystem_error, and then leaves no file.
void write_to_disk(const std::filesystem::path& path, std::string_view content);

// Whether a running program keeps the file from being replaced, as one that has loaded it does on Windows.
bool is_locked(const std::filesystem::path& path);

// Everything up to the end of standard input, or the first `limit` bytes.
std::string read_standard_input(size_t limit);

// The text of a small file under /proc or /sys. Empty if it cannot be read.
std::string read_system_file(const char* path);

}  // namespace loadstone::platform
