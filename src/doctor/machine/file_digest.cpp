#include "doctor/machine/file_digest.h"

#include "base/platform/files.h"
#include "base/sha256.h"

namespace loadstone::doctor {

std::string file_digest(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(platform::system_path_from_text(path), error)) return "";
  const platform::FileReader file(platform::system_path_from_text(path));
  if (!file.problem().empty()) return "";
  Sha256 hash;
  std::string buffer(1 << 20, '\0');
  for (uint64_t offset = 0; offset < file.size();) {
    const size_t count = file.read(offset, buffer);
    if (count == 0) return "";
    hash.add({buffer.data(), count});
    offset += count;
  }
  return hash.finish();
}

std::string digest_of(std::string_view content) {
  Sha256 hash;
  hash.add(content);
  return hash.finish();
}

std::string record_hash(std::string_view digest) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string text = "sha256=";
  uint32_t bits = 0;
  int count = 0;
  for (const char byte : digest) {
    bits = bits << 8 | static_cast<uint8_t>(byte);
    for (count += 8; count >= 6; count -= 6) text += kDigits[bits >> (count - 6) & 63];
  }
  return count > 0 ? text + kDigits[bits << (6 - count) & 63] : text;
}

}  // namespace loadstone::doctor
