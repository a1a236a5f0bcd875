#include "base/format.h"
#include "doctor/binary/formats.h"
#include "doctor/binary/pe_image.h"

namespace loadstone::doctor {
namespace {

using Table = PeImage::Table;

Architecture pe_architecture(uint16_t machine) {
  switch (machine) {
    case 0x14C: return Architecture::X86;
    case 0x8664: return Architecture::X64;
    case 0x1C4: return Architecture::Arm;
    case 0xAA64: return Architecture::Arm64;
    default: return Architecture::Other;
  }
}

// `base` is subtracted from each pointer, because old delay-import tables hold virtual addresses rather than RVAs.
Import read_import(const PeImage& image, uint64_t name, uint64_t thunks, uint64_t base) {
  Import import{.library = image.bytes.c_string(image.offset_of(name - base))};
  if (import.library.size() > 1024) throw Damage("it imports a name that no file can have");
  for (uint64_t address = thunks - base; thunks != 0 && image.stores(address); address += image.pointer_size) {
    const uint64_t thunk = image.bytes.number(image.offset_of(address), image.pointer_size);
    if (thunk == 0) break;
    if (import.symbols.size() > 65536) throw Damage("it imports more from one library than any can export");
    const bool by_ordinal = thunk >> (8 * image.pointer_size - 1) != 0;
    import.symbols.push_back(by_ordinal ? message("#{}", thunk & 0xFFFF)
                                        : image.bytes.c_string(image.offset_of(thunk - base) + 2));
  }
  return import;
}

void add_import(Binary& binary, Import import, size_t& symbol_count) {
  symbol_count += import.symbols.size();
  if (binary.imports.size() >= 4096 || symbol_count > 1'000'000) throw Damage("it imports more than any real file");
  // The loader passes over a library from which nothing is imported.
  if (!import.symbols.empty()) binary.imports.push_back(std::move(import));
}

void read_imports(const PeImage& image, Binary& binary) {
  Bytes& bytes = image.bytes;
  size_t symbol_count = 0;
  const uint64_t first = image.address_of(Table::Imports);
  for (uint64_t address = first; address != 0 && (address == first || image.stores(address)); address += 20) {
    const uint64_t at = image.offset_of(address);
    if (bytes.u32(at + 12) == 0 || bytes.u32(at + 16) == 0) break;
    const uint32_t thunks = bytes.u32(at) != 0 ? bytes.u32(at) : bytes.u32(at + 16);
    add_import(binary, read_import(image, bytes.u32(at + 12), thunks, 0), symbol_count);
  }
}

void read_delay_imports(const PeImage& image, Binary& binary) {
  Bytes& bytes = image.bytes;
  size_t symbol_count = 0;
  for (uint64_t address = image.address_of(Table::DelayImports); image.stores(address); address += 32) {
    const uint64_t at = image.offset_of(address);
    if (bytes.u32(at + 4) == 0) break;
    const bool relative = (bytes.u32(at) & 1) != 0 || image.pointer_size == 8;
    Import import =
        read_import(image, bytes.u32(at + 4), bytes.u32(at + 16), relative ? 0 : bytes.u32(image.optional_header + 28));
    import.delayed = true;
    add_import(binary, std::move(import), symbol_count);
  }
}

void read_exports(const PeImage& image, Binary& binary) {
  const uint64_t start = image.address_of(Table::Exports);
  if (start == 0) return;
  Bytes& bytes = image.bytes;
  const uint64_t at = image.offset_of(start);
  const uint64_t function_count = std::min<uint64_t>(bytes.u32(at + 20), 65536);
  const uint64_t name_count = bytes.u32(at + 24);
  if (function_count == 0) return;

  const uint64_t functions = image.offset_of(bytes.u32(at + 28));
  const auto add = [&](const std::string& name, uint64_t index) {
    const uint64_t address = index < function_count ? bytes.u32(functions + 4 * index) : 0;
    const bool forwarded = address >= start && address - start < image.size_of(Table::Exports);
    if (address != 0) binary.exports.add(name, forwarded ? bytes.c_string(image.offset_of(address)) : "");
  };
  for (uint64_t i = 0; i < function_count; ++i) add(message("#{}", bytes.u32(at + 16) + i), i);
  if (name_count == 0) return;
  const uint64_t names = image.offset_of(bytes.u32(at + 32));
  const uint64_t indices = image.offset_of(bytes.u32(at + 36));
  for (uint64_t i = 0; i < name_count; ++i) {
    add(bytes.c_string(image.offset_of(bytes.u32(names + 4 * i))), bytes.u16(indices + 2 * i));
  }
}

void read_load_config(const PeImage& image, Binary& binary) {
  if (image.address_of(Table::LoadConfig) == 0) return;
  const uint64_t at = image.offset_of(image.address_of(Table::LoadConfig));
  const uint32_t field = image.pointer_size == 8 ? 78 : 54;
  if (image.bytes.u32(at) >= field + 2) binary.dependent_load_flags = image.bytes.u16(at + field);
}

}  // namespace

void read_pe(Bytes& bytes, Binary& binary) {
  const PeImage image(bytes);
  binary.architecture = pe_architecture(bytes.u16(image.header));
  const uint16_t flags = bytes.u16(image.header + 18);
  if ((flags & 0x2) == 0) throw Damage("its linker marked it as unfinished");
  binary.program = (flags & 0x2000) == 0;
  binary.linker = {{bytes.u8(image.optional_header + 2), bytes.u8(image.optional_header + 3)}, 2};
  binary.wine_builtin = bytes.has_at(64, "Wine builtin DLL") || bytes.has_at(64, "Wine placeholder DLL");
  binary.has_signature = image.size_of(Table::Certificates) != 0;
  const bool managed = image.address_of(Table::Clr) != 0;
  for (const PeImage::Section& section : image.sections) {
    if (section.name == ".rdata" || section.name == ".data" || (managed && section.name == ".text")) {
      binary.constant_data.push_back(section.range);
    }
  }
  read_imports(image, binary);
  read_exports(image, binary);
  // A file loads even if these parts are broken.
  for (const auto read : {read_delay_imports, read_load_config, read_pe_resources, read_pe_managed}) {
    try {
      read(image, binary);
    } catch (const Damage&) {
      continue;
    }
  }
  // A managed assembly's import of mscoree.dll is satisfied by the .NET runtime that loads it, so it is no dependency.
  if (binary.managed)
    std::erase_if(binary.imports, [](const Import& import) { return import.library == "mscoree.dll"; });
}

}  // namespace loadstone::doctor
