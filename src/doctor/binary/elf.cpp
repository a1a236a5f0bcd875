// Like the loader, this goes by program headers: section headers may be stripped. See elf(5).
#include <map>
#include <set>

#include "base/format.h"
#include "base/strings.h"
#include "doctor/binary/formats.h"

namespace loadstone::doctor {
namespace {

enum DynamicTag : uint64_t {
  kNeeded = 1,
  kPltRelocationsSize = 2,
  kHash = 4,
  kStrings = 5,
  kSymbols = 6,
  kRela = 7,
  kRelaSize = 8,
  kSoname = 14,
  kRpath = 15,
  kRel = 17,
  kRelSize = 18,
  kPltRelocationKind = 20,
  kPltRelocations = 23,
  kBindNowTag = 24,
  kRunpath = 29,
  kFlags = 30,
  kGnuHash = 0x6FFFFEF5,
  kSymbolVersions = 0x6FFFFFF0,
  kRelativeRelaCount = 0x6FFFFFF9,
  kRelativeRelCount = 0x6FFFFFFA,
  kFlags1 = 0x6FFFFFFB,
  kVersionsDefined = 0x6FFFFFFC,
  kVersionsNeeded = 0x6FFFFFFE,
};

constexpr uint64_t kSmallestPage = 4096;

// The types of relocation that copy a variable, and that give an offset in the static block of thread-local data.
struct RelocationTypes {
  uint64_t copy;
  uint64_t thread_offset;
};

RelocationTypes relocation_types(Architecture architecture) {
  switch (architecture) {
    case Architecture::Arm64: return {1024, 1030};
    case Architecture::Arm: return {20, 19};
    case Architecture::X86: return {5, 14};
    default: return {5, 18};
  }
}

Architecture elf_architecture(uint16_t machine, int word) {
  if (word == 8) return machine == 62 ? Architecture::X64 : machine == 183 ? Architecture::Arm64 : Architecture::Other;
  return machine == 3 ? Architecture::X86 : machine == 40 ? Architecture::Arm : Architecture::Other;
}

class ElfReader {
 public:
  ElfReader(Bytes& bytes, Binary& binary) : bytes_(bytes), binary_(binary) {}

  void read() {
    if (!bytes_.holds(0, 64)) throw_truncated(bytes_.size(), 64);
    word_ = bytes_.u8(4) == 2 ? 8 : 4;
    binary_.architecture = Architecture::Other;
    if (bytes_.u8(5) == 2) return;  // Big-endian.
    binary_.architecture = elf_architecture(bytes_.u16(18), word_);
    if (bytes_.u8(5) != 1 || bytes_.u8(6) != 1 || bytes_.u32(20) != 1) throw Damage("its ELF header is not valid");
    // glibc takes the ABIs of System V and of GNU, the latter in four versions, and wants zeros after them.
    const uint8_t abi = bytes_.u8(7);
    binary_.for_another_unix = (abi != 0 && abi != 3) || bytes_.u8(8) > abi || bytes_.number(9, 7) != 0;
    const uint16_t type = bytes_.u16(16);
    if (type != 2 && type != 3) throw Damage("it is an object file or a core dump, not a program or library");

    const FileRange dynamic = read_segments();
    if (dynamic.length > 0) {
      read_dynamic(dynamic);
    } else if (type == 3) {
      throw Damage("it has no dynamic section; it may hold only debugging information");
    }
    const bool position_independent_program = (value(kFlags1) & 0x8000000) != 0;
    binary_.refuses_dlopen = type == 2 || position_independent_program || (value(kFlags1) & 0x40) != 0;
    binary_.program =
        type == 2 || position_independent_program || (!binary_.interpreter.empty() && binary_.own_name.empty());
    find_constant_data();
  }

 private:
  struct Segment {
    uint64_t address;
    FileRange range;
    bool writable;
  };
  struct SymbolVersion {
    std::string name;
    std::string library;
  };
  enum class Use : uint8_t { None, Call, Address, Copy };

  uint64_t word(uint64_t offset) { return bytes_.number(offset, word_); }
  uint64_t value(DynamicTag tag) const { return tags_.contains(tag) ? tags_.at(tag) : 0; }
  std::string string_at(uint64_t index) { return bytes_.c_string(strings_ + index); }

  uint64_t offset_of(uint64_t address) const {
    for (const Segment& segment : loaded_) {
      if (address - segment.address < segment.range.length) return segment.range.offset + (address - segment.address);
    }
    throw Damage("one of its tables lies outside its segments");
  }

