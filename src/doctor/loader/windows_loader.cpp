#include "base/strings.h"
#include "doctor/loader/loader.h"
#include "doctor/loader/side_by_side.h"
#include "doctor/loader/windows_search.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/products.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

constexpr int kLongestForwarderChain = 32;

// ".dll" is the default extension, and a final dot asks for none.
std::string with_default_extension(const std::string& name) {
  if (name.ends_with('.')) return name.substr(0, name.size() - 1);
  return contains(base_name(name), ".") ? name : name + ".dll";
}

class WindowsLoader final : public Loader {
 public:
  WindowsLoader(const Machine& examined, const Host& loading)
      : Loader(examined, loading),
        system_folder_(machine.system_folder(host.architecture)),
        has_system_files_(machine.has_system_files(host.architecture)) {}

  int load(Process& process, const Request& request) const override {
    const size_t first_new = process.modules.size();
    const int link = process.add_link(request);
    Context context{windows_search_order(machine, host, is_path(request) ? load_flags(host, request.method) : 0,
                                         folder_of(request.name))};
    if (!host.program.empty()) context.assemblies = assemblies_in_force(host.program);
    if (is_path(request)) {
      open_path(process, link);
    } else {
      find_by_name(process, link, context);
    }
    bind_symbols(process, link, request.symbols, context);
    // The target itself is examined even if it is a part of the system.
    if (is_path(request) && process.modules.size() > first_new) process.modules[first_new].system = false;
    for (size_t module = first_new; module < process.modules.size(); ++module) {
      process.modules[module].system ? load_displaced_imports(process, static_cast<int>(module), context)
                                     : load_imports(process, static_cast<int>(module), context);
    }
    return link;
  }

 private:
  struct Context {
    SearchOrder places;
    std::vector<SideBySideAssembly> assemblies;
  };

  std::vector<SideBySideAssembly> assemblies_in_force(const std::string& module) const {
    std::vector<SideBySideAssembly> found;
    for (const std::string& name : assemblies_of(machine.disk, module)) {
      if (auto assembly = find_assembly(machine, name, folder_of(module), host.architecture))
        found.push_back(*assembly);
    }
    return found;
  }

  void load_imports(Process& process, int module, Context context) const {
    const std::string path = process.modules[module].path;
    const Binary& binary = *process.modules[module].binary;
    for (const std::string& name : assemblies_of(machine.disk, path)) {
      if (const auto assembly = find_assembly(machine, name, folder_of(path), host.architecture)) {
        context.assemblies.insert(context.assemblies.begin(), *assembly);
      } else {
        process.add_link({name, Timing::Assembly, module});
      }
    }
    if (binary.dependent_load_flags >= kSearchDllFolder) {
      context.places = windows_search_order(machine, host, binary.dependent_load_flags, folder_of(path));
    }
    for (const Import& import : binary.imports) {
      if (import.delayed) continue;
      const int link = process.add_link({import.library, Timing::Import, module});
      find_by_name(process, link, context);
      bind_symbols(process, link, import.symbols, context);
    }
  }

  // The system's DLLs work together, unless one of them gets the program's own copy of another.
  void load_displaced_imports(Process& process, int module, const Context& context) const {
    const Binary* binary = process.modules[module].binary;
    if (binary == nullptr || is_known(fold_case(base_name(process.modules[module].path)))) return;
    for (const Import& import : binary->imports) {
      const std::string name = fold_case(import.library);
      const std::string own = machine.disk.look(host.program_folder, import.library).path;
      if (import.delayed || !ships_with_windows(name) || is_known(name) || !machine.disk.is_file(own) ||
          machine.protects(own))
        continue;
      const int link = process.add_link({import.library, Timing::Import, module});
      find_by_name(process, link, context);
      bind_symbols(process, link, import.symbols, context);
    }
  }

  bool comes_with_windows(const std::string& path) const {
    if (!is_within(machine.disk.look(path).path, machine.windows_folder) || !machine.disk.is_file(path)) return false;
    const std::string name = fold_case(base_name(path));
    // Wine has its own Visual C++ runtimes, and some editions of Windows an ONNX Runtime.
    if (machine.clean && identify(name).product != nullptr) return false;
    const Binary& binary = machine.disk.binary(path);
    return ships_with_windows(name) || binary.wine_builtin || matches(binary.product, "*Microsoft*Windows*");
  }

  bool open(Process& process, int link, const SearchLocation& place, const std::string& name) const {
    const std::string path = join_path(place.folder, replace_all(name, "\\", "/"));
    if (place.folder.empty()) return false;
    const size_t known = process.modules.size();
    if (try_file(process, link, path, place, comes_with_windows(path)) != Candidate::Settled) return false;
    if (process.modules.size() > known) process.modules.back().names = {fold_case(base_name(name))};
    return true;
  }

  // A file or folder named app.exe.local sends every load there first, unless the program has a manifest.
  bool redirect(Process& process, int link, const std::string& name) const {
    const Disk& disk = machine.disk;
    const std::string marker = host.program + ".local";
    if (host.program.empty() || is_known(fold_case(name)) || disk.look(marker).kind == Disk::Kind::Missing ||
        disk.binary(host.program).has_manifest || disk.is_file(host.program + ".manifest")) {
      return false;
    }
    return open(process, link, {disk.is_folder(marker) ? marker : host.program_folder, "redirected by .local"}, name);
  }

