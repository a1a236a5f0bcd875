// dyld's search, as dyld(1) describes it. A library is named by a path, which may start with @rpath, @loader_path or
// @executable_path.
#include "base/format.h"
#include "base/strings.h"
#include "doctor/loader/loader.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

class MacOsLoader final : public Loader {
 public:
  MacOsLoader(const Machine& examined, const Host& loading) : Loader(examined, loading) {}

  int load(Process& process, const Request& request) const override {
    const size_t first_new = process.modules.size();
    const int link = process.add_link(request);
    const std::vector<SearchLocation> only{{folder_of(request.name), "asked for by path", true}};
    open_first(process, link, is_path(request) ? only : places_for(process, request.caller, request.name));
    std::vector<std::string> symbols;
    for (const std::string& symbol : request.symbols) symbols.push_back("_" + symbol);
    bind_symbols(process, link, symbols);
    for (size_t module = first_new; module < process.modules.size(); ++module) {
      load_imports(process, static_cast<int>(module));
    }
    return link;
  }

 private:
  std::string expand(const std::string& text, const std::string& holder) const {
    if (text.starts_with("@loader_path")) return folder_of(machine.disk.look(holder).physical) + text.substr(12);
    if (text.starts_with("@executable_path")) return host.program_folder + text.substr(16);
    return machine.disk.locate(text, machine.current_folder);
  }

  std::vector<SearchLocation> places_for(const Process& process, int importer, const std::string& name) const {
    std::vector<SearchLocation> places;
    for (const PathEntry& entry : machine.path) places.push_back({entry.folder, machine.path_name(), false, true});
    const std::string folder = name.substr(0, name.rfind('/') + 1);
    if (name.starts_with("@rpath/") || folder.empty()) {
      // @rpath expands to the run paths of every library in the chain of imports, and to those of the program.
      std::vector<int> lineage;
      for (int next = importer; next != kNone; next = process.links[process.modules[next].via].importer) {
        lineage.push_back(next);
      }
      if (!host.program.empty() && process.links[0].module != kNone && !has(lineage, 0)) lineage.push_back(0);
      for (const int owner : lineage) {
        const Module& holder = process.modules[owner];
        for (const std::string& text : holder.binary->rpath) {
          const std::string start = expand(text, holder.path);
          if (start.empty()) continue;
          places.push_back({join_path(start, folder.empty() ? folder : folder.substr(7)),
                            message("the LC_RPATH of {}", base_name(holder.path)), text.starts_with('@')});
        }
      }
    }
    if (!name.starts_with("@rpath/")) {
      const std::string holder = importer == kNone ? host.program : process.modules[importer].path;
      places.push_back({expand(folder, holder), "its install name", name.starts_with('@')});
    }
    std::erase_if(places, [](const SearchLocation& place) { return place.folder.empty(); });
    return places;
  }

  void open_first(Process& process, int index, const std::vector<SearchLocation>& places) const {
    const std::string name = process.links[index].name;
    process.links[index].searched = std::make_shared<std::vector<SearchLocation>>(places);
    if (const int loaded = process.find(name); loaded != kNone) return process.resolve(index, loaded, "already loaded");
    for (const SearchLocation& place : places) {
      const size_t known = process.modules.size();
      try_file(process, index, join_path(place.folder, base_name(name)), place, false);
      // dyld goes on after a damaged file too.
      if (process.links[index].module == kNone) continue;
      if (process.modules.size() == known) return;
      Module& module = process.modules.back();
      module.names = {module.binary->own_name};
      if (machine.version.known() && module.binary->minimum_os > machine.version) {
        process.refuse(index, Refusal::NewerMacOs);
      }
      return;
    }
    give_up(process.links[index]);
  }

  static void bind_symbols(Process& process, int index, const std::vector<std::string>& symbols) {
    Link& link = process.links[index];
    if (link.module == kNone) link.wanted_symbols = symbols;
    const Binary* binary = link.module != kNone ? process.modules[link.module].binary : nullptr;
    if (binary == nullptr || binary->reexports) return;
    for (const std::string& symbol : symbols) {
      if (!binary->exports.has(symbol)) link.missing_symbols.push_back(symbol);
    }
  }

  void load_imports(Process& process, int module) const {
    const Binary* binary = process.modules[module].binary;
    if (binary == nullptr) return;
    for (const Import& import : binary->imports) {
      const int link = process.add_link({import.library, Timing::Import, module, import.weak || import.delayed});
      // Since macOS 11 these are in the shared cache, and not files.
      if (matches(import.library, "/usr/lib/*|/System/Library/*|/System/iOSSupport/*")) {
        assume(process, link, import.library, "part of macOS");
        continue;
      }
      open_first(process, link, places_for(process, module, import.library));
      bind_symbols(process, link, import.symbols);
    }
  }
};

}  // namespace

std::unique_ptr<Loader> create_macos_loader(const Machine& machine, const Host& host) {
  return std::make_unique<MacOsLoader>(machine, host);
}

}  // namespace loadstone::doctor
