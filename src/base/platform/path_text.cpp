#include "base/platform/path_text.h"

#ifdef _WIN32
#include <windows.h>
#endif

namespace loadstone::platform {

namespace fs = std::filesystem;

#ifdef _WIN32
fs::path path_from_text(std::string_view text) {
  const auto length = static_cast<int>(text.size());
  std::wstring wide(text.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), length, wide.data(), length));
  return wide;
}

fs::path system_path(const fs::path& path) {
  // MAX_PATH, less the 12 characters that a folder must leave for a name in it.
  constexpr size_t kLongestPlainPath = 247;
  if (path.native().starts_with(L"\\\\?\\") || path.native().starts_with(L"\\\\.\\")) return path;
  std::wstring full(GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), L'\0');
  if (full.size() <= kLongestPlainPath) return path;
  full.resize(GetFullPathNameW(path.c_str(), static_cast<DWORD>(full.size()), full.data(), nullptr));
  return full.starts_with(L"\\\\") ? L"\\\\?\\UNC" + full.substr(1) : L"\\\\?\\" + full;
}

std::string text_of_path(const fs::path& path) {
  // Unlike u8string(), this does not throw on a name with half a surrogate pair.
  const auto length = static_cast<int>(path.native().size());
  std::string text(path.native().size() * 3, '\0');
  const auto room = static_cast<int>(text.size());
  text.resize(WideCharToMultiByte(CP_UTF8, 0, path.c_str(), length, text.data(), room, nullptr, nullptr));
  if (text.starts_with(R"(\\?\UNC\)")) return text.erase(2, 6);
  return text.starts_with(R"(\\?\)") && text.find(':') == 5 ? text.substr(4) : text;
}
#else
fs::path path_from_text(std::string_view text) { return text; }

fs::path system_path(const fs::path& path) { return path; }

std::string text_of_path(const fs::path& path) { return path.native(); }
#endif

}  // namespace loadstone::platform
