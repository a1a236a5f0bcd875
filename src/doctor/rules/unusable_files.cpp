// Files that are found, and that the loader will not take.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/rules/owners.h"
#include "doctor/rules/shell.h"

namespace loadstone::doctor {
namespace {

// Replaces the file with a copy that would serve, if the machine has one.
bool offer_replacement(const Evidence& evidence, const Dependency& dependency, Problem& problem) {
  const std::string& file = dependency.link().file;
  std::vector<std::string> copies = evidence.copies.named(base_name(file));
  std::erase_if(copies, [&](const std::string& path) {
    return evidence.disk().same(path, file) || !evidence.serves(dependency, path);
  });
  if (copies.empty() || dependency.link().timing == Timing::Program) return false;
  const bool in_place = is_within(file, evidence.application.folder) && !evidence.machine.protects(file);
  const std::string folder = in_place ? folder_of(file) : evidence.destination(dependency.link().searched);
  if (folder.empty()) return false;
  problem.culprits[0].found.push_back(copies[0]);
  problem.steps = {{join_path(folder, base_name(file)), copies[0]}};
  problem.fix = message("put {} in {}", evidence.spell(copies[0]), evidence.spell(folder));
  return true;
}

std::string describe_process(const Evidence& evidence, const Dependency& dependency) {
  const Host& host = dependency.host();
  const std::string architecture = architecture_name(host.architecture);
  const Binary& program = evidence.disk().binary(host.program);
  if (host.program.empty() || dependency.link().timing == Timing::Program) {
    return evidence.machine.architecture == Architecture::Unknown
               ? message("the process is taken to be {}", architecture)
               : message("this machine is {}", architecture_name(evidence.machine.architecture));
  }
  const bool preferred = program.managed && program.managed->any_cpu && program.managed->prefers_32_bit;
  return message("{} runs as {}{}", base_name(host.program), architecture,
                 preferred ? ", since it was built with \"Prefer 32-bit\"" : "");
}

Problem wrong_architecture(const Evidence& evidence, const Dependency& dependency) {
  const std::string& file = dependency.link().file;
  const std::string theirs = architecture_name(evidence.disk().binary(file).architecture);
  const std::string ours = architecture_name(dependency.host().architecture);
  Problem problem{
      Kind::WrongArchitecture, dependency.severity(), evidence.headline(dependency, 193), {dependency.culprit({file})}};
  problem.message =
      message("{} is built for {}, but {}:", base_name(file), theirs, describe_process(evidence, dependency));
  if (role_of(file) == Role::VisualCpp && !is_within(file, evidence.application.folder)) {
    advise_install(evidence, dependency, {}, problem);
    return problem;
  }
  if (!offer_replacement(evidence, dependency, problem)) {
    problem.fix = message("use the {} build of {}", ours, name_with_owner(evidence, file));
  }
  const HostKind host = dependency.host().kind;
  if (!dependency.host().assembly_folder.empty() && evidence.machine.windows()) {
    problem.fix += message(", or set the project's PlatformTarget to {}", theirs);
  } else if (host != HostKind::Exe && evidence.machine.windows() && theirs == "x86") {
    problem.fix += message(", or run a 32-bit {}", host == HostKind::Java   ? "Java"
                                                   : host == HostKind::Node ? "Node"
                                                                            : "Python");
  }
  return problem;
}

// Git without support for links, and some archives, store a link as a file that is empty or holds its target's name.
std::string target_of_lost_link(const Evidence& evidence, const Dependency& dependency) {
  const Disk& disk = evidence.disk();
  const std::string& file = dependency.link().file;
  if (disk.binary(file).size >= 256) return "";
  std::string target = file;
  for (int step = 0; step < 4 && disk.is_file(target) && disk.binary(target).size < 256; ++step)
    target = join_path(folder_of(target), trim(disk.read(target)));
  if (evidence.serves(dependency, target)) return disk.look(target).path;
  for (const std::string& other : disk.match(folder_of(file), base_name(file) + ".*")) {
    if (disk.binary(file).size == 0 && evidence.serves(dependency, other)) return other;
  }
  return "";
}

Problem damaged_file(const Evidence& evidence, const Dependency& dependency) {
  const std::string& file = dependency.link().file;
  const Binary& binary = evidence.disk().binary(file);
  Problem problem{
      Kind::DamagedFile, dependency.severity(), evidence.headline(dependency, 193), {dependency.culprit({file})}};
  const bool is_foreign = binary.format == Format::None && !matches(binary.damage, "*empty|*zeros");
  const System theirs = binary.format == Format::Pe    ? System::Windows
                        : binary.format == Format::Elf ? System::Linux
                                                       : System::MacOs;
  problem.message = binary.sound() ? message("{} is built for {}, not for {}:", base_name(file), system_name(theirs),
                                             system_name(evidence.machine.system))
                                   : message("{} is {}; {}:", base_name(file),
                                             is_foreign ? "the wrong kind of file" : "damaged", binary.damage);
  if (binary.sound()) problem.kind = Kind::WrongArchitecture;
  if (contains(binary.damage, "Git LFS")) {
    problem.fix = "fetch the real file, in its repository";
    problem.commands = {"git lfs pull"};
  } else if (const std::string target = target_of_lost_link(evidence, dependency); !target.empty()) {
    problem.fix = message("make it a link to {} again", base_name(target));
    const std::string spelled = folder_of(target) == folder_of(file) ? base_name(target) : evidence.spell(target);
    problem.commands = {evidence.command({"ln", "-sf", spelled, evidence.spell(file)})};
    problem.steps = {{file, target}};
  } else if (!offer_replacement(evidence, dependency, problem)) {
    const std::vector<Package> owners = owners_of(evidence, file);
    problem.fix = binary.sound() ? "use the build that is for this system" : "download or install it again";
    if (!owners.empty())
      set_fix(problem, message("install {} again, on this machine", owners[0]), reinstall_command(evidence, owners[0]));
    if (contains(binary.damage, "within a page"))
      problem.fix +=
          ", and do not strip it. strip does this to a file that patchelf has changed, so it must come first";
  }
  return problem;
}

Problem refused_file(const Evidence& evidence, const Dependency& dependency) {
  const Machine& machine = evidence.machine;
  const std::string& file = dependency.link().file;
  const std::string name = base_name(file);
  Problem problem{
      Kind::LoaderPolicy, dependency.severity(), evidence.headline(dependency, 0), {dependency.culprit({file})}};
  problem.culprits[0].library = name;
  switch (dependency.link().refusal) {
    case Refusal::ExecutableStack:
      problem.message =
          message("{} asks for an executable stack, which glibc refuses from 2.41. This machine has {}:", name,
                  machine.linux_loader(dependency.host().architecture).version);
      problem.fix = message("use a newer build of {}, or clear that flag with patchelf 0.18 or later",
                            name_with_owner(evidence, file));
      problem.commands = {evidence.command({"patchelf", "--clear-execstack", evidence.spell(file)})};
      break;
    case Refusal::StaticTls:
      problem.reason = "static-tls";
      problem.message = message(
          "{} has {} of thread-local data of the initial-exec kind, which must be reserved as the "
          "process starts. It is not a lack of memory:",
          name, describe_bytes(static_cast<int64_t>(evidence.disk().binary(file).static_tls)));
      problem.fix = "have it loaded as the process starts, or build it again without -ftls-model=initial-exec";
      problem.commands = {preload_command(machine, file)};
      break;
    case Refusal::NoExec:
      problem.reason = "cannot-map";
      problem.message =
          message("{} is mounted noexec, so no code may be loaded from there:", machine.noexec_mount_of(file));
      problem.fix =
          "move the files to another file system, or mount that one with exec. A program that unpacks them itself "
          "takes another folder from TMPDIR, or in Java from -Djava.io.tmpdir";
      break;
    case Refusal::OtherUnix:
      problem.kind = Kind::WrongArchitecture;
      problem.message = message("{} is marked as built for another system than Linux, such as FreeBSD:", name);
      problem.fix = "use the build for Linux";
      break;
    case Refusal::GlibcOnMusl:
      problem.message = message("{} is built for glibc, and this machine's C library is musl, as on Alpine:", name);
      problem.fix = "use a base image with glibc, such as Debian or Ubuntu, or a build for musl";
      break;
    case Refusal::MuslOnGlibc:
      problem.message = message("{} is built for musl, and this machine's C library is glibc:", name);
      problem.fix = "use the build for glibc (linux-x64 or manylinux, not musl)";
      break;
    case Refusal::NewerMacOs:
      problem.kind = Kind::OsTooOld;
      problem.message =
          message("{} is built for macOS {} or later, and this machine has {}:", name,
                  evidence.disk().binary(file).slice_for(dependency.host().architecture).minimum_os, machine.version);
      problem.fix = "update macOS, or use an older build";
      break;
    default:
      problem.message =
          message("{} is a program, or is marked not to be opened, so it cannot be loaded as a library:", name);
      problem.fix = "link it with -shared, and without -z nodlopen";
  }
  return problem;
}

// Wine passes over x86 files but stops at arm64 ones. What Windows does is not documented.
Problem passed_over(const Dependency& dependency) {
  return {Kind::WrongArchitecture,
          Severity::Warning,
          "",
          {dependency.culprit(dependency.link().other_architectures)},
          message("A {} for another architecture comes before the right one, and doctor cannot know that Windows "
                  "passes over it:",
                  dependency.library()),
          "take it off the search path"};
}

void check_alternative(const Evidence& evidence, int index, std::vector<Problem>& problems) {
  const Simulation& simulation = evidence.simulations[index];
  for (int link = 0; link < std::ssize(simulation.process.links); ++link) {
    const Dependency dependency{simulation, index, link};
    if (dependency.link().timing != Timing::Start || dependency.link().optional || dependency.link().abandoned ||
        !simulation.process.fails(link))
      continue;
    const std::string other = architecture_name(dependency.host().architecture);
    problems.push_back(
        {Kind::WrongArchitecture,
         Severity::Warning,
         "",
         {dependency.culprit(dependency.link().other_architectures)},
         message("The host's architecture is unknown. If it is {}, {} will not load there.", other,
                 dependency.library()),
         message("run the host as {} (in IIS, see \"Enable 32-Bit Applications\"), or ship the {} build too",
                 architecture_name(evidence.application.host.architecture), other)});
  }
}

}  // namespace

void check_unusable_files(const Evidence& evidence, std::vector<Problem>& problems) {
  evidence.for_each_dependency([&](const Dependency& dependency) {
    const Link& link = dependency.link();
    if (link.outcome == Outcome::WrongArchitecture) problems.push_back(wrong_architecture(evidence, dependency));
    if (link.outcome == Outcome::Damaged) problems.push_back(damaged_file(evidence, dependency));
    if (link.outcome == Outcome::Refused) problems.push_back(refused_file(evidence, dependency));
    if (link.outcome == Outcome::Loaded && !link.other_architectures.empty() && evidence.machine.windows()) {
      problems.push_back(passed_over(dependency));
    }
  });
  for (int simulation = 0; simulation < std::ssize(evidence.simulations); ++simulation) {
    if (evidence.simulations[simulation].scenario.alternative) check_alternative(evidence, simulation, problems);
  }
}

}  // namespace loadstone::doctor
