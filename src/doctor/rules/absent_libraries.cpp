// The rules for libraries that the search does not find. They report missing-library, not-on-search-path and
// wrong-version, with special cases for system libraries, the GPU's driver and other architectures.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/advice.h"
#include "doctor/vendors/packages.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

struct Absence {
  Dependency dependency;
  Identity identity;
  Kind kind = Kind::MissingLibrary;
  Severity severity = Severity::Error;
  std::string copy;  // A copy elsewhere that would satisfy the import.
  std::vector<std::string> found;
};

bool is_of_the_system(const Evidence& evidence, const std::string& name) {
  const std::string folded = fold_case(name);
  return evidence.machine.windows() ? matches(folded, "api-ms-*|ext-ms-*") || ships_with_windows(folded)
                                    : is_c_library(name);
}

std::string best_copy(const Evidence& evidence, const Dependency& dependency, const std::vector<std::string>& copies) {
  if (!dependency.link().hidden_file.empty()) return dependency.link().hidden_file;
  const bool newest = role_of(dependency.library()) == Role::VisualCpp;
  std::string best;
  for (const std::string& path : copies) {
    if (!evidence.serves(dependency, path) || has(dependency.link().unreadable, path)) continue;
    if (best.empty() || (newest && evidence.disk().binary(path).version > evidence.disk().binary(best).version))
      best = path;
  }
  return best;
}

// A library's companions often lie where the process has found or sought another.
void add_copies_in_reach(const Evidence& evidence, const Dependency& dependency, std::vector<std::string>& copies) {
  std::vector<std::string> folders;
  for (const Link& link : dependency.process().links) {
    if (link.module != kNone) add_once(folders, folder_of(dependency.process().modules[link.module].path));
    for (const SearchLocation& place : *link.searched) add_once(folders, place.folder);
  }
  for (const std::string& folder : folders) {
    const Disk::Entry& entry = evidence.disk().look(folder, dependency.library());
    const auto is_it = [&](const std::string& other) { return evidence.disk().same(other, entry.path); };
    const bool is_of_ort = role_of(entry.path) == Role::Ort || role_of(entry.path) == Role::Provider;
    if (entry.kind == Disk::Kind::File && !is_of_ort && !contains(folder, "/stubs") &&
        std::ranges::none_of(copies, is_it))
      copies.push_back(entry.path);
  }
}

// cuDNN opens its parts by itself, long after any package's code has run.
bool is_part_of_cudnn(const Dependency& dependency) {
  return dependency.link().timing == Timing::RunTime && role_of(dependency.asker()) == Role::Cudnn;
}

bool may_be_preloaded(const Dependency& dependency) {
  return dependency.simulation.scenario.may_prepare_search && !is_part_of_cudnn(dependency);
}

