#include "doctor/loader/windows_search.h"

namespace loadstone::doctor {

uint32_t load_flags(const Host& host, Method method) {
  if (method == Method::Plain) return 0;
  if (method == Method::Unknown) return kEitherSearchPath;
  const bool restricted = method == Method::PythonExtension && !host.searches_path_for_extensions;
  return restricted ? kSearchDllFolder | kSearchDefaultFolders : kAlteredSearchPath;
}

SearchOrder windows_search_order(const Machine& machine, const Host& host, uint32_t flags,
                                 const std::string& dll_folder) {
  auto places = std::make_shared<std::vector<SearchLocation>>();
  const auto add = [&](const std::string& folder, const char* role, bool accepts_copies, bool hidden = false) {
    if (!folder.empty()) places->push_back({folder, role, accepts_copies, hidden});
  };
  const auto add_dll_folder = [&] { add(dll_folder, "the folder of the library that is being loaded", true); };
  const auto add_program_folder = [&] { add(host.program_folder, "the program's folder", true); };
  const auto add_system32 = [&] { add(machine.system_folder(host.architecture), "the system folder", false); };
  const auto add_added_folders = [&] {
    for (const std::string& folder : host.added_folders) add(folder, "a folder that the program adds", true);
  };

  for (const std::string& folder : host.package_graph)
    add(folder, "the package graph", folder == host.package_graph[0]);
  if (flags >= kSearchDllFolder) {
    if (flags & kSearchDefaultFolders) flags |= kSearchProgramFolder | kSearchAddedFolders | kSearchSystem32;
    if (flags & kSearchDllFolder) add_dll_folder();
    if (flags & kSearchProgramFolder) add_program_folder();
    if (flags & kSearchAddedFolders) add_added_folders();
    if (flags & kSearchSystem32) add_system32();
    return places;
  }

  if (flags & kAlteredSearchPath) add_dll_folder();
  if (flags != kAlteredSearchPath) add_program_folder();
  // SetDllDirectory takes the place of the current folder. What Python adds counts only with the flags above.
  const bool has_dll_directory = host.kind != HostKind::Python && !host.added_folders.empty();
  if (has_dll_directory) add_added_folders();
  const auto add_current_folder = [&](CurrentFolderSearch turn) {
    if (!has_dll_directory && host.package_graph.empty() && machine.current_folder_search == turn)
      add(machine.current_folder, "the current folder", false, true);
  };
  add_current_folder(CurrentFolderSearch::Early);
  add_system32();
  if (!host.package_graph.empty()) return places;
  add(machine.disk.look(machine.windows_folder, "System").path, "the 16-bit system folder", false);
  add(machine.windows_folder, "the Windows folder", false);
  add_current_folder(CurrentFolderSearch::Late);
  for (const PathEntry& entry : machine.path) {
    const bool redirected = machine.disk.same(entry.folder, machine.system_folder(machine.architecture));
    add(redirected ? machine.system_folder(host.architecture) : entry.folder, "PATH", false, true);
  }
  return places;
}

}  // namespace loadstone::doctor
