// The members of Machine that concern Windows.
#include <cstdlib>

#include "base/platform/registry.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/machine.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

void Machine::read_windows() {
  windows_folder = disk.look(disk.locate(variable("SystemRoot"))).path;
  const Binary& kernel = disk.binary(disk.look(windows_folder, "System32/kernel32.dll").path);
  architecture = kernel.architecture;
  version = kernel.version.first(3);
  Bytes schema = disk.open(disk.look(windows_folder, "System32/apisetschema.dll").path);
  api_sets = read_api_sets(schema);
  if (base_name(disk.root()) == "drive_c")
    wine_registry_ =
        "\n" + Disk(platform::this_system(), "", true).read(join_path(folder_of(disk.root()), "system.reg"));
  for (const auto& [name, file] : control_key(R"(Session Manager\KnownDLLs)")) known_dlls.push_back(fold_case(file));
  lacks_media = registry(R"(Software\Microsoft\Windows NT\CurrentVersion)")["editionid"].ends_with('N');
  std::map<std::string, std::string> settings = control_key("Session Manager");
  if (settings["safedllsearchmode"] == "0") current_folder_search = CurrentFolderSearch::Early;
  if (settings["cwdillegalindllsearch"] == "4294967295") current_folder_search = CurrentFolderSearch::Never;
}

std::string Machine::system_folder(Architecture process) const {
  const bool redirected = process == Architecture::X86 && architecture != Architecture::X86;
  return disk.look(windows_folder, redirected ? "SysWOW64" : "System32").path;
}

bool Machine::has_system_files(Architecture process) const {
  const std::string folder = system_folder(process);
  return disk.is_file(disk.look(folder, "kernel32.dll").path) && disk.is_file(disk.look(folder, "ntdll.dll").path);
}

std::map<std::string, std::string> Machine::control_key(const std::string& key) const {
  return registry(R"(System\CurrentControlSet\Control\)" + key);
}

std::map<std::string, std::string> Machine::registry(const std::string& key) const {
  if (live) return platform::registry_values(key);
  std::map<std::string, std::string> values;
  // Wine keeps a key as a line [NAME], and then a line "NAME"="TEXT" or "NAME"=dword:HEX for each value.
  const std::string& text = wine_registry_;
  const size_t start = lower_case(text).find("\n[" + lower_case(replace_all(key, "\\", "\\\\")) + "]");
  if (start == text.npos) return values;
  for (const std::string& line : split(text.substr(start, text.find("\n[", start + 1) - start), "\n")) {
    const size_t equals = line.find("\"=");
    if (equals == line.npos || equals == 0) continue;
    const std::string value = line.substr(equals + 2);
    values[lower_case(line.substr(1, equals - 1))] = value.starts_with("dword:")
                                                         ? std::to_string(std::strtoul(value.c_str() + 6, nullptr, 16))
                                                         : std::string(trim(value, "\""));
  }
  return values;
}

}  // namespace loadstone::doctor
