#pragma once

#include <string>
#include <string_view>

namespace loadstone::doctor {

// The 32 bytes of a file's SHA-256. Empty if it cannot be read.
std::string file_digest(const std::string& path);

std::string digest_of(std::string_view content);

// Encodes a digest as a wheel's RECORD does, in URL-safe base64 without padding.
std::string record_hash(std::string_view digest);

}  // namespace loadstone::doctor
