#pragma once

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

// A PE file's headers, which turn its addresses into offsets. The layout is in Microsoft's "PE Format".
class PeImage {
 public:
  enum class Table {
    Exports = 0,
    Imports = 1,
    Resources = 2,
    Certificates = 4,
    LoadConfig = 10,
    DelayImports = 13,
    Clr = 14
  };

  struct Section {
    std::string name;
    uint32_t address;
    uint32_t memory_size;
    FileRange range;
  };

  explicit PeImage(Bytes& file);

  uint64_t offset_of(uint64_t address) const;
  // Returns whether the file has content for the address. The rest of a section is filled with zeros when it is loaded.
  bool stores(uint64_t address) const;
  // Returns 0 if the file has no such table.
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

// Reads the version resource and the manifest.
void read_pe_resources(const PeImage& image, Binary& binary);

// Reads the CLR header and the assembly's P/Invoke imports.
void read_pe_managed(const PeImage& image, Binary& binary);

}  // namespace loadstone::doctor
