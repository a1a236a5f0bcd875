#include "base/platform/registry.h"

#ifdef _WIN32
#include <windows.h>

#include <cstring>

#include "base/platform/path_text.h"
#include "base/utf8.h"
#endif

namespace loadstone::platform {

std::map<std::string, std::string> registry_values([[maybe_unused]] const std::string& key) {
  std::map<std::string, std::string> values;
#ifdef _WIN32
  HKEY opened = nullptr;
  const REGSAM access = KEY_QUERY_VALUE | KEY_WOW64_64KEY;
  if (RegOpenKeyExW(HKEY_LOCAL_MACHINE, path_from_text(key).c_str(), 0, access, &opened) != ERROR_SUCCESS)
    return values;
  for (DWORD index = 0;; ++index) {
    wchar_t name[256] = {};
    wchar_t data[1024] = {};
    DWORD name_length = std::size(name), bytes = sizeof(data) - sizeof(wchar_t), type = 0, number = 0;
    const LSTATUS status =
        RegEnumValueW(opened, index, name, &name_length, nullptr, &type, reinterpret_cast<BYTE*>(data), &bytes);
    if (status == ERROR_MORE_DATA) continue;
    if (status != ERROR_SUCCESS) break;
    std::memcpy(&number, data, sizeof(number));
    if (type == REG_DWORD) values[lower_case(text_of_path(name))] = std::to_string(number);
    if (type == REG_SZ || type == REG_EXPAND_SZ) values[lower_case(text_of_path(name))] = text_of_path(data);
  }
  RegCloseKey(opened);
#endif
  return values;
}

}  // namespace loadstone::platform