  // Returns where the dynamic section is.
  FileRange read_segments() {
    const uint64_t size = word_ == 8 ? 56 : 32;
    const uint64_t table = word(24 + word_);
    const uint64_t count = bytes_.u16(32 + 3 * word_);
    if (bytes_.u16(30 + 3 * word_) != size || count > 1024) throw Damage("its program headers are not valid");
    if (!bytes_.holds(table, count * size)) throw_truncated(bytes_.size(), table + count * size);
    // On x86, a file that says nothing about the stack gets an executable one.
    binary_.executable_stack = binary_.architecture != Architecture::Arm64;
    FileRange dynamic;
    FileRange interpreter;
    for (uint64_t at = table; at < table + count * size; at += size) {
      const uint32_t type = bytes_.u32(at);
      const uint32_t flags = bytes_.u32(at + (word_ == 8 ? 4 : 24));
      const FileRange range{word(at + word_), word(at + 4 * word_)};
      if (type == 1) loaded_.push_back({word(at + 2 * word_), range, (flags & 2) != 0});
      if (type == 1 && (loaded_.back().address - range.offset) % kSmallestPage != 0) {
        throw Damage(
            message("its load segment {} has the offset {:#x} and the address {:#x}, which differ within a page",
                    loaded_.size(), range.offset, loaded_.back().address));
      }
      if (type == 2) dynamic = range;
      if (type == 7) tls_size_ = word(at + 5 * word_);
      if (type == 3) interpreter = range;
      if (type == 0x6474E551) binary_.executable_stack = (flags & 1) != 0;
    }
    if (loaded_.empty()) throw Damage("it has nothing to load");
    for (auto segment = loaded_.rbegin(); segment != loaded_.rend(); ++segment) {
      const auto [offset, length] = segment->range;
      if (length > 0 && !bytes_.holds(offset, length)) throw_truncated(bytes_.size(), offset + length);
    }
    if (interpreter.length > 0) binary_.interpreter = bytes_.c_string(interpreter.offset);
    return dynamic;
  }

  void read_dynamic(FileRange range) {
    std::vector<uint64_t> needed;
    for (uint64_t at = 0; at < std::min<uint64_t>(range.length, 65536); at += 2 * word_) {
      const uint64_t tag = word(range.offset + at);
      if (tag == 0) break;
      tags_[tag] = word(range.offset + at + word_);
      if (tag == kNeeded) needed.push_back(tags_[tag]);
    }
    if (!tags_.contains(kStrings)) throw Damage("its dynamic section has no string table");
    strings_ = offset_of(value(kStrings));
    for (const uint64_t name : needed) {
      binary_.imports.push_back({.library = string_at(name)});
      if (binary_.imports.back().library.size() > 4096) throw Damage("it needs a name that no file can have");
    }
    const auto folders = [&](DynamicTag tag) { return split(string_at(value(tag)).substr(0, 65536), ":"); };
    if (tags_.contains(kSoname)) binary_.own_name = string_at(value(kSoname));
    if (tags_.contains(kRunpath)) binary_.runpath = folders(kRunpath);
    if (tags_.contains(kRpath) && !binary_.runpath) binary_.rpath = folders(kRpath);
    binary_.bind_now = tags_.contains(kBindNowTag) || (value(kFlags) & 0x8) != 0 || (value(kFlags1) & 0x1) != 0;
    binary_.no_default_folders = (value(kFlags1) & 0x800) != 0;
    read_defined_versions();
    read_needed_versions();
    if (tags_.contains(kSymbols)) read_symbols();
  }

  // Visits a linked list in which each entry stores the distance to the next one at offset `link`.
  template <class Visit>
  void walk(uint64_t at, uint64_t link, Visit visit) {
    for (uint32_t step = 1; step != 0; at += step) {
      if (++version_records_ > 32768) throw Damage("it has more symbol versions than the format allows");
      visit(at);
      step = bytes_.u32(at + link);
    }
  }

  void read_defined_versions() {
    if (!tags_.contains(kVersionsDefined)) return;
    walk(offset_of(value(kVersionsDefined)), 16, [&](uint64_t at) {
      const std::string name = string_at(bytes_.u32(at + bytes_.u32(at + 12)));
      binary_.defined_versions.push_back(name);
      const bool names_the_file = (bytes_.u16(at + 2) & 1) != 0;
      if (!names_the_file) versions_[bytes_.u16(at + 4)] = {name};
    });
  }

  void read_needed_versions() {
    if (!tags_.contains(kVersionsNeeded)) return;
    walk(offset_of(value(kVersionsNeeded)), 12, [&](uint64_t at) {
      const std::string library = string_at(bytes_.u32(at + 4)).substr(0, 4096);
      const auto import = std::ranges::find(binary_.imports, library, &Import::library);
      walk(at + bytes_.u32(at + 8), 12, [&](uint64_t entry) {
        const std::string name = string_at(bytes_.u32(entry + 8)).substr(0, 256);
        versions_[bytes_.u16(entry + 6) & 0x7FFF] = {name, library};
        const bool weak = (bytes_.u16(entry + 4) & 2) != 0;
        if (!weak && import != binary_.imports.end()) import->versions.push_back(name);
      });
    });
  }

  // The dynamic section does not store the number of symbols, so derive it from the hash table, which covers every
  // exported symbol.
  uint64_t count_hashed_symbols() {
    if (!tags_.contains(kGnuHash)) return tags_.contains(kHash) ? bytes_.u32(offset_of(value(kHash)) + 4) : 0;
    const uint64_t table = offset_of(value(kGnuHash));
    const uint64_t bucket_count = bytes_.u32(table);
    const uint64_t first = bytes_.u32(table + 4);
    const uint64_t buckets = table + 16 + uint64_t{bytes_.u32(table + 8)} * word_;
    uint64_t last = 0;
    for (uint64_t i = 0; i < bucket_count; ++i) last = std::max<uint64_t>(last, bytes_.u32(buckets + 4 * i));
    if (last < first || last == 0) return 0;
    while ((bytes_.u32(buckets + 4 * (bucket_count + last - first)) & 1) == 0) ++last;
    return last + 1;
  }

