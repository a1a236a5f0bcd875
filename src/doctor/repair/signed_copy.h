#pragma once

#include <string>
#include <string_view>

namespace loadstone::doctor {

// Whether the file has this SHA-256, or had it until it was given an Authenticode signature.
bool is_copy_with_digest(const std::string& path, std::string_view hexadecimal_digest);

}  // namespace loadstone::doctor
