#include "base/platform/links.h"

#include <algorithm>

#ifdef _WIN32
#include <windows.h>
#endif

#include "base/platform/path_text.h"

namespace loadstone::platform {
namespace {

bool is_plain_entry(const std::filesystem::path& path) {
#ifdef _WIN32
  // Windows drops these from a name, which could leave "..".
  if (path.native().ends_with(L' ') || path.native().ends_with(L'.')) return false;
  // std::filesystem takes a junction for a plain folder.
  const DWORD attributes = GetFileAttributesW(system_path(path).c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0;
#else
  std::error_code error;
  return !std::filesystem::is_symlink(std::filesystem::symlink_status(path, error)) && !error;
#endif
}

}  // namespace

bool is_reached_without_links(const std::filesystem::path& folder, const std::filesystem::path& relative) {
  std::filesystem::path reached = folder;
  for (const std::filesystem::path& name : relative) {
    reached /= name;
    if (!is_plain_entry(reached)) return false;
  }
  return true;
}

bool stays_within(const std::filesystem::path& folder, std::string_view name) {
  namespace fs = std::filesystem;
  const fs::path relative = path_from_text(name);
  if (name.find_first_of(std::string_view(":\0", 2)) != name.npos || relative.has_root_path() ||
      std::ranges::count(relative, fs::path("..")) > 0)
    return false;
  const fs::path base = folder.empty() ? "." : folder;
  std::error_code error;
  const fs::path real_base = fs::canonical(system_path(base), error);
  const fs::path real = error ? fs::path() : fs::canonical(system_path(base / relative), error);
  if (!error) return std::ranges::mismatch(real_base, real).in1 == real_base.end();
  return !fs::exists(system_path(base / relative), error) ||
         is_reached_without_links(base, relative.lexically_normal());
}

std::filesystem::path end_of_links(std::filesystem::path path) {
  constexpr int kMostLinks = 64;  // More than Linux, macOS or Windows follows.
  for (int followed = 0; followed < kMostLinks; ++followed) {
    std::error_code error;
    if (!std::filesystem::is_symlink(std::filesystem::symlink_status(path, error))) return path;
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) break;
    path = system_path(path.parent_path() / target);
  }
  return {};
}

}  // namespace loadstone::platform
