#pragma once

#include <map>
#include <string>

namespace loadstone::platform {

// The strings and 32-bit numbers of a key below HKEY_LOCAL_MACHINE, by their names in lower case, with numbers in
// decimal. There are none if the key cannot be read, or on another system than Windows.
std::map<std::string, std::string> registry_values(const std::string& key);

}  // namespace loadstone::platform
