// Where Java looks for a JNI library, and where it unpacks one.
#include "base/format.h"
#include "doctor/machine/paths.h"
#include "doctor/rules/evidence.h"
#include "doctor/rules/shell.h"

namespace loadstone::doctor {
namespace {

// java.library.path starts as the system's search path. On Windows it ends with the current folder.
bool is_on_default_path(const Evidence& evidence, const std::string& folder) {
  const auto is_it = [&](const PathEntry& entry) { return evidence.disk().same(entry.folder, folder); };
  return std::ranges::any_of(evidence.machine.path, is_it) ||
         (evidence.machine.windows() && folder == evidence.application.folder);
}

bool sets_property(const Evidence& evidence, std::string_view property) {
  return std::ranges::any_of(evidence.application.scan.others, [&](const std::string& file) {
    return matches(base_name(file), "*.bat|*.cmd|*.sh|*.cfg|*.ini|*.vmoptions|pom.xml|build.gradle*") &&
           contains(evidence.disk().read(file), property);
  });
}

void check_temporary_folder(const Evidence& evidence, std::vector<Problem>& problems) {
  const std::string mount = evidence.machine.noexec_mount_of(evidence.disk().locate("/tmp"));
  if (mount.empty() || sets_property(evidence, "tmpdir")) return;
  evidence.for_each_dependency([&](const Dependency& dependency) {
    if (dependency.link().timing != Timing::Start || !Disk::is_in_jar(dependency.link().name)) return;
    problems.push_back({.kind = Kind::LoaderPolicy,
                        .headline = evidence.headline(dependency, 0),
                        .culprits = {dependency.culprit({dependency.link().name})},
                        .message = message("Its jar unpacks it into /tmp, and {} is mounted noexec:", mount),
                        .fix = "start Java with -Djava.io.tmpdir=FOLDER, for a folder on another file system",
                        .reason = "cannot-map"});
  });
}

}  // namespace

void check_java(const Evidence& evidence, std::vector<Problem>& problems) {
  check_temporary_folder(evidence, problems);
  const Application& application = evidence.application;
  std::vector<std::string> files;
  if (application.failure.is("java-path")) {
    const std::string name = application.failure.library_name();
    const System system = evidence.machine.system;
    files = evidence.copies.named(
        system == System::Windows ? name + ".dll" : "lib" + name + (system == System::Linux ? ".so" : ".dylib"));
  } else if (application.host.kind == HostKind::Java && !application.is_jdk &&
             !sets_property(evidence, "java.library.path")) {
    files = application.scan.libraries;
    std::erase_if(files, [&](const std::string& file) {
      return !is_jni_library(evidence.disk().binary(file)) || is_on_default_path(evidence, folder_of(file));
    });
  }
  for (const std::string& file : files) {
    const Binary& binary = evidence.disk().binary(file);
    if (binary.format != evidence.machine.binary_format() || !binary.fits(application.host.architecture)) continue;
    const std::string option = "-Djava.library.path=" + evidence.spell(folder_of(file));
    Problem problem{Kind::NotOnSearchPath,
                    Severity::Warning,
                    message("{} may not load.", base_name(file)),
                    {{base_name(file), {}, {file}}},
                    "System.loadLibrary looks only in java.library.path, which by default does not have this folder:",
                    message("start Java with {}", shell_word(evidence.machine.system, option))};
    problem.reason = "java-path";
    return problems.push_back(std::move(problem));
  }
}

}  // namespace loadstone::doctor
