#pragma once

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

// A PE file's headers, which turn its addresses into offsets. The layout is in Microsoft's "PE Format".
class PeImage {
 public:
  enum class Table { Exports = 0, Imports = 1, Resources = 2, LoadConfig = 10, DelayImports = 13, Clr = 14 };

  struct Section {
    std::string name;
    uint32_t address;
    uint32_t memory_size;
    FileRange range;
  };

  explicit PeImage(Bytes& file);

  uint64_t offset_of(uint64_t address) const;
  // Whether the file has content for the address. Elsewhere in a section, memory is zero.
  bool stores(uint64_t address) const;
  // 0 if there is no such table.
  uint32_t address_of(Table table) const;
  uint32_t size_of(Table table) const;

  Bytes& bytes;
  uint64_t header;
  uint64_t optional_header;
  int pointer_size;
  std::vector<Section> sections;

 private:
  const Section* section_at(uint64_t address) const;
  uint32_t table_field(Table table, int field) const;
};

// The version resource and the manifest.
void read_pe_resources(const PeImage& image, Binary& binary);

// The CLR header, and what the assembly imports from native libraries.
void read_pe_managed(const PeImage& image, Binary& binary);

}  // namespace loadstone::doctor
