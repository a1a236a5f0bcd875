#include "doctor/query.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/message/pasted_error.h"
#include "doctor/vendors/places.h"

namespace loadstone::doctor {
namespace {

bool exists(const Disk& disk, const std::string& path) { return disk.look(path).kind != Disk::Kind::Missing; }

std::string root_for(const Options& options) {
  if (options.root.empty()) return "";
  const Disk disk(platform::this_system(), "", true);
  const std::string root = disk.real_path(absolute_path(options.root));
  if (!disk.is_folder(root)) fail_argument("--root {} is not a folder.", in_quotes(options.root));
  const std::string wine_drive = join_path(root, "drive_c");
  return disk.is_folder(wine_drive) ? wine_drive : root;
}

// Resolves a path on the examined machine, or else on this computer. Throws if it does not exist or cannot be read.
std::string find_path(const Machine& machine, const std::string& text, const char* what) {
  const Disk& disk = machine.disk;
  const Disk host(platform::this_system(), "", true);
  std::string ours = absolute_path(text);
  // The root's symbolic links are already resolved, so resolve this path's too before comparing the two.
  if (const std::string folder = host.real_path(folder_of(ours)); !disk.root().empty()) {
    const std::string real = join_path(folder, last_name(ours));
    if (!is_within(ours, disk.root()) && is_within(real, disk.root())) ours = real;
  }
  const std::string theirs = is_within(ours, disk.root()) && exists(disk, ours) ? ours : disk.locate(text);
  const Disk::Entry& entry = disk.look(exists(disk, theirs) ? theirs : ours);
  if (entry.kind == Disk::Kind::Missing) fail_argument("{} {} does not exist. Check the path.", what, in_quotes(text));
  if (entry.kind == Disk::Kind::Loop) fail_argument("{} {} is a loop of symbolic links.", what, in_quotes(text));
  if (entry.kind == Disk::Kind::Special) fail_argument("{} {} is not a file or a folder.", what, in_quotes(text));
  if (const std::string problem = disk.problem_opening(entry.path); !problem.empty()) {
    fail_argument("{} {} cannot be read: {}.", what, in_quotes(text), problem);
  }
  if (entry.kind == Disk::Kind::Folder && !disk.can_list(entry.path))
    fail_argument("{} {} cannot be read.", what, in_quotes(text));
  return entry.path;
}

std::string first_existing(const Machine& machine, const Spellings& spellings) {
  for (const std::string& spelling : spellings) {
    if (spelling == base_name(spelling)) continue;
    if (const std::string path = machine.disk.locate(spelling, machine.current_folder); exists(machine.disk, path))
      return machine.disk.look(path).path;
    // A report may have %USERNAME% in place of the name.
    const std::vector<std::string> found =
        contains(spelling, "%") ? machine.find(spelling) : std::vector<std::string>();
    if (!found.empty()) return found[0];
  }
  return "";
}

// Whether the folder has the library that failed, another of its product, or one that imports it.
bool concerns(const Machine& machine, const std::string& folder, const LoadFailure& failure) {
  // Reading every library of a large environment would take seconds.
  constexpr size_t kMostRead = 300;
  const Disk& disk = machine.disk;
  const std::string name = failure.failed_name();
  const Identity identity = identify(name);
  const Scan scan = scan_folder(disk, folder, kMostNamesAtAGlance);
  const auto is_it = [&](const std::string& home) { return disk.same(home, folder); };
  const bool is_a_project = folder != disk.root() && folder != folder_of(folder) && !machine.protects_folder(folder) &&
                            std::ranges::none_of(machine.find(machine.windows() ? "%USERPROFILE%" : "%HOME%"), is_it);
  size_t read = 0;
  const auto is_named = [&](const std::string& file) { return same_library(base_name(file), name); };
  const auto is_related = [&](const std::string& file) {
    const Identity other = identify(base_name(file));
    const bool of_ort = other.role() == Role::Ort && (identity.product != nullptr || name.empty());
    const bool by_name = is_named(file) || of_ort || has(failure.program, base_name(file)) ||
                         (identity.product != nullptr && other.product == identity.product);
    if (file.ends_with(".jar")) return failure.host == HostKind::Java;
    if (!by_name &&
        (machine.windows() && !has_library_name(file) ? !fold_case(file).ends_with(".exe") : ++read > kMostRead))
      return false;
    const Binary& binary = disk.binary(file);
    return (binary.format == machine.binary_format() || (!binary.sound() && has_library_name(file))) &&
           (by_name || (name.empty() && binary.program && is_a_project) ||
            std::ranges::any_of(binary.imports, is_named, &Import::library));
  };
  const bool has_dotnet =
      !disk.match(folder, "*.exe").empty() ||
      std::ranges::any_of(scan.others, [](const std::string& file) { return fold_case(file).ends_with(".deps.json"); });
  return (has_dotnet && (failure.host == HostKind::DotNet || failure.asked_by_ort)) ||
         std::ranges::any_of(scan.libraries, is_related) || std::ranges::any_of(scan.others, is_related);
}

// The loader names a program as it was typed, or as another program started it.
std::string installed_program(const Machine& machine, const Spellings& names) {
  if (names.empty() || names[0] != base_name(names[0]) || machine.windows()) return "";
  for (const std::string& pattern : split(machine.variable("PATH") + ":" + std::string(kProgramFolders), ":")) {
    for (const std::string& folder : machine.find(pattern)) {
      if (machine.disk.binary(join_path(folder, names[0])).program) return join_path(folder, names[0]);
    }
  }
  return "";
}

// The site-packages of the Python that printed a traceback.
std::string environment_in(const Machine& machine, const LoadFailure& failure) {
  const std::string found = first_existing(machine, failure.environment);
  if (found.empty() || machine.disk.is_folder(found)) return found;
  std::string folder = folder_of(found);
  for (int up = 0; up < 4; ++up, folder = folder_of(folder)) {
    if (const auto python = python_environment_at(machine, folder); python && python->is_installation())
      return python->packages;
  }
  return "";
}

// Early releases of .NET give Windows' error numbers on every system, so there the files decide.
bool is_dotnet_here(const LoadFailure& failure) {
  const Disk disk(platform::this_system(), "", true);
  return failure.host == HostKind::DotNet && !failure.asked_by_ort &&
         !disk.match(absolute_path("."), "*.deps.json").empty();
}

// Chooses a target from the reported failure, when the user gave none. It is empty if the files are not here.
std::string target_from_failure(const Machine& machine, const LoadFailure& failure, const std::string& program) {
  const Disk& disk = machine.disk;
  const std::string here = disk.look(absolute_path(".")).path;
  if (failure.system && failure.system != machine.system && !is_dotnet_here(failure)) return "";
  const std::string packages = environment_in(machine, failure);
  const std::string named = first_existing(machine, failure.library);
  // A library of the system gets its own libraries as the extension that loads it does.
  const bool of_the_system = machine.protects(named) && !is_within(named, packages);
  if (of_the_system && packages.empty() && machine.windows() && concerns(machine, here, failure)) return here;
  if (!named.empty() && (packages.empty() || !(of_the_system || failure.is("two-openmp")))) return named;
  if (!packages.empty()) return packages;
  if (!program.empty()) return machine.windows() ? folder_of(program) : program;
  for (const Spellings& other : failure.files) {
    const std::string file = first_existing(machine, other);
    if (!file.empty() && (!machine.protects(file) || is_jni_library(disk.binary(file)))) return file;
  }
  for (const std::string& spelling : failure.library) {
    const std::string folder = folder_of(disk.locate(spelling));
    if (spelling != base_name(spelling) && !is_temporary(spelling) && disk.is_folder(folder) &&
        (!machine.protects_folder(folder) || contains(folder, "/jvm/")))
      return disk.look(folder).path;
  }
  const std::optional<PythonEnvironment> active = active_python_environment(machine);
  const bool of_python = failure.host == HostKind::Python || failure.is("numpy-abi") || failure.is("two-openmp");
  const bool in_active = active && (of_python || !failure.host) &&
                         (failure.library.empty() ? of_python : concerns(machine, active->packages, failure));
  if (in_active && of_python) return active->prefix;
  if (concerns(machine, here, failure)) return here;
  if (in_active) return active->prefix;
  for (const std::string_view pattern : of_python && !failure.library.empty() ? environment_homes(machine.system)
                                                                              : std::span<const std::string_view>()) {
    for (const std::string& prefix : machine.find(pattern)) {
      const std::optional<PythonEnvironment> python = python_environment_at(machine, prefix);
      if (python && python->is_installation() && concerns(machine, python->packages, failure)) return python->prefix;
    }
  }
  return "";
}

}  // namespace

Options with_message_read(Options options) {
  if (!options.error) return options;
  if (options.error->size() > kLongestPastedError) fail_argument("the message is over 16 MB. Paste only the error.");
  options.failure = read_pasted_error(*options.error);
  if (!options.failure) {
    fail_argument(
        "doctor finds no failure to load a library in that message. Paste all of it, or name the "
        "application instead: loadstone doctor FOLDER");
  }
  return options;
}

std::unique_ptr<Machine> machine_for(const Options& options) {
  const std::string root = root_for(options);
  std::optional<System> system = root.empty() ? std::nullopt : system_at(root);
  if (!system && !options.target.empty())
    system = system_of_target(absolute_path(options.target), platform::this_system());
  if (!system && options.target.empty() && options.failure && root.empty()) {
    system = is_dotnet_here(*options.failure) ? system_of_target(absolute_path("."), platform::this_system())
                                              : options.failure->system;
  }
  if (!system && !root.empty()) system = system_of_target(root, platform::this_system());
  return std::make_unique<Machine>(
      Machine::Settings{system.value_or(platform::this_system()), root, options.path, options.clean});
}

Query query_for(const Machine& machine, const Options& options, std::vector<std::string>& notes) {
  Query query{.host = options.host};
  const bool windows_only = options.host == HostKind::Packaged || options.host == HostKind::DotNetFramework;
  if (windows_only && !machine.windows()) {
    fail_argument("--host {} exists only on Windows, and this is for {}.", kHostNames[static_cast<int>(*options.host)],
                  system_name(machine.system));
  }
  if (!options.target.empty()) query.target = find_path(machine, options.target, "the target");
  if (!options.program.empty()) {
    query.program = find_path(machine, options.program, "--exe");
    if (const Binary& program = machine.disk.binary(query.program); !program.sound()) {
      fail_argument("--exe {} is not a program: {}.", in_quotes(options.program), program.damage);
    }
  }
  for (const std::string& folder : options.added_folders)
    query.added_folders.push_back(find_path(machine, folder, "--dll-directory"));

  if (options.failure) {
    const LoadFailure& failure = query.failure = *options.failure;
    std::string program = first_existing(machine, failure.program);
    if (program.empty()) program = installed_program(machine, failure.program);
    if (query.program.empty() && machine.disk.binary(program).sound()) query.program = program;
    query.loaded_copy =
        first_existing(machine, failure.loaded_copy.empty() ? Spellings{failure.crashed_module} : failure.loaded_copy);
    if (query.target.empty()) {
      query.target = target_from_failure(machine, failure, query.program);
      const Spellings& named = failure.library;
      if (!named.empty() && named[0] != base_name(named[0]) && first_existing(machine, named).empty())
        notes.push_back(message("The message names {}, which is not on this machine.", in_quotes(named[0])));
      if (!query.target.empty()) notes.push_back(message("The message led to {}.", machine.disk.spell(query.target)));
    }
  } else if (query.target.empty()) {
    query.target = query.program;
  }
  return query;
}

}  // namespace loadstone::doctor
