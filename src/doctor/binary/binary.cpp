#include "doctor/binary/binary.h"

#include "base/file_kind.h"
#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/binary/formats.h"

namespace loadstone::doctor {
namespace {

std::string describe_foreign_file(Bytes& bytes) {
  if (bytes.size() == 0) return "it is empty";
  const std::string start = bytes.text(0, std::min<uint64_t>(bytes.size(), 1024));
  if (start.starts_with("version https://git-lfs")) return "it is a Git LFS pointer, not the file itself";
  const auto [kind, description] = identify_file(start);
  const bool is_text = kind >= FileKind::Markup;
  if (kind != FileKind::Unknown && !is_text) return message("it is {}, not a library", description);
  if (start.starts_with("!<arch>")) return "it is a static or import library, which only a linker reads";
  if (start.starts_with("#!")) return "it is a script, not a binary";
  if (contains(start, "GROUP") || contains(start, "INPUT")) return "it is a linker script, which only a linker reads";
  if (contains(lower_case(start), "<html")) return "it is a web page, not a library";
  if (start.find_first_not_of('\0') == start.npos) return "it starts with nothing but zeros";
  if (start.size() < 256 && matches(start, "*.so*|*.dylib")) return "it is a symbolic link that was stored as text";
  return is_text ? message("it is {}, not a library", description) : "it is not a program or library";
}

}  // namespace

std::string architecture_name(Architecture architecture) {
  constexpr const char* kNames[] = {"an unknown architecture", "x86", "x64", "arm", "arm64", "another architecture"};
  return kNames[static_cast<int>(architecture)];
}

const Binary& Binary::slice_for(Architecture wanted) const {
  for (const Binary& slice : other_slices) {
    if (slice.architecture == wanted) return slice;
  }
  return *this;
}

bool Binary::fits(Architecture process) const {
  return slice_for(process).architecture == process || (managed && managed->any_cpu);
}

Format format_of(Bytes& bytes) {
  if (bytes.has_at(0, "MZ")) return Format::Pe;
  if (bytes.has_at(0, "\177ELF")) return Format::Elf;
  if (bytes.size() < 8) return Format::None;
  const uint32_t magic = bytes.u32(0);
  // A Java class file has the same magic number as a universal binary. Its version, 45 or more, is where a universal
  // binary has its number of slices.
  const bool universal = (magic == 0xBEBAFECA || magic == 0xBFBAFECA) && bytes.u8(7) < 45;
  return universal || magic == 0xFEEDFACE || magic == 0xFEEDFACF ? Format::MachO : Format::None;
}

Binary read_binary(Bytes& bytes) {
  Binary binary{.size = bytes.size()};
  try {
    binary.format = format_of(bytes);
    if (binary.format == Format::None) throw Damage(describe_foreign_file(bytes));
    (binary.format == Format::Pe ? read_pe : binary.format == Format::Elf ? read_elf : read_mach_o)(bytes, binary);
    binary.exports.seal();
  } catch (const Damage& damage) {
    return {.format = binary.format, .architecture = binary.architecture, .size = binary.size, .damage = damage.what()};
  }
  return binary;
}

}  // namespace loadstone::doctor