  // The loader looks up only the symbols that relocations use.
  std::map<uint64_t, Use> read_uses() {
    std::map<uint64_t, Use> uses;
    const RelocationTypes types = relocation_types(binary_.architecture);
    const auto read_table = [&](DynamicTag table, DynamicTag size, bool addends, uint64_t relative, Use use) {
      if (value(table) == 0 || value(size) == 0) return;
      const uint64_t start = offset_of(value(table));
      const uint64_t step = (addends ? 3 : 2) * word_;
      for (uint64_t i = relative; i < value(size) / step; ++i) {
        const uint64_t info = word(start + i * step + word_);
        const int type_bits = word_ == 8 ? 32 : 8;
        const uint64_t symbol = info >> type_bits;
        const uint64_t type = info & ((uint64_t{1} << type_bits) - 1);
        if (type == types.thread_offset) initial_exec_symbols_.insert(symbol);
        if (symbol == 0) continue;
        uses[symbol] = std::max(uses[symbol], type == types.copy ? Use::Copy : use);
        if (uses.size() > 1'000'000) throw Damage("it uses more symbols than any real file");
      }
    };
    read_table(kRela, kRelaSize, true, value(kRelativeRelaCount), Use::Address);
    read_table(kRel, kRelSize, false, value(kRelativeRelCount), Use::Address);
    read_table(kPltRelocations, kPltRelocationsSize, value(kPltRelocationKind) == kRela, 0, Use::Call);
    return uses;
  }

  void read_symbols() {
    const std::map<uint64_t, Use> uses = read_uses();
    const uint64_t count = std::max(count_hashed_symbols(), uses.empty() ? 0 : uses.rbegin()->first + 1);
    const uint64_t table = offset_of(value(kSymbols));
    const uint64_t versions = tags_.contains(kSymbolVersions) ? offset_of(value(kSymbolVersions)) : 0;
    if (initial_exec_symbols_.contains(0)) binary_.static_tls = tls_size_;
    for (uint64_t i = 1; i < count; ++i) {
      const uint64_t at = table + i * (word_ == 8 ? 24 : 16);
      const uint64_t info = at + (word_ == 8 ? 4 : 12);
      const int binding = bytes_.u8(info) >> 4;
      if (binding == 0) continue;
      const bool defined = bytes_.u16(info + 2) != 0;
      if (defined && initial_exec_symbols_.contains(i)) binary_.static_tls = tls_size_;
      const uint16_t index = versions != 0 ? bytes_.u16(versions + 2 * i) : 0;
      const SymbolVersion& version = versions_[index & 0x7FFF];
      const Use use = uses.contains(i) ? uses.at(i) : Use::None;
      const bool weak = binding == 2;
      if (defined && use != Use::Copy) {
        // A reference without a version takes the oldest one, index 2, even if it is hidden.
        binary_.exports.add(string_at(bytes_.u32(at)), version.name, index > 0x8002);
      } else if (use != Use::None && !weak) {
        binary_.references.push_back({string_at(bytes_.u32(at)), version.name, version.library, use == Use::Call});
      }
    }
  }

  // Finds the ranges to search for strings. Where the file has section headers, this skips code and the gigabytes of
  // GPU programs in NVIDIA's libraries.
  void find_constant_data() {
    const uint64_t table = word(24 + 2 * word_);
    const uint64_t size = word_ == 8 ? 64 : 40;
    const uint64_t count = bytes_.u16(36 + 3 * word_);
    const uint64_t names_index = bytes_.u16(38 + 3 * word_);
    if (table != 0 && names_index < count && bytes_.holds(table, count * size)) {
      const uint64_t names = word(table + names_index * size + 8 + 2 * word_);
      for (uint64_t at = table; at < table + count * size; at += size) {
        if (!bytes_.has_at(names + bytes_.u32(at), {".rodata\0", 8})) continue;
        binary_.constant_data = {{word(at + 8 + 2 * word_), word(at + 8 + 3 * word_)}};
        return;
      }
    }
    for (const Segment& segment : loaded_) {
      if (!segment.writable) binary_.constant_data.push_back(segment.range);
    }
  }

  Bytes& bytes_;
  Binary& binary_;
  int word_ = 8;
  std::vector<Segment> loaded_;
  std::map<uint64_t, uint64_t> tags_;
  uint64_t strings_ = 0;
  uint64_t tls_size_ = 0;
  std::set<uint64_t> initial_exec_symbols_;
  std::map<uint16_t, SymbolVersion> versions_;
  int version_records_ = 0;
};

}  // namespace

void read_elf(Bytes& bytes, Binary& binary) { ElfReader(bytes, binary).read(); }

}  // namespace loadstone::doctor
