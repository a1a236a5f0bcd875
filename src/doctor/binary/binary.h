// What a loader sees in a program or library, for PE, ELF and Mach-O alike. Reading runs none of its code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doctor/binary/bytes.h"
#include "doctor/binary/symbol_table.h"
#include "doctor/binary/version.h"

namespace loadstone::doctor {

enum class Format { None, Pe, Elf, MachO };
enum class Architecture { Unknown, X86, X64, Arm, Arm64, Other };

// "x86", "x64", "arm" or "arm64", as in .NET's runtime identifiers.
std::string architecture_name(Architecture architecture);

struct Import {
  std::string library;
  bool delayed = false;  // PE: loaded at the first call.
  bool weak = false;     // Mach-O: may be absent.
  // PE and Mach-O. An ordinal is written "#12".
  std::vector<std::string> symbols;
  // ELF: the symbol versions that the library must define.
  std::vector<std::string> versions;
};

// An ELF symbol that any library of the process may define.
struct Reference {
  std::string name;
  std::string version;
  std::string library;  // Known only with a version.
  bool lazy = false;    // Only called, so the loader may put off binding it.
};

struct PlatformInvoke {
  std::string library;
  std::string entry_point;
};

struct ManagedAssembly {
  bool any_cpu = false;
  bool prefers_32_bit = false;
  std::vector<PlatformInvoke> invokes;
};

struct FileRange {
  uint64_t offset = 0;
  uint64_t length = 0;
};

struct Binary {
  Format format = Format::None;
  Architecture architecture = Architecture::Unknown;
  uint64_t size = 0;
  // Why no loader would accept the file, worded to follow "The file is damaged: ". It is empty for a valid file.
  std::string damage;
  bool program = false;

  std::vector<Import> imports;
  SymbolTable exports;
  std::vector<FileRange> constant_data;

  // PE
  Version version;
  std::string product;
  Version linker;
  uint32_t dependent_load_flags = 0;
  bool has_manifest = false;
  std::vector<std::string> assemblies;  // The side-by-side assemblies that its manifest needs.
  bool wine_builtin = false;
  bool has_signature = false;  // It has one of its own, which may not be valid.
  std::optional<ManagedAssembly> managed;

  // ELF and Mach-O
  std::string own_name;
  std::vector<std::string> rpath;

  // ELF
  std::optional<std::vector<std::string>> runpath;
  std::string interpreter;
  std::vector<Reference> references;
  std::vector<std::string> defined_versions;
  bool bind_now = false;
  bool executable_stack = false;
  bool no_default_folders = false;
  bool refuses_dlopen = false;
  bool for_another_unix = false;  // Its header names an ABI that glibc refuses.
  uint64_t static_tls = 0;        // The bytes of its thread-local data, if it uses the initial-exec model for them.

  // Mach-O
  Version minimum_os;
  bool reexports = false;
  std::vector<Binary> other_slices;

  bool sound() const { return damage.empty(); }
  // Returns the slice of a Mach-O universal file for this architecture, or else the file itself.
  const Binary& slice_for(Architecture wanted) const;
  bool fits(Architecture process) const;
};

// A malformed file does not throw. What is wrong with it is reported in `damage`.
Binary read_binary(Bytes& bytes);

// Detects the format from the file's first bytes.
Format format_of(Bytes& bytes);

}  // namespace loadstone::doctor
