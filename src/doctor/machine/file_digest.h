#pragma once

#include <string>

namespace loadstone::doctor {

// The 32 bytes of a file's SHA-256. Empty if it cannot be read.
std::string file_digest(const std::string& path);

}  // namespace loadstone::doctor
