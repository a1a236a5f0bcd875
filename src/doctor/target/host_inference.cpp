#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/binary/markup.h"
#include "doctor/machine/paths.h"
#include "doctor/target/application.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {
namespace {

struct Inference {
  HostKind kind;
  std::string reason;
};

bool holds(const Disk& disk, const std::string& folder, std::string_view pattern) {
  return !disk.match(folder, pattern).empty();
}

bool any_managed(const Disk& disk, const std::vector<std::string>& files) {
  return std::ranges::any_of(files, [&](const std::string& file) { return disk.binary(file).managed.has_value(); });
}

// Returns the application's folder, when the target is one of its files.
std::string folder_around(const Disk& disk, const Query& query) {
  const std::string folder = folder_of(query.target);
  if (matches(fold_case(folder), "*/runtimes/*/native")) return folder_of(folder_of(folder_of(folder)));
  if (const size_t at = folder.find("/node_modules/"); at != folder.npos) return folder.substr(0, at);
  const std::string program_folder = folder_of(disk.look(query.program).path);
  return is_within(folder, program_folder) ? program_folder : folder;
}

// A project's folder has the application further down: in its build output, or in its virtual environment.
std::string nested_application(const Machine& machine, const Scan& scan, const std::string& folder,
                               std::vector<std::string>& notes) {
  const auto at_top = [&](const std::string& file) { return folder_of(file) == folder; };
  if (std::ranges::any_of(scan.libraries, at_top) || holds(machine.disk, folder, "*.exe") ||
      holds(machine.disk, folder, "*.deps.json") || holds(machine.disk, folder, "node_modules")) {
    return "";
  }
  std::vector<std::string> found;
  for (const std::string& file : scan.others) {
    const bool marks = matches(lower_case(base_name(file)),
                               "*.runtimeconfig.json|*.deps.json|*.exe.config|pyvenv.cfg|appxmanifest.xml");
    if (marks && !contains(file.substr(folder.size()), "/obj/")) add_once(found, folder_of(file));
  }
  if (has(found, folder)) return "";
  if (found.size() > 1) {
    notes.push_back(message("The folder holds {} applications. Doctor checked only {}; name another to check it.",
                            found.size(), machine.disk.spell(found[0])));
  }
  return found.empty() ? "" : found[0];
}

Inference infer_kind(const Machine& machine, const Query& query, const Application& application) {
  const Disk& disk = machine.disk;
  const std::string& folder = application.folder;
  const std::string program = lower_case(base_name(application.host.program));
  const bool system_folder = machine.protects_folder(folder);
  if (query.host) return {*query.host, "as --host says"};
  if (matches(program, "python|python3*|python.exe|pythonw.exe")) return {HostKind::Python, "the program is Python"};
  if (matches(program, "node|node.exe")) return {HostKind::Node, "the program is Node"};
  if (matches(program, "java|java.exe|javaw.exe")) return {HostKind::Java, "the program is Java"};
  if (application.python && program.empty()) return {HostKind::Python, "it is among Python's packages"};
  if (is_python_extension(disk, application.file)) return {HostKind::Python, "it is a Python extension"};
  if (machine.windows() && holds(disk, folder, "AppxManifest.xml"))
    return {HostKind::Packaged, "there is an AppxManifest.xml"};
  if (holds(disk, folder, "*.deps.json") || holds(disk, folder, "*.runtimeconfig.json")) {
    return {HostKind::DotNet, "there is a deps.json or runtimeconfig.json"};
  }
  const std::vector<std::string> programs =
      program.empty() && !system_folder ? disk.match(folder, "*.exe") : std::vector{application.host.program};
  if (machine.windows() && any_managed(disk, programs))
    return {HostKind::DotNetFramework, "the program is a .NET assembly with no runtimeconfig.json"};
  if (program.empty() && application.is_jdk && !application.file.empty())
    return {HostKind::Java, "it is part of a JDK"};
  if (program.empty() && !system_folder) {
    const bool for_node = lower_case(application.file).ends_with(".node") || holds(disk, folder, "node_modules") ||
                          holds(disk, folder, "*.node");
    if (for_node) return {HostKind::Node, "it is among Node's modules"};
    if (is_jni_library(disk.binary(application.file)) || application.file.ends_with(".jar") ||
        (application.file.empty() && (holds(disk, folder, "*.jar") || holds(disk, folder, "lib*/*.jar") ||
                                      holds(disk, folder, "pom.xml") || holds(disk, folder, "build.gradle*")))) {
      return {HostKind::Java, "it has a .jar file or JNI exports"};
    }
    if (programs.empty() && any_managed(disk, disk.match(folder, "*.dll"))) {
      const bool modern = !machine.windows() || holds(disk, folder, "runtimes");
      return {modern ? HostKind::DotNet : HostKind::DotNetFramework, "there are .NET assemblies"};
    }
  }
  if (query.failure.host) return {*query.failure.host, "as the message shows"};
  return {HostKind::Exe, "nothing shows another"};
}

void read_package(const Machine& machine, Application& application) {
  Host& host = application.host;
  host.package_graph = {application.folder};
  for (const Tag& tag : tags_in(machine.disk.read(join_path(application.folder, "AppxManifest.xml")))) {
    const std::string name = tag.attribute("name");
    if (tag.name != "packagedependency" || name.find_first_of("/\\*%") != name.npos) continue;
    const std::vector<std::string> installed = machine.find(R"(%ProgramFiles%\WindowsApps\)" + name + "_*");
    host.package_graph.insert(host.package_graph.end(), installed.rbegin(), installed.rend());
    host.package_supplies_runtime |= contains(name, "VCLibs.140.00.UWPDesktop") && (installed.empty() || machine.clean);
  }
}

// The Java or Node that a shell would start. Java's own folder has a Visual C++ runtime, which wins over the system's.
std::string installed_runtime(const Machine& machine, const std::string& name) {
  const Disk& disk = machine.disk;
  std::vector<std::string> folders = machine.find(name == "java" ? "%JAVA_HOME%/bin" : "");
  for (const PathEntry& entry : machine.windows() ? machine.path : std::vector<PathEntry>())
    folders.push_back(entry.folder);
  for (const std::string& folder : split(machine.windows() ? ""
                                         : machine.live    ? machine.variable("PATH")
                                                           : "/usr/local/bin:/usr/bin",
                                         ":"))
    folders.push_back(disk.locate(folder));
  for (const std::string& folder : folders) {
    const std::vector<std::string> found = disk.match(folder, machine.windows() ? name + ".exe" : name);
    if (found.empty()) continue;
    // A version manager's shim is another program, or a script.
    const bool is_real =
        disk.binary(found[0]).sound() && lower_case(base_name(disk.look(found[0]).physical)).starts_with(name);
    return is_real ? disk.look(found[0]).physical : "";
  }
  return "";
}

std::string node_for(const Machine& machine, const std::string& folder) {
  if (!holds(machine.disk, folder, "node_modules/electron")) return installed_runtime(machine, "node");
  const std::vector<std::string> found = machine.disk.match(
      folder, machine.windows() ? "node_modules/electron/dist/electron.exe" : "node_modules/electron/dist/electron");
  return found.empty() || !machine.disk.binary(found[0]).sound() ? "" : found[0];
}

// Finds a program in the library's folder that refers to the library.
std::string program_using(const Machine& machine, const std::string& library) {
  const Disk& disk = machine.disk;
  if (!machine.windows() || machine.protects(library)) return "";
  const auto is_it = [&](const std::string& name) { return fold_case(name) == fold_case(base_name(library)); };
  for (const std::string& program : disk.match(folder_of(library), "*.exe")) {
    if (disk.binary(program).sound() && std::ranges::any_of(disk.binary(program).imports, is_it, &Import::library))
      return program;
  }
  return "";
}

// Returns Java's own library, if the folder is a JDK or one of its own folders.
std::string jvm_around(const Disk& disk, const std::string& folder) {
  for (const std::string& home : {folder, folder_of(folder), folder_of(folder_of(folder))}) {
    for (const char* place : {"lib/server/libjvm.so", "lib/server/libjvm.dylib", "bin/server/jvm.dll"}) {
      if (holds(disk, home, place) && holds(disk, home, "release")) return disk.match(home, place)[0];
    }
  }
  return "";
}

// The launcher of a PyInstaller bundle puts this folder first in the search, for all that the process loads.
std::string bundle_folder(const Disk& disk, const std::string& folder) {
  if (holds(disk, folder, "_internal/base_library.zip")) return join_path(folder, "_internal");
  for (std::string above = folder; above != folder_of(above); above = folder_of(above)) {
    if (holds(disk, above, "base_library.zip")) return above;
  }
  return "";
}

Architecture likely_architecture(const Machine& machine, const Application& application) {
  const Disk& disk = machine.disk;
  const Architecture usual = machine.architecture != Architecture::Unknown ? machine.architecture : Architecture::X64;
  std::vector<Architecture> found;
  for (const std::string& path :
       application.file.empty() ? application.scan.libraries : std::vector{application.file}) {
    const Binary& binary = disk.binary(path).slice_for(usual);
    const bool native = !binary.managed && (binary.format == Format::Pe) == machine.windows();
    if (!native || binary.architecture == Architecture::Unknown || !machine.runs(binary.architecture)) continue;
    if (binary.architecture == usual) return usual;
    found.push_back(binary.architecture);
  }
  return found.empty() ? usual : found[0];
}

}  // namespace

