#include "doctor/swap/library_patch.h"

#include <map>

#include "base/format.h"
#include "base/platform/files.h"
#include "base/swap_mark.h"
#include "doctor/binary/pe_image.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

void put_number(std::string& content, uint64_t offset, uint64_t number, int width) {
  for (int i = 0; i < width; ++i) content.at(offset + i) = static_cast<char>(number >> (8 * i));
}

// A DLL's export directory.
struct ExportTable {
  struct Named {
    uint32_t ordinal;
    uint32_t address;
    uint64_t index_offset;  // Where the file stores the ordinal, less the base.
  };

  uint32_t base = 0;
  uint32_t slots = 0;
  uint64_t addresses_offset = 0;
  std::map<std::string, Named> named;

  explicit ExportTable(Bytes bytes) {
    const PeImage image(bytes);
    if (image.address_of(PeImage::Table::Exports) == 0) return;
    const uint64_t directory = image.offset_of(image.address_of(PeImage::Table::Exports));
    base = bytes.u32(directory + 16);
    slots = bytes.u32(directory + 20);
    const uint32_t count = bytes.u32(directory + 24);
    if (count == 0) return;
    addresses_offset = image.offset_of(bytes.u32(directory + 28));
    const uint64_t names = image.offset_of(bytes.u32(directory + 32));
    const uint64_t indices = image.offset_of(bytes.u32(directory + 36));
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t index = bytes.u16(indices + 2 * i);
      named[bytes.c_string(image.offset_of(bytes.u32(names + 4 * i)))] = {
          base + static_cast<uint32_t>(index), bytes.u32(addresses_offset + 4 * index), indices + 2 * i};
    }
  }
};

// Gives our exports the ordinals that they have in the original. The ordinal of a function that we lack stays unused,
// so that importing it fails instead of calling another function.
void take_ordinals(std::string& content, const ExportTable& original) {
  const ExportTable ours{Bytes(content)};
  std::vector<bool> taken(ours.slots);
  const auto index_in_ours = [&](uint32_t ordinal) { return std::min(ordinal - ours.base, ours.slots); };
  for (const auto& [name, entry] : original.named) {
    if (index_in_ours(entry.ordinal) < ours.slots) taken[index_in_ours(entry.ordinal)] = true;
  }
  // A DLL with this many exports is not one of Microsoft's builds, and its clients import by name.
  if (std::ranges::count(taken, false) < std::ssize(ours.named)) return;

  for (uint64_t index = 0; index < ours.slots; ++index) put_number(content, ours.addresses_offset + 4 * index, 0, 4);
  uint32_t spare = ours.slots;
  for (const auto& [name, entry] : ours.named) {
    const auto theirs = original.named.find(name);
    uint32_t index = theirs != original.named.end() ? index_in_ours(theirs->second.ordinal) : ours.slots;
    if (index == ours.slots) {
      while (taken[--spare]) continue;
      index = spare;
    }
    put_number(content, ours.addresses_offset + uint64_t{4} * index, entry.address, 4);
    put_number(content, entry.index_offset, index, 2);
  }
}

// Our ELF files are 64-bit, and their first segment, which has the string table, starts the file at address 0.
void take_soname(std::string& content, const std::string& soname) {
  constexpr std::string_view kRoom = "LOADSTONE_ROOM_FOR_THE_SONAME_OF_THE_LIBRARY_THAT_IT_REPLACES";
  constexpr uint32_t kDynamicSegment = 2;
  constexpr uint64_t kStringTableTag = 5, kSonameTag = 14;
  if (soname.size() > kRoom.size())
    fail_argument("the SONAME {} is longer than the {} bytes that there is room for.", in_quotes(soname), kRoom.size());

  Bytes bytes(content);
  std::map<uint64_t, uint64_t> value_offsets;
  for (uint64_t i = 0; i < bytes.u16(56); ++i) {
    const uint64_t segment = bytes.u64(32) + i * bytes.u16(54);
    if (bytes.u32(segment) != kDynamicSegment) continue;
    for (uint64_t at = bytes.u64(segment + 8); bytes.u64(at) != 0; at += 16) value_offsets[bytes.u64(at)] = at + 8;
  }
  const uint64_t strings = bytes.u64(value_offsets.at(kStringTableTag));
  const uint64_t present = strings + bytes.u64(value_offsets.at(kSonameTag));
  if (bytes.c_string(present) == soname) return;
  // If this copy was patched by an earlier swap, its SONAME is already in the reserved space.
  const size_t unused_room = content.find(kRoom, strings);
  const uint64_t room = unused_room != content.npos && unused_room < strings + (1 << 16) ? unused_room : present;
  content.replace(room, kRoom.size(), soname + std::string(kRoom.size() - soname.size(), '\0'));
  put_number(content, value_offsets.at(kSonameTag), room - strings, 8);
}

// Returns the offset of the letter that follows the swap mark. The library also holds this function's own copy of the
// mark's text, which no letter follows.
size_t find_swap_mark(std::string_view content) {
  constexpr std::string_view kMark = LOADSTONE_SWAP_MARK;
  for (size_t at = content.find(kMark); at != content.npos; at = content.find(kMark, at + 1)) {
    const size_t letter = at + kMark.size();
    if (letter < content.size() && content[letter] != '\0') return letter;
  }
  return content.npos;
}

// If the original is an earlier Loadstone, its mark is kept, since that describes the library which it replaced.
char swap_mark_for(const Disk& disk, const std::string& original, std::string_view gpu) {
  if (!is_loadstone(disk.binary(original)))
    return gpu == "CUDA" ? kReplacesCudaBuild : gpu == "DirectML" ? kReplacesDirectMlBuild : kReplacesCpuBuild;
  const platform::FileBytes file = platform::open_file(platform::path_from_text(disk.look(original).physical));
  const std::string_view earlier(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
  const size_t letter = find_swap_mark(earlier);
  return letter != earlier.npos ? earlier[letter] : kReplacesCpuBuild;
}

}  // namespace

std::string library_in_place_of(const Disk& disk, const std::string& ours, const std::string& original,
                                const std::string& name, std::string_view gpu) {
  const platform::FileBytes file = platform::open_file(platform::path_from_text(ours));
  std::string content(reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size());
  Bytes bytes(content);
  const Format format = format_of(bytes);
  const Binary& theirs = disk.binary(original);
  const bool comparable = theirs.sound() && theirs.format == format;
  if (format == Format::Pe && comparable) take_ordinals(content, ExportTable(disk.open(original)));
  if (format == Format::Elf) take_soname(content, comparable && !theirs.own_name.empty() ? theirs.own_name : name);
  // A change would break the signature of a file for macOS, which has no Vulkan anyway.
  if (const size_t letter = find_swap_mark(content); letter != content.npos && format != Format::MachO)
    content[letter] = swap_mark_for(disk, original, gpu);
  return content;
}

}  // namespace loadstone::doctor