Absence classify(const Evidence& evidence, const Dependency& dependency) {
  const Machine& machine = evidence.machine;
  Absence absence{dependency, identify(dependency.library()), Kind::MissingLibrary, dependency.severity()};
  const Role role = absence.identity.role();
  if (role == Role::Driver) {
    absence.kind = Kind::GpuDriver;
    if (machine.clean || machine.unknown) absence.severity = Severity::Warning;
    return absence;
  }
  if (is_of_the_system(evidence, dependency.library())) {
    absence.kind = Kind::OsTooOld;
    return absence;
  }
  // A side-by-side assembly is not a file, even if its name looks like one, so no copies are searched for.
  if (dependency.link().timing == Timing::Assembly) return absence;
  absence.found = dependency.link().unreadable;
  if (!absence.found.empty()) return absence;

  absence.found = evidence.copies.named(dependency.library());
  add_copies_in_reach(evidence, dependency, absence.found);
  // A product that doctor knows is better installed than borrowed from another.
  if (absence.found.empty() && absence.identity.product == nullptr && debian_package_of(dependency.library()).empty())
    absence.found = evidence.copies.elsewhere(dependency.library());
  absence.copy = best_copy(evidence, dependency, absence.found);
  const bool own_copy = is_within(absence.copy, evidence.application.folder);
  const auto is_own = [&](const std::string& path) { return is_within(path, evidence.application.folder); };
  const auto fits = [&](const std::string& path) {
    return evidence.disk().binary(path).fits(dependency.process().architecture);
  };
  if (!absence.copy.empty()) {
    absence.found = {absence.copy};
    const bool will_be_there = !machine.clean || own_copy;
    if (will_be_there) absence.kind = Kind::NotOnSearchPath;
    if (may_be_preloaded(dependency) && own_copy) absence.severity = Severity::Warning;
  } else if (std::ranges::any_of(absence.found, is_own) && std::ranges::none_of(absence.found, fits) &&
             evidence.disk().binary(absence.found[0]).sound()) {
    absence.kind = Kind::WrongArchitecture;
  } else if (const std::vector<std::string> relatives = evidence.copies.relatives(dependency.library());
             !relatives.empty()) {
    absence.kind = Kind::WrongVersion;
    absence.found = relatives;
  }
  // A wheel with its own cuDNN runs on the CPU without the parts.
  const bool unused = is_part_of_cudnn(dependency) && identify(dependency.asker()).renamed;
  if (unused && absence.kind == Kind::MissingLibrary) absence.severity = Severity::Warning;
  // If the user has installed TensorRT, assume that they intend to use it.
  const bool wants_tensorrt = role == Role::TensorRt && dependency.link().timing == Timing::Import &&
                              dependency.simulation.scenario.named.empty();
  if (wants_tensorrt && absence.kind != Kind::MissingLibrary && !machine.clean) absence.severity = Severity::Error;
  if (machine.unknown && !machine.clean && role == Role::VisualCpp) absence.severity = Severity::Warning;
  return absence;
}

bool same_cause(const Absence& a, const Absence& b) {
  const auto is_packaged = [](const Absence& absence) {
    return !debian_package_of(absence.dependency.library()).empty();
  };
  const bool one_asker =
      a.identity.product != nullptr || a.kind == Kind::OsTooOld || a.dependency.asker() == b.dependency.asker();
  const bool one_source = is_packaged(a) || is_packaged(b) ? is_packaged(a) == is_packaged(b)
                                                           : a.identity.product == b.identity.product && one_asker;
  return a.kind == b.kind && a.severity == b.severity && one_source && folder_of(a.copy) == folder_of(b.copy) &&
         a.dependency.link().unreadable.empty() == b.dependency.link().unreadable.empty() &&
         base_name(a.dependency.start().name) == base_name(b.dependency.start().name) &&
         (a.identity.role() == Role::Cuda || a.identity.release == b.identity.release);
}

std::string describe_need(const std::vector<Absence>& group) {
  const Dependency& dependency = group[0].dependency;
  const Identity& identity = group[0].identity;
  std::vector<std::string> names;
  std::vector<std::string> askers;
  for (const Absence& absence : group)
    add_once(names, absence.dependency.library()), add_once(askers, absence.dependency.asker());
  const char* verb = dependency.link().timing == Timing::Assembly ? "the side-by-side assembly " : "";
  std::string text =
      message("{} need{} {}{}", list_some(askers, 2), askers.size() == 1 ? "s" : "", verb, list_some(names));
  const auto is_of_it = [&](const Absence& absence) { return absence.identity.product == identity.product; };
  if (identity.product != nullptr && !identity.renamed && std::ranges::all_of(group, is_of_it)) {
    const int release =
        identity.role() == Role::Cuda && dependency.cuda_release() > 0 ? dependency.cuda_release() : identity.release;
    text += message(", which belong{} to {}", names.size() == 1 ? "s" : "", release_name(*identity.product, release));
  }
  return text + ".";
}

constexpr const char* kNewerWindows =
    "move to Windows 10, Server 2016 or later, or use a build that is made for this Windows";

