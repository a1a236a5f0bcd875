#include "doctor/machine/machine.h"

#include "base/platform/files.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/places.h"

namespace loadstone::doctor {
namespace {

// Empty if one of the variables has no value.
std::string expand_variables(const Machine& machine, std::string_view text) {
  const std::vector<std::string> pieces = split(text, "%");
  if (pieces.size() % 2 == 0) return std::string(text);
  std::string result;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::string piece = i % 2 == 0 ? pieces[i] : machine.variable(pieces[i]);
    if (i % 2 == 1 && piece.empty()) return "";
    result += piece;
  }
  return result;
}

}  // namespace

Machine::Machine(const Settings& settings)
    : system(settings.system),
      live(settings.root.empty() && system == platform::this_system()),
      unknown(settings.root.empty() && !live),
      clean(settings.clean),
      disk(system, settings.root == "/" && system != System::Windows ? "" : settings.root, !unknown) {
  const std::string here = disk.look(absolute_path(".")).path;
  if (live || is_within(here, settings.root)) current_folder = here;
  if (system == System::Windows) read_windows();
  if (system == System::Linux) read_linux();
  if (system == System::MacOs) read_macos();
  read_path(settings.path.value_or(live ? variable(path_name()) : ""));
  for (const std::string_view pattern : protected_folders(system)) {
    for (const std::string& folder : find(pattern)) protected_.push_back(fold_case(disk.real_path(folder)));
  }
}

std::string Machine::path_name() const {
  return windows() ? "PATH" : system == System::Linux ? "LD_LIBRARY_PATH" : "DYLD_LIBRARY_PATH";
}

std::string Machine::variable(const std::string& name) const {
  if (const std::string value = live ? platform::environment_variable(name.c_str()) : ""; !value.empty()) return value;
  constexpr std::pair<std::string_view, std::string_view> kUsual[] = {
      {"systemdrive", "C:"},
      {"systemroot|windir", R"(C:\Windows)"},
      {"programfiles", R"(C:\Program Files)"},
      {"programfiles(x86)", R"(C:\Program Files (x86))"},
      {"username", "*"},
      {"userprofile", R"(C:\Users\*)"},
      {"localappdata", R"(C:\Users\*\AppData\Local)"},
      {"appdata", R"(C:\Users\*\AppData\Roaming)"},
  };
  for (const auto& [names, value] : kUsual) {
    if (windows() && matches(lower_case(name), names)) return std::string(value);
  }
  return name == "HOME" && !live ? "/home/*" : "";
}

std::vector<std::string> Machine::find(std::string_view pattern) const {
  std::string text = expand_variables(*this, pattern);
  if (windows()) text = replace_all(text, "/", "\\");
  const size_t star = text.find('*');
  const size_t cut = star == text.npos ? text.size() : text.find_last_of("/\\", star) + 1;
  const Disk::Entry& start = disk.look(text.empty() ? text : disk.locate(text.substr(0, cut)));
  if (start.kind != Disk::Kind::Folder && start.kind != Disk::Kind::File) return {};
  return disk.match(start.path, replace_all(text.substr(cut), "\\", "/"));
}

bool Machine::protects_folder(const std::string& folder) const {
  const std::string real = fold_case(disk.real_path(folder));
  return !is_left_to_pip(real) && std::ranges::any_of(protected_, [&](const std::string& system_folder) {
    return is_within(real, system_folder);
  });
}

bool Machine::protects(const std::string& file) const { return protects_folder(folder_of(file)); }

bool Machine::runs(Architecture process) const {
  if (architecture == Architecture::Unknown || architecture == process) return true;
  if (system == System::Linux) return !linux_loader(process).interpreter.empty();
  // Windows and macOS on Arm emulate x86 processors.
  return architecture == Architecture::Arm64 || (architecture == Architecture::X64 && process == Architecture::X86);
}

void Machine::read_path(const std::string& list) {
  for (const std::string& text : split(list, windows() ? ";" : system == System::Linux ? ":;" : ":")) {
    // An empty entry means nothing to Windows, and the current folder to the others.
    if (text.empty() && windows()) continue;
    PathEntry entry{text, disk.locate(text, current_folder)};
    const std::string unquoted = replace_all(trim(text), "\"", "");
    const bool has_variable = windows() && contains(text, "%");
    const bool has_tilde = !windows() && text.starts_with("~/");
    if (!disk.is_folder(entry.folder) && (unquoted != text || has_variable || has_tilde)) {
      const std::vector<std::string> meant = find(has_tilde ? "%HOME%" + unquoted.substr(1) : unquoted);
      entry.meant = meant.empty() ? "" : meant[0];
      entry.flaw = has_variable           ? "the loader does not expand %VARIABLES%"
                   : has_tilde            ? "the loader does not expand ~"
                   : contains(text, "\"") ? "the loader takes the quotes for part of the name"
                                          : "the loader takes the spaces for part of the name";
    }
    path.push_back(std::move(entry));
  }
}

const std::vector<std::string>& Machine::nvidia_gpus() const {
  if (nvidia_gpus_) return *nvidia_gpus_;
  std::vector<std::string>& names = nvidia_gpus_.emplace();
  // Each display adapter has a numbered key under its device class.
  for (int number = 0; windows() && number < 8; ++number) {
    const std::string name =
        control_key(R"(Class\{4d36e968-e325-11ce-bfc1-08002be10318}\000)" + std::to_string(number))["driverdesc"];
    if (matches(name, "NVIDIA*|GeForce*|Quadro*|Tesla*")) names.push_back(name);
  }
  for (const std::string& file : find("/proc/driver/nvidia/gpus/*/information")) {
    for (const std::string& line : split(live ? platform::read_system_file(file.c_str()) : disk.read(file), "\n")) {
      if (line.starts_with("Model:")) names.emplace_back(trim(line.substr(6)));
    }
  }
  return names;
}

void Machine::read_macos() {
  const std::string list = disk.read(disk.locate("/System/Library/CoreServices/SystemVersion.plist"));
  const size_t key = list.find("<key>ProductVersion</key>");
  if (key != list.npos) version = Version::in(std::string_view(list).substr(key));
  if (live) architecture = disk.binary(platform::text_of_path(platform::own_program())).architecture;
}

std::optional<System> system_at(const std::string& root) {
  const Disk disk(System::Windows, root, true);
  const auto holds = [&](std::string_view pattern) { return !disk.match(root, pattern).empty(); };
  if (holds("Windows/System32") || holds("Windows/SysWOW64")) return System::Windows;
  if (holds("System/Library/CoreServices")) return System::MacOs;
  if (holds("etc") || holds("usr") || holds("lib*/ld-*")) return System::Linux;
  return std::nullopt;
}

std::string system_name(System system) {
  return system == System::Windows ? "Windows" : system == System::Linux ? "Linux" : "macOS";
}

}  // namespace loadstone::doctor
