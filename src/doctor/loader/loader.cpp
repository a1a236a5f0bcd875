#include "doctor/loader/loader.h"

#include "base/strings.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

std::unique_ptr<Loader> Loader::create(const Machine& machine, const Host& host) {
  if (machine.windows()) return create_windows_loader(machine, host);
  return machine.system == System::Linux ? create_linux_loader(machine, host) : create_macos_loader(machine, host);
}

Process Loader::start() const {
  Process process{.architecture = host.architecture};
  if (!host.program.empty()) load(process, {.name = host.program, .timing = Timing::Program});
  return process;
}

Loader::Candidate Loader::try_file(Process& process, int index, const std::string& path, const SearchLocation& place,
                                   bool system) const {
  const Disk& disk = machine.disk;
  const Disk::Entry& entry = disk.look(path);
  if (entry.kind == Disk::Kind::Missing || entry.kind == Disk::Kind::Loop) return Candidate::Absent;
  Link& link = process.links[index];
  if (!disk.problem_opening(path).empty()) {
    add_once(link.unreadable, entry.path);
    return Candidate::PassedOver;
  }

  const Binary& binary = disk.binary(path).slice_for(process.architecture);
  const Format format = machine.binary_format();
  // The system's files on Windows for Arm serve x64 programs too.
  const bool emulated = system && machine.windows() && machine.architecture == Architecture::Arm64;
  const bool foreign = binary.format == format && binary.architecture != Architecture::Unknown &&
                       !binary.fits(process.architecture) && !emulated;
  const bool deployed =
      system || place.accepts_copies || std::ranges::any_of(host.own_folders, [&](const std::string& folder) {
        return is_within(entry.physical, disk.look(folder).physical);
      });
  if (machine.clean && (place.hidden || !deployed)) {
    if (link.hidden_file.empty() && binary.sound() && !foreign) link.hidden_file = entry.path;
    return Candidate::Absent;
  }
  if (foreign) {
    add_once(link.other_architectures, entry.path);
    return Candidate::PassedOver;
  }
  if (!binary.sound() || binary.format != format) {
    link.outcome = Outcome::Damaged;
    link.file = entry.path;
    return Candidate::Settled;
  }
  for (size_t i = 0; i < process.modules.size(); ++i) {
    const Module& module = process.modules[i];
    if (module.binary != &binary || module.unloaded || !disk.same(module.path, path)) continue;
    process.resolve(index, static_cast<int>(i), "already loaded");
    return Candidate::Settled;
  }
  process.add_module(index, {.path = entry.path, .binary = &binary, .system = system}, place.role);
  return Candidate::Settled;
}

void Loader::give_up(Link& link) {
  if (link.outcome == Outcome::NotFound && !link.other_architectures.empty()) {
    link.outcome = Outcome::WrongArchitecture;
    link.file = link.other_architectures[0];
  }
}

void Loader::assume(Process& process, int link, const std::string& name, const std::string& reason) {
  if (const int known = process.find(name); known != kNone) return process.resolve(link, known, reason);
  process.add_module(link, {.path = name, .system = true, .names = {name}}, reason);
}

}  // namespace loadstone::doctor
