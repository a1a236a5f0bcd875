#include "doctor/repair/signed_copy.h"

#include "base/platform/files.h"
#include "base/strings.h"
#include "doctor/binary/bytes.h"
#include "doctor/machine/file_digest.h"

namespace loadstone::doctor {
namespace {

// Signing appends a table, points the header at it, and sets the checksum, which our linker leaves at zero.
// Returns the digest of the file without those, or an empty string if it is no signed PE file.
std::string digest_before_signing(const std::string& path) {
  const platform::FileReader file(platform::system_path_from_text(path));
  Bytes bytes(file.size(), [&](uint64_t offset, std::span<char> buffer) { return file.read(offset, buffer); });
  try {
    if (!bytes.has_at(0, "MZ")) return "";
    const uint64_t optional_header = uint64_t{bytes.u32(0x3C)} + 24;
    const uint64_t checksum = optional_header + 64;
    const uint64_t entry = optional_header + (bytes.u16(optional_header) == 0x20B ? 144 : 128);
    const uint64_t table = bytes.u32(entry);
    if (table < entry + 8 || table + bytes.u32(entry + 4) != bytes.size()) return "";
    std::string content(table, '\0');
    if (file.read(0, content) != table) return "";
    return digest_of(content.replace(checksum, 4, 4, '\0').replace(entry, 8, 8, '\0'));
  } catch (const Damage&) {
    return "";
  }
}

}  // namespace

bool is_copy_with_digest(const std::string& path, std::string_view hexadecimal_digest) {
  const std::string digest = file_digest(path);
  if (digest.empty() || hexadecimal_digest.empty()) return false;
  return hexadecimal(digest) == hexadecimal_digest || hexadecimal(digest_before_signing(path)) == hexadecimal_digest;
}

}  // namespace loadstone::doctor
