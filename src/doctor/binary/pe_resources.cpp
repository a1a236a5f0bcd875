#include "base/utf8.h"
#include "doctor/binary/markup.h"
#include "doctor/binary/pe_image.h"

namespace loadstone::doctor {
namespace {

constexpr uint32_t kVersionResource = 16;
constexpr uint32_t kManifestResource = 24;
constexpr uint32_t kAnyResource = UINT32_MAX;

// The content of a resource, in its first language. Empty if there is none.
std::string read_resource(const PeImage& image, uint32_t type, uint32_t number) {
  Bytes& bytes = image.bytes;
  const uint64_t root = image.offset_of(image.address_of(PeImage::Table::Resources));
  uint64_t at = root;
  for (const uint32_t wanted : {type, number, kAnyResource}) {
    const uint64_t end = at + 16 + 8 * (uint64_t{bytes.u16(at + 12)} + bytes.u16(at + 14));
    uint64_t entry = at + 16;
    while (entry < end && wanted != kAnyResource && bytes.u32(entry) != wanted) entry += 8;
    if (entry == end) return "";
    at = root + (bytes.u32(entry + 4) & 0x7FFFFFFF);
  }
  return bytes.text(image.offset_of(bytes.u32(at)), std::min<uint32_t>(bytes.u32(at + 4), 1 << 20));
}

void read_version_resource(const std::string& resource, Binary& binary) {
  Bytes bytes(resource);
  constexpr uint64_t kFixedPart = 40;
  if (!bytes.holds(kFixedPart, 16) || bytes.u32(kFixedPart) != 0xFEEF04BD) return;
  binary.version = {{bytes.u16(50), bytes.u16(48), bytes.u16(54), bytes.u16(52)}, 4};

  // Keys and values are UTF-16, so in the decoded text a value follows its key after one or two zeros.
  const std::string text = from_utf16(resource);
  const size_t key = text.find(std::string_view("ProductName\0", 12));
  const size_t value = key == text.npos ? key : text.find_first_not_of('\0', key + 12);
  if (value != text.npos) binary.product = text.c_str() + value;
}

}  // namespace

void read_pe_resources(const PeImage& image, Binary& binary) {
  if (image.address_of(PeImage::Table::Resources) == 0) return;
  read_version_resource(read_resource(image, kVersionResource, kAnyResource), binary);
  // The loader reads manifest 1 of a program and manifest 2 of a library.
  const std::string manifest = read_resource(image, kManifestResource, binary.program ? 1 : 2);
  binary.has_manifest = !manifest.empty();
  binary.assemblies = assemblies_needed_by(manifest);
}

}  // namespace loadstone::doctor