  void open_path(Process& process, int link) const {
    const std::string path = process.links[link].name;
    const std::string name = last_name(path);
    const SearchLocation place{folder_of(path), "asked for by path", true};
    process.links[link].searched = std::make_shared<std::vector<SearchLocation>>(1, place);
    const bool program = process.links[link].timing == Timing::Program;
    if ((program || !redirect(process, link, name)) && !open(process, link, place, name)) give_up(process.links[link]);
  }

  void open_system_file(Process& process, int link, const std::string& name, const std::string& reason) const {
    if (const int loaded = process.find(name); loaded != kNone && process.modules[loaded].system) {
      return process.resolve(link, loaded, reason);
    }
    if (!has_system_files_ || !open(process, link, {system_folder_, reason}, name)) assume(process, link, name, reason);
  }

  bool find_api_set(Process& process, int link, const std::string& name) const {
    if (!matches(name, "api-*|ext-*")) return false;
    if (machine.api_sets.empty()) {
      // Windows 7 has its few API sets as real DLLs, and so do applications that bring the Universal C Runtime to it.
      if (machine.version.known() && machine.version < Version{{6, 2}}) return false;
      const bool universal_runtime = name.starts_with("api-ms-win-crt-");
      if (machine.version.known() && machine.version < Version{{10}} && universal_runtime) return false;
      assume(process, link, name, "an API set");
      return true;
    }
    const auto found = machine.api_sets.find(name.substr(0, name.rfind('-')));
    if (found == machine.api_sets.end()) return false;
    if (!found->second.empty()) open_system_file(process, link, found->second, "an API set");
    return true;
  }

  void find_by_name(Process& process, int link, const Context& context) const {
    const std::string spelled = with_default_extension(base_name(process.links[link].name));
    const std::string name = fold_case(spelled);
    process.links[link].searched = context.places;
    if (redirect(process, link, spelled) || find_api_set(process, link, name)) return;
    for (const SideBySideAssembly& assembly : context.assemblies) {
      if (has(assembly.files, name) && open(process, link, {assembly.folder, "a side-by-side assembly"}, spelled))
        return;
    }
    if (const int loaded = process.find(name); loaded != kNone) return process.resolve(link, loaded, "already loaded");
    if (is_known(name) && (!has_system_files_ || machine.disk.is_file(join_path(system_folder_, name)))) {
      return open_system_file(process, link, name, "a KnownDLL");
    }
    if (host.package_supplies_runtime && identify(name).role() == Role::VisualCpp) {
      return assume(process, link, name, "the package depends on VCLibs");
    }
    for (const SearchLocation& place : *context.places) {
      if (open(process, link, place, spelled)) return;
      if (place.folder == system_folder_ && assumed_present(name)) break;
    }
    if (assumed_present(name)) return assume(process, link, name, "part of Windows");
    if (host.program.empty() && belongs_to_the_host(name)) return assume(process, link, name, "part of the host");
    give_up(process.links[link]);
  }

  bool is_known(const std::string& name) const { return is_known_dll(name) || has(machine.known_dlls, name); }

  bool assumed_present(const std::string& name) const {
    return !has_system_files_ && ships_with_windows(name) && !(machine.lacks_media && is_of_media_foundation(name));
  }

  bool belongs_to_the_host(const std::string& name) const {
    return (host.kind == HostKind::Python && matches(name, "python3*.dll")) ||
           (host.kind == HostKind::Node && name == "node.exe") ||
           (host.kind == HostKind::Java && matches(name, "jvm.dll|java.dll|jawt.dll"));
  }

  // Follows export forwarders to the DLL that defines the symbol. If a forwarder names a DLL that is missing, that DLL
  // gets a link of its own.
  bool has_symbol(Process& process, int module, std::string symbol, const Context& context) const {
    for (int step = 0; step < kLongestForwarderChain; ++step) {
      if (module == kNone || process.modules[module].binary == nullptr) return true;
      const auto definitions = process.modules[module].binary->exports.find(symbol);
      if (definitions.empty()) return false;
      const std::string_view forwarder = definitions[0].detail;
      if (forwarder.empty() || process.modules[module].system) return true;
      const size_t dot = forwarder.rfind('.');
      if (dot == forwarder.npos) return false;
      const std::string library = with_default_extension(std::string(forwarder.substr(0, dot)));
      symbol = forwarder.substr(dot + 1);

      const std::vector<int>& known = process.modules[module].links;
      const auto found = std::ranges::find_if(known, [&](int link) {
        return process.links[link].timing == Timing::Forwarder && process.links[link].name == library;
      });
      int link = found != known.end() ? *found : kNone;
      if (link == kNone) {
        link = process.add_link({library, Timing::Forwarder, module});
        find_by_name(process, link, context);
      }
      module = process.links[link].module;
    }
    return false;
  }

  void bind_symbols(Process& process, int link, const std::vector<std::string>& symbols, const Context& context) const {
    const int module = process.links[link].module;
    if (module == kNone) {
      process.links[link].wanted_symbols = symbols;
      return;
    }
    for (const std::string& symbol : symbols) {
      if (!has_symbol(process, module, symbol, context)) process.links[link].missing_symbols.push_back(symbol);
    }
    // Wine loads a library even if it imports a function that Wine does not implement, and fails only at the call.
    const Binary* binary = process.modules[module].binary;
    process.links[link].tolerated = binary != nullptr && binary->wine_builtin;
  }

  std::string system_folder_;
  bool has_system_files_;
};

}  // namespace

std::unique_ptr<Loader> create_windows_loader(const Machine& machine, const Host& host) {
  return std::make_unique<WindowsLoader>(machine, host);
}

}  // namespace loadstone::doctor
