#include "doctor/loader/dll_import.h"

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

void unload_from(Process& process, size_t first) {
  for (size_t module = first; module < process.modules.size(); ++module) process.modules[module].unloaded = true;
}

}  // namespace

std::vector<std::string> dll_import_names(System system, const std::string& name) {
  if (system == System::Windows) return {matches(lower_case(name), "*.dll|*.exe") ? name : name + ".dll"};
  const std::string suffix = system == System::Linux ? ".so" : ".dylib";
  if (name.ends_with(suffix) || contains(name, suffix + ".")) return {name, "lib" + name};
  return {name + suffix, "lib" + name + suffix};
}

int load_dll_import(const Loader& loader, Process& process, const Request& request) {
  const Host& host = loader.host;
  std::vector<SearchLocation> own;
  for (const std::string& folder : host.native_folders) own.push_back({folder, "a folder from deps.json", true});
  own.push_back({host.assembly_folder, "the assembly's folder", true});

  std::vector<std::string> names = dll_import_names(loader.machine.system, request.name);
  const std::string usual = names[0].starts_with("lib") || contains(request.name, ".") ? names[0] : names.back();
  // Last comes the name as it is. A program or an assembly often has that name, and .NET passes over it.
  for (const SearchLocation& place : own) {
    const Binary& binary = loader.machine.disk.binary(join_path(place.folder, request.name));
    if (!loader.machine.windows() && binary.format == loader.machine.binary_format() && !binary.program)
      add_once(names, request.name);
  }
  std::vector<int> failed;
  for (const std::string& name : names) {
    for (size_t i = 0; i <= own.size(); ++i) {
      const bool by_name = i == own.size();
      Request attempt = request;
      attempt.name = by_name ? name : join_path(own[i].folder, name);
      attempt.imported_as = request.name;
      attempt.method = by_name ? Method::Plain : Method::OwnFolderFirst;
      if (!by_name && loader.machine.disk.look(attempt.name).kind == Disk::Kind::Missing) continue;

      Process simulation = process;
      const int link = loader.load(simulation, attempt);
      Link& result = simulation.links[link];
      const bool loaded = !simulation.fails(link);
      const bool is_the_failure = failed.empty() && name == usual;
      if (by_name && !loaded && !is_the_failure) continue;
      if (!by_name && result.module != kNone) result.reason = own[i].role;
      std::vector<SearchLocation> searched = own;
      if (by_name) searched.insert(searched.end(), result.searched->begin(), result.searched->end());
      result.searched = std::make_shared<std::vector<SearchLocation>>(std::move(searched));

      if (!loaded) unload_from(simulation, process.modules.size());
      process = std::move(simulation);
      if (!loaded) {
        failed.push_back(link);
        continue;
      }
      for (const int earlier : failed) process.links[earlier].abandoned = true;
      return link;
    }
  }
  return failed[0];
}

}  // namespace loadstone::doctor