std::string fix_for_old_windows(const Problem& problem) {
  const auto is_of_c_runtime = [](const Culprit& culprit) {
    return matches(fold_case(culprit.library), "api-ms-win-crt-*|ucrtbase.dll");
  };
  const std::string update = "install the update KB2999226, which brings the Universal C Runtime";
  if (std::ranges::all_of(problem.culprits, is_of_c_runtime)) return update;
  const auto is_ort = [](const Culprit& culprit) {
    return !culprit.needed_by.empty() && role_of(culprit.needed_by.back()) == Role::Ort;
  };
  if (!std::ranges::all_of(problem.culprits, is_ort)) return kNewerWindows;
  return (std::ranges::any_of(problem.culprits, is_of_c_runtime) ? update + ". Then " : "") +
         "run `loadstone swap` on the application, or move to Windows 10. Loadstone is built for Windows 7 SP1 too";
}

void describe_old_system(const Evidence& evidence, Problem& problem) {
  const Machine& machine = evidence.machine;
  const bool old = machine.windows() && machine.version.known() && machine.version < Version{{10}};
  if (is_of_media_foundation(fold_case(problem.culprits[0].library))) {
    problem.message += " That is part of Media Foundation, which this edition of Windows lacks.";
    problem.fix =
        "add the Media Feature Pack under Optional features, or on a server the feature Server-Media-Foundation";
  } else if (machine.is_nixos()) {
    problem.message += " NixOS has nothing at the usual paths.";
    problem.fix = "enable programs.nix-ld, or package it with autoPatchelfHook";
  } else if (matches(problem.culprits[0].library, "ld-linux.so.2") && machine.architecture == Architecture::X64) {
    problem.message += " That is the loader for 32-bit programs, which this machine lacks.";
    problem.fix = "use a 64-bit build, or install the 32-bit C library: libc6:i386, or on Fedora glibc.i686";
  } else if (old) {
    const char* name = machine.version < Version{{6, 1}}   ? "Vista or older"
                       : machine.version < Version{{6, 2}} ? "7"
                                                           : "8";
    problem.message += message(" That is part of Windows 10, and this machine has Windows {}.", name);
    problem.fix = machine.version < Version{{6, 1}} ? kNewerWindows : fix_for_old_windows(problem);
  } else {
    problem.message += message(" That is part of {}, but not of this release or edition.", system_name(machine.system));
    problem.fix = "update the system, or use a fuller edition or base image";
  }
}

