#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace loadstone::platform {

// Files that are replaced together or not at all. Each is written beside its place, and commit() renames them. Links
// and permissions are kept. Errors name the file.
class FileBatch {
 public:
  FileBatch() = default;
  ~FileBatch();
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;

  // The content is the pieces in a row. A device or a pipe is written at once.
  void add(const std::filesystem::path& path, std::span<const std::string_view> pieces);
  void add(const std::filesystem::path& path, std::string_view content) { add(path, std::span(&content, 1)); }

  void commit();

 private:
  struct Entry {
    std::filesystem::path path;  // As the caller gave it.
    std::filesystem::path file;
    std::filesystem::path draft;
    std::filesystem::path aside;  // Where the earlier file waits until all are in place.
    bool is_aside = false;
    bool is_placed = false;
  };

  std::vector<Entry> entries_;
};

}  // namespace loadstone::platform