bool is_jni_library(const Binary& binary) {
  return binary.exports.has_prefix("Java_") || binary.exports.has_prefix("_Java_") || binary.exports.has("JNI_OnLoad");
}

void infer_host(const Machine& machine, const Query& query, Application& application) {
  const Disk& disk = machine.disk;
  Host& host = application.host;
  std::string target = query.target;
  host.program = query.program;
  if (!disk.is_folder(target)) {
    application.file = target;
    if (disk.binary(target).program && !has_library_name(target) && host.program.empty()) host.program = target;
  }
  application.python = python_environment_at(machine, target);
  if (application.file.empty()) {
    const bool whole_environment = application.python && target == application.python->prefix;
    application.scan = scan_folder(disk, whole_environment ? application.python->packages : target);
    const std::string nested =
        application.python ? "" : nested_application(machine, application.scan, target, application.notes);
    if (!nested.empty()) {
      Query inner = query;
      inner.target = nested;
      return infer_host(machine, inner, application);
    }
  }
  application.folder = application.python         ? application.python->prefix
                       : application.file.empty() ? target
                                                  : folder_around(disk, query);

  application.jvm = jvm_around(disk, application.folder);
  application.is_jdk = !application.jvm.empty();
  const Inference inference = infer_kind(machine, query, application);
  host.kind = inference.kind;
  host.reason = inference.reason;
  host.added_folders = query.added_folders;
  host.own_folders = {application.folder};
  if (const std::string bundle = bundle_folder(disk, application.file.empty() ? target : folder_of(target));
      !bundle.empty())
    (machine.windows() ? host.added_folders : host.bundled_folders).push_back(bundle);
  if (application.is_jdk) {
    const std::string libraries = folder_of(folder_of(application.jvm));
    (machine.windows() ? host.added_folders : host.bundled_folders).push_back(libraries);
  }
  if (host.kind == HostKind::Packaged) read_package(machine, application);
  const bool dotnet = host.kind == HostKind::DotNet || host.kind == HostKind::DotNetFramework ||
                      (host.kind == HostKind::Packaged && holds(disk, application.folder, "*.deps.json"));
  if (dotnet) describe_dotnet_host(machine, application);
  if (host.program.empty()) {
    if (host.kind == HostKind::Python && application.python) host.program = application.python->interpreter;
    if (host.kind == HostKind::Java && !application.is_jdk) host.program = installed_runtime(machine, "java");
    if (host.kind == HostKind::Node) host.program = node_for(machine, application.folder);
    if (host.kind == HostKind::Exe && !application.file.empty()) host.program = program_using(machine, target);
  }

  if (!host.program.empty()) {
    host.program_folder = folder_of(machine.windows() ? host.program : disk.look(host.program).physical);
    if (host.kind == HostKind::Java && !application.is_jdk) application.jvm = jvm_around(disk, host.program_folder);
    if (!dotnet) host.architecture = disk.binary(host.program).slice_for(machine.architecture).architecture;
    const bool keeps_libraries_beside_bin = !machine.windows() && base_name(host.program_folder) == "bin";
    if (!machine.protects(host.program)) {
      host.own_folders.push_back(keeps_libraries_beside_bin ? folder_of(host.program_folder) : host.program_folder);
    }
  } else if (host.kind == HostKind::Python) {
    if (application.python && application.python->is_installation() && !application.python->virtual_environment) {
      host.program_folder = application.python->prefix;
    }
    application.notes.emplace_back(
        "Python's own program was not found, so what is in its folder is unknown. --exe names it.");
  } else if (host.kind != HostKind::Node && host.kind != HostKind::Java) {
    host.program_folder =
        host.kind == HostKind::Exe && !application.file.empty() ? folder_of(target) : application.folder;
  }
  host.searches_path_for_extensions =
      host.kind == HostKind::Python &&
      (holds(disk, host.program_folder, "python37.dll") || holds(disk, host.program_folder, "python36.dll"));

  host.built_for = host.architecture;
  host.architecture_known = host.architecture != Architecture::Unknown;
  if (!host.architecture_known || !machine.runs(host.architecture))
    host.architecture = likely_architecture(machine, application);
  if (dotnet) host = dotnet_host_for(machine, application, host.architecture);
}

}  // namespace loadstone::doctor
