// The layout is in Apple's <mach-o/loader.h>, <mach-o/fat.h> and <mach-o/nlist.h>.
#include <set>

#include "doctor/binary/formats.h"

namespace loadstone::doctor {
namespace {

enum LoadCommand : uint32_t {
  kSegment32 = 0x1,
  kSymbolTable = 0x2,
  kLoadDylib = 0xC,
  kIdDylib = 0xD,
  kLoadWeakDylib = 0x18,
  kSegment64 = 0x19,
  kRpathCommand = 0x1C,
  kReexportDylib = 0x1F,
  kLazyLoadDylib = 0x20,
  kDyldInfo = 0x22,
  kLoadUpwardDylib = 0x23,
  kMinimumMacOs = 0x24,
  kBuildVersion = 0x32,
  kExportsTrie = 0x33,
};

Architecture mach_o_architecture(uint32_t type) {
  switch (type) {
    case 7: return Architecture::X86;
    case 0x1000007: return Architecture::X64;
    case 12: return Architecture::Arm;
    case 0x100000C: return Architecture::Arm64;
    default: return Architecture::Other;
  }
}

Version unpack_version(uint32_t packed) { return {{packed >> 16, packed >> 8 & 0xFF}, 2}; }

uint64_t big_endian(Bytes& bytes, uint64_t offset, int width) {
  uint64_t value = 0;
  for (int i = 0; i < width; ++i) value = value << 8 | bytes.u8(offset + i);
  return value;
}

uint64_t take_uleb(Bytes& bytes, uint64_t& at) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = bytes.u8(at++);
    value |= uint64_t{byte & 0x7Fu} << shift;
    if (byte < 0x80) return value;
  }
  throw Damage("its table of exports is not valid");
}

void read_export_trie(Bytes trie, SymbolTable& exports) {
  std::vector<std::pair<uint64_t, std::string>> waiting{{0, ""}};
  std::set<uint64_t> seen;
  uint64_t name_bytes = 0;
  while (trie.size() > 0 && !waiting.empty()) {
    auto [at, name] = std::move(waiting.back());
    waiting.pop_back();
    const uint64_t export_size = take_uleb(trie, at);
    if (export_size > 0) exports.add(name);
    at += export_size;
    for (int children = trie.u8(at++); children > 0; --children) {
      const std::string edge = trie.c_string(at);
      at += edge.size() + 1;
      const uint64_t child = take_uleb(trie, at);
      name_bytes += name.size() + edge.size();
      if (!seen.insert(child).second || name_bytes > uint64_t{256} << 20) {
        throw Damage("its table of exports is not a tree");
      }
      waiting.emplace_back(child, name + edge);
    }
  }
}

// Each undefined symbol names the library that it comes from.
void read_symbol_table(Bytes& bytes, uint64_t command, bool wide, bool take_exports, Binary& binary) {
  const uint64_t strings = bytes.u32(command + 16);
  for (uint64_t i = 0, count = bytes.u32(command + 12); i < count; ++i) {
    const uint64_t at = bytes.u32(command + 8) + i * (wide ? 16 : 12);
    const uint8_t type = bytes.u8(at + 4);
    if ((type & 0xE1) != 0x01) continue;  // Only external symbols.
    const uint16_t description = bytes.u16(at + 6);
    const size_t library = description >> 8;
    const bool weak = (description & 0x40) != 0;
    if ((type & 0x0E) != 0) {
      if (take_exports) binary.exports.add(bytes.c_string(strings + bytes.u32(at)));
    } else if (!weak && library >= 1 && library <= binary.imports.size()) {
      binary.imports[library - 1].symbols.push_back(bytes.c_string(strings + bytes.u32(at)));
    }
  }
}

void read_slice(Bytes& bytes, Binary& binary) {
  if (!bytes.holds(0, 32)) throw_truncated(bytes.size(), 32);
  const bool wide = bytes.u32(0) == 0xFEEDFACF;
  if (!wide && bytes.u32(0) != 0xFEEDFACE) throw Damage("one of its parts is not a program or library");
  binary.architecture = mach_o_architecture(bytes.u32(4));
  const uint32_t type = bytes.u32(12);
  if (type != 2 && type != 6 && type != 8) throw Damage("it is an object or debugging file, not a program or library");
  binary.program = type == 2;
  if (bytes.u32(16) > 8192) throw Damage("it has more load commands than any real file");

  uint64_t symbols = 0;
  FileRange trie;
  uint64_t at = wide ? 32 : 28;
  if (!bytes.holds(at, bytes.u32(20))) throw_truncated(bytes.size(), at + bytes.u32(20));
  for (uint32_t left = bytes.u32(16); left > 0; --left, at += bytes.u32(at + 4)) {
    if (bytes.u32(at + 4) < 8) throw Damage("one of its load commands is not valid");
    const auto name = [&] { return bytes.c_string(at + bytes.u32(at + 8)).substr(0, 4096); };
    switch (const uint32_t command = bytes.u32(at) & 0x7FFFFFFF) {
      case kSegment32:
      case kSegment64: {
        const int word = command == kSegment64 ? 8 : 4;
        const FileRange range{bytes.number(at + 24 + 2 * word, word), bytes.number(at + 24 + 3 * word, word)};
        if (!bytes.holds(range.offset, range.length)) throw_truncated(bytes.size(), range.offset + range.length);
        break;
      }
      case kLoadDylib:
      case kLoadWeakDylib:
      case kReexportDylib:
      case kLazyLoadDylib:
      case kLoadUpwardDylib:
        binary.imports.push_back({name(), command == kLazyLoadDylib, command == kLoadWeakDylib});
        binary.reexports |= command == kReexportDylib;
        break;
      case kIdDylib: binary.own_name = name(); break;
      case kRpathCommand: binary.rpath.push_back(name()); break;
      case kMinimumMacOs: binary.minimum_os = unpack_version(bytes.u32(at + 8)); break;
      case kBuildVersion: binary.minimum_os = unpack_version(bytes.u32(at + 12)); break;
      case kSymbolTable: symbols = at; break;
      case kDyldInfo: trie = {bytes.u32(at + 40), bytes.u32(at + 44)}; break;
      case kExportsTrie: trie = {bytes.u32(at + 8), bytes.u32(at + 12)}; break;
      default: break;
    }
  }
  read_export_trie(bytes.part(trie.offset, trie.length), binary.exports);
  if (symbols != 0) read_symbol_table(bytes, symbols, wide, trie.length == 0, binary);
}

}  // namespace

void read_mach_o(Bytes& bytes, Binary& binary) {
  if (bytes.u8(0) != 0xCA) return read_slice(bytes, binary);
  const int word = bytes.u8(3) == 0xBF ? 8 : 4;
  const uint64_t count = big_endian(bytes, 4, 4);
  if (count == 0 || count > 8) throw Damage("its list of architectures is not valid");
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t entry = 8 + i * (word == 8 ? 32 : 20);
    Bytes part = bytes.part(big_endian(bytes, entry + 8, word), big_endian(bytes, entry + 8 + word, word));
    Binary& slice =
        i == 0 ? binary : binary.other_slices.emplace_back(Binary{.format = Format::MachO, .size = binary.size});
    slice.architecture = mach_o_architecture(static_cast<uint32_t>(big_endian(bytes, entry, 4)));
    if (slice.architecture != Architecture::Other) read_slice(part, slice);
    slice.exports.seal();
  }
}

}  // namespace loadstone::doctor
