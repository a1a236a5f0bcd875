#include "doctor/query.h"

#include "base/format.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/target/pasted_error.h"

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
    if (const std::string path = machine.disk.locate(spelling); exists(machine.disk, path))
      return machine.disk.look(path).path;
    // A report may have %USERNAME% in place of the name.
    const std::vector<std::string> found =
        contains(spelling, "%") ? machine.find(spelling) : std::vector<std::string>();
    if (!found.empty()) return found[0];
  }
  return "";
}

bool mentions_library(const Disk& disk, const std::string& folder, const std::string& name) {
  const Scan scan = scan_folder(disk, folder, kMostNamesAtAGlance);
  const Product* product = identify(name).product;
  const auto is_it = [&](const std::string& file) {
    const Identity other = identify(base_name(file));
    return same_library(base_name(file), name) || other.role() == Role::Ort ||
           (product != nullptr && other.product == product);
  };
  return std::ranges::any_of(scan.libraries, is_it) || std::ranges::any_of(scan.others, [](const std::string& file) {
           return fold_case(file).ends_with(".deps.json");
         });
}

// Chooses a target from the reported failure, when the user gave none.
std::string target_from_failure(const Machine& machine, const LoadFailure& failure, const std::string& program) {
  const Disk& disk = machine.disk;
  if (const std::string file = first_existing(machine, failure.library); !file.empty()) return file;
  if (const std::string packages = first_existing(machine, failure.environment); !packages.empty()) return packages;
  if (!program.empty()) return machine.windows() ? folder_of(program) : program;
  for (const std::string& spelling : failure.library) {
    const std::string folder = folder_of(disk.locate(spelling));
    if (spelling != base_name(spelling) && disk.is_folder(folder) && !machine.protects_folder(folder))
      return disk.look(folder).path;
  }
  const std::string here = disk.look(absolute_path(".")).path;
  const std::optional<PythonEnvironment> active = active_python_environment(machine);
  const bool in_active = active && mentions_library(disk, active->packages, failure.library_name());
  if (in_active && (failure.host == HostKind::Python || !mentions_library(disk, here, failure.library_name())))
    return active->prefix;
  if (!mentions_library(disk, here, failure.library_name()) &&
      !(failure.host == HostKind::DotNet && !disk.match(here, "*.exe").empty())) {
    fail_argument(
        "the message is about {}, which is not in the current folder or the active Python environment. "
        "Add the application's folder or the environment: loadstone doctor FOLDER --error ...",
        failure.library.empty() ? "a library" : in_quotes(failure.library_name()));
  }
  return here;
}

LoadFailure parse_failure(const std::string& error) {
  if (error.size() > kLongestPastedError) fail_argument("the message is over 1 MB. Paste only the error.");
  const std::optional<LoadFailure> failure = read_pasted_error(error);
  if (!failure) {
    fail_argument(
        "doctor finds no failure to load a library in that message. Paste all of it, or name the "
        "application instead: loadstone doctor FOLDER");
  }
  return *failure;
}

}  // namespace

std::unique_ptr<Machine> machine_for(const Options& options) {
  const std::string root = root_for(options);
  std::optional<System> system = root.empty() ? std::nullopt : system_at(root);
  if (!system && !options.target.empty())
    system = system_of_target(absolute_path(options.target), platform::this_system());
  if (!system && options.target.empty() && options.error && root.empty() && contains(*options.error, "\\")) {
    system = system_of_target(absolute_path("."), platform::this_system());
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

  if (options.failure || options.error) {
    query.failure = options.failure ? *options.failure : parse_failure(*options.error);
    const std::string program = first_existing(machine, query.failure.program);
    if (query.program.empty() && machine.disk.binary(program).sound()) query.program = program;
    query.crashed_module = first_existing(machine, {query.failure.crashed_module});
    if (query.target.empty()) {
      query.target = target_from_failure(machine, query.failure, query.program);
      const Spellings& named = query.failure.library;
      if (!named.empty() && named[0] != base_name(named[0]) && first_existing(machine, named).empty())
        notes.push_back(message("The message names {}, which is not on this machine.", in_quotes(named[0])));
      notes.push_back(message("The message led to {}.", machine.disk.spell(query.target)));
    }
  } else if (query.target.empty()) {
    query.target = query.program;
  }
  return query;
}

}  // namespace loadstone::doctor