Problem describe(const Evidence& evidence, const std::vector<Absence>& group) {
  const Machine& machine = evidence.machine;
  const Absence& first = group[0];
  const Dependency& dependency = first.dependency;
  const int code = dependency.link().timing == Timing::Assembly ? 14001 : 126;
  Problem problem{first.kind, first.severity, evidence.headline(dependency, code), {}, describe_need(group)};
  for (const Absence& absence : group) {
    problem.culprits.push_back(absence.dependency.culprit(absence.found));
    const std::string destination = evidence.destination(absence.dependency.link().searched);
    const Step step{join_path(destination, base_name(absence.copy)), absence.copy};
    if (!absence.copy.empty() && !destination.empty() && !has(problem.steps, step)) problem.steps.push_back(step);
  }
  if (first.severity == Severity::Warning && !dependency.link().optional)
    problem.headline = replace_all(problem.headline, " will not ", " may not ");
  const std::string architecture = architecture_name(dependency.process().architecture);

  if (first.kind == Kind::OsTooOld) {
    describe_old_system(evidence, problem);
  } else if (first.kind == Kind::GpuDriver) {
    if (dependency.link().starts_a_load()) problem.headline = "CUDA will not start.";
    problem.message += machine.clean     ? " It cannot ship with an application."
                       : machine.unknown ? " Doctor cannot know whether that machine has it."
                                         : " This machine has none.";
    advise_install(evidence, dependency, {}, problem);
  } else if (!dependency.link().unreadable.empty()) {
    problem.message +=
        message(" It is there, but cannot be opened ({}):", evidence.disk().problem_opening(first.found[0]));
    problem.fix = "let the program's user read the file and the folders above it";
  } else if (first.kind == Kind::NotOnSearchPath) {
    const Unreached unreached = explain_unreached(evidence, dependency, first.copy);
    problem.message += message(
        " A copy exists, but {}{}:", unreached.cause,
        first.severity == Severity::Warning && may_be_preloaded(dependency) ? " (its package may load it first)" : "");
    problem.fix = unreached.fix;
    problem.commands = unreached.commands;
  } else if (first.kind == Kind::WrongArchitecture) {
    problem.message +=
        message(" The process is {}, and the application has it only for other architectures:", architecture);
    problem.fix =
        message("publish the application for {}, with a version of the package that has that build", architecture);
  } else if (first.kind == Kind::WrongVersion) {
    const Version installed =
        first.identity.product != nullptr ? product_version(evidence.disk(), first.found[0]) : Version();
    problem.message += installed.known() ? message(" This machine has {} {}:", first.identity.product->name, installed)
                                         : " This machine has only another version:";
    advise_install(evidence, dependency, installed, problem);
  } else {
    problem.message += !first.copy.empty()    ? " A new machine will not have what this one has:"
                       : !first.found.empty() ? message(" No copy here will do for this {} process:", architecture)
                       : machine.unknown ? " The application has no copy, and doctor cannot know what that machine has."
                                         : " Doctor found no copy.";
    advise_install(evidence, dependency, {}, problem);
    if (!problem.steps.empty()) {
      problem.general = false;
      problem.fix = message("ship the files in {}{}", evidence.spell(folder_of(problem.steps[0].path)),
                            first.identity.product != nullptr ? ", or " + problem.fix : "");
    }
  }
  if (first.identity.role() == Role::TensorRt && !problem.is_error())
    problem.fix = "nothing, unless you use TensorRT. Then " + problem.fix;
  return problem;
}

}  // namespace

void check_absent_libraries(const Evidence& evidence, std::vector<Problem>& problems) {
  std::vector<Absence> absences;
  evidence.for_each_dependency([&](const Dependency& dependency) {
    const bool weak =
        dependency.link().optional && dependency.link().timing == Timing::Import && !dependency.start().optional;
    if (dependency.link().outcome != Outcome::NotFound || weak) return;
    const Absence absence = classify(evidence, dependency);
    std::optional<Problem> misnamed = absence.copy.empty() ? misnamed_library(evidence, dependency) : std::nullopt;
    misnamed ? problems.push_back(std::move(*misnamed)) : absences.push_back(absence);
  });

  // cuRAND has the same file name in every release of CUDA, so its release is judged by the libraries beside it.
  for (Absence& absence : absences) {
    const auto outdated = [&](const Absence& other) {
      return other.kind == Kind::WrongVersion && other.identity.role() == Role::Cuda;
    };
    if (absence.identity.role() == Role::Cuda && absence.kind == Kind::MissingLibrary &&
        absence.identity.release == 0 && absence.copy.empty() && std::ranges::any_of(absences, outdated)) {
      absence.kind = Kind::WrongVersion;
    }
  }

  std::vector<std::vector<Absence>> groups;
  std::set<std::string> seen;
  for (const Severity severity : {Severity::Error, Severity::Warning}) {
    for (const bool with_evidence : {true, false}) {
      for (const Absence& absence : absences) {
        if (absence.severity != severity || absence.found.empty() == with_evidence) continue;
        if (!seen.insert(fold_case(absence.dependency.library())).second) continue;
        const auto group =
            std::ranges::find_if(groups, [&](const auto& other) { return same_cause(other[0], absence); });
        (group != groups.end() ? *group : groups.emplace_back()).push_back(absence);
      }
    }
  }
  for (const std::vector<Absence>& group : groups) problems.push_back(describe(evidence, group));
}

}  // namespace loadstone::doctor
