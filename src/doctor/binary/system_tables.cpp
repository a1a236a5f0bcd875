#include "doctor/binary/system_tables.h"

#include "base/utf8.h"
#include "doctor/binary/pe_image.h"

namespace loadstone::doctor {

LibraryCache read_library_cache(Bytes& bytes) try {
  LibraryCache cache;
  uint64_t start = 0;
  // Before glibc 2.32, the cache held the table twice: in the old format, and then in the new one.
  const bool has_old_form = bytes.has_at(0, "ld.so-1.7.0");
  const uint64_t old_end = has_old_form ? 16 + uint64_t{bytes.u32(12)} * 12 : 0;
  if (has_old_form) start = bytes.has_at(old_end, "glibc-") ? old_end : (old_end + 7) / 8 * 8;
  if (bytes.has_at(start, "glibc-ld.so.cache1.1")) {
    for (uint64_t i = 0, count = bytes.u32(start + 20); i < count; ++i) {
      const uint64_t at = start + 48 + 24 * i;
      cache[bytes.c_string(start + bytes.u32(at + 4))].push_back(bytes.c_string(start + bytes.u32(at + 8)));
    }
    return cache;
  }
  for (uint64_t at = 16; at < old_end; at += 12) {
    cache[bytes.c_string(old_end + bytes.u32(at + 4))].push_back(bytes.c_string(old_end + bytes.u32(at + 8)));
  }
  return cache;
} catch (const Damage&) {
  return {};
}

ApiSets read_api_sets(Bytes& bytes) try {
  ApiSets sets;
  for (const PeImage::Section& section : PeImage(bytes).sections) {
    const uint64_t start = section.range.offset;
    if (section.name != ".apiset" || bytes.u32(start) != 6) continue;
    const auto name = [&](uint64_t offset_field, uint64_t length_field) {
      return lower_case(from_utf16(bytes.text(start + bytes.u32(offset_field), bytes.u32(length_field))));
    };
    for (uint64_t i = 0, count = bytes.u32(start + 12); i < count; ++i) {
      const uint64_t at = start + bytes.u32(start + 16) + 24 * i;
      const uint64_t first_host = start + bytes.u32(at + 16);
      sets[name(at + 4, at + 12)] = bytes.u32(at + 20) > 0 ? name(first_host + 12, first_host + 16) : "";
    }
  }
  return sets;
} catch (const Damage&) {
  return {};
}

}  // namespace loadstone::doctor
