#include "doctor/binary/pe_image.h"

namespace loadstone::doctor {

PeImage::PeImage(Bytes& file) : bytes(file) {
  if (!bytes.holds(0, 64)) throw_truncated(bytes.size(), 64);
  header = uint64_t{bytes.u32(60)} + 4;
  optional_header = header + 20;
  if (!bytes.holds(optional_header, 96)) throw_truncated(bytes.size(), optional_header + 96);
  if (!bytes.has_at(header - 4, {"PE\0\0", 4})) throw Damage("it has no PE header");
  const uint16_t magic = bytes.u16(optional_header);
  if (magic != 0x10B && magic != 0x20B) throw Damage("its PE header is of no known kind");
  pointer_size = magic == 0x20B ? 8 : 4;

  const uint64_t table = optional_header + bytes.u16(header + 16);
  const uint64_t count = bytes.u16(header + 2);
  if (count > 1024) throw Damage("it has more sections than any real file");
  if (!bytes.holds(table, count * 40)) throw_truncated(bytes.size(), table + count * 40);
  uint64_t needed = 0;
  for (uint64_t at = table; at < table + count * 40; at += 40) {
    const FileRange range{bytes.u32(at + 20), bytes.u32(at + 20) == 0 ? 0 : bytes.u32(at + 16)};
    sections.push_back({bytes.text(at, 8).c_str(), bytes.u32(at + 12), bytes.u32(at + 8), range});
    // The padding of a section need not be in the file.
    const uint64_t memory_size = sections.back().memory_size;
    sections.back().range.length = std::min(range.length, memory_size == 0 ? range.length : memory_size);
    if (range.length > 0) needed = std::max(needed, range.offset + sections.back().range.length);
  }
  if (needed > bytes.size()) throw_truncated(bytes.size(), needed);
}

const PeImage::Section* PeImage::section_at(uint64_t address) const {
  for (const Section& section : sections) {
    if (address >= section.address && address - section.address < section.range.length) return &section;
  }
  return nullptr;
}

bool PeImage::stores(uint64_t address) const { return section_at(address) != nullptr; }

uint64_t PeImage::offset_of(uint64_t address) const {
  if (const Section* section = section_at(address)) return section->range.offset + address - section->address;
  if (address < bytes.u32(optional_header + 60)) return address;
  throw Damage("one of its tables lies outside its sections");
}

uint32_t PeImage::table_field(Table table, int field) const {
  const uint64_t count_at = optional_header + (pointer_size == 8 ? 108 : 92);
  const auto index = static_cast<uint64_t>(table);
  return index < bytes.u32(count_at) ? bytes.u32(count_at + 4 + 8 * index + field) : 0;
}

uint32_t PeImage::address_of(Table table) const { return table_field(table, 0); }

uint32_t PeImage::size_of(Table table) const { return table_field(table, 4); }

}  // namespace loadstone::doctor
