#include "doctor/loader/side_by_side.h"

#include "base/strings.h"
#include "doctor/binary/markup.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

std::vector<std::string> assemblies_of(const Disk& disk, const std::string& module) {
  const Binary& binary = disk.binary(module);
  if (binary.has_manifest || !binary.program) return binary.assemblies;
  return assemblies_needed_by(disk.read(module + ".manifest"));
}

std::optional<SideBySideAssembly> find_assembly(const Machine& machine, const std::string& name,
                                                const std::string& module_folder, Architecture process) {
  const Disk& disk = machine.disk;
  const std::string folded = fold_case(name);
  if (folded.starts_with("microsoft.windows.")) return SideBySideAssembly{.shared = true};
  if (name.find_first_of("/\\*") != name.npos) return std::nullopt;

  const std::string architecture = process == Architecture::X64 ? "amd64" : architecture_name(process);
  const std::vector<std::string> shared =
      disk.match(machine.windows_folder, "WinSxS/" + architecture + "_" + name + "_*");
  if (!shared.empty() && !machine.clean) {
    SideBySideAssembly assembly{.folder = shared.back(), .shared = true};
    for (const std::string& file : disk.names_in(assembly.folder)) assembly.files.push_back(fold_case(file));
    return assembly;
  }
  for (const std::string& folder : {module_folder, join_path(module_folder, name)}) {
    if (disk.is_file(join_path(folder, name + ".dll"))) return SideBySideAssembly{folder, {folded + ".dll"}};
    const std::string manifest = join_path(folder, name + ".manifest");
    if (!disk.is_file(manifest)) continue;
    SideBySideAssembly assembly{folder};
    for (const Tag& tag : tags_in(disk.read(manifest))) {
      if (tag.name == "file") assembly.files.push_back(fold_case(tag.attribute("name")));
    }
    return assembly;
  }
  return std::nullopt;
}

}  // namespace loadstone::doctor
