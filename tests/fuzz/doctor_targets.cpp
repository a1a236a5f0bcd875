#include "doctor/binary/mentions.h"
#include "doctor/binary/system_tables.h"
#include "doctor/message/pasted_error.h"
#include "doctor/target/deps_json.h"
#include "fuzz/target.h"

namespace loadstone::fuzz {
namespace {

using doctor::Format;

template <Format Wanted>
void read_library(std::string_view file) {
  doctor::Bytes bytes(file);
  if (const Format format = doctor::format_of(bytes); format != Wanted && format != Format::None) return;
  const doctor::Binary binary = doctor::read_binary(bytes);
  for (const doctor::Import& import : binary.imports) {
    for (const std::string& symbol : import.symbols) binary.exports.find(symbol);
  }
  binary.exports.has_prefix("Ort");
  doctor::libraries_mentioned(bytes, binary);
  doctor::text_after(bytes, binary, "lib");
  if (Wanted == Format::Pe) doctor::read_api_sets(bytes);
}

void read_cache(std::string_view file) {
  doctor::Bytes bytes(file);
  doctor::read_library_cache(bytes);
}

void read_dependencies(std::string_view file) {
  if (const auto deps = doctor::read_deps_json(file)) deps->assets_for({"win-x64", "win", "any"});
}

void read_error(std::string_view text) {
  if (const auto failure = doctor::read_pasted_error(text)) failure->library_name();
}

constexpr Target kDoctorTargets[] = {
    {"pe", read_library<Format::Pe>}, {"elf", read_library<Format::Elf>}, {"mach_o", read_library<Format::MachO>},
    {"ld_so_cache", read_cache},      {"deps_json", read_dependencies},   {"pasted_error", read_error},
};

}  // namespace

std::span<const Target> targets() { return kDoctorTargets; }

}  // namespace loadstone::fuzz
