#include "base/strings.h"
#include "doctor/loader/linux_search.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/systems.h"

namespace loadstone::doctor {
namespace {

bool imports_matching(const Binary& binary, std::string_view pattern) {
  return std::ranges::any_of(binary.imports, [&](const Import& import) { return matches(import.library, pattern); });
}

class LinuxLoader final : public Loader {
 public:
  LinuxLoader(const Machine& examined, const Host& loading)
      : Loader(examined, loading),
        facts_(machine.linux_loader(host.architecture, machine.disk.binary(host.program).interpreter)),
        musl_(facts_.library == CLibrary::Musl),
        subfolders_(capability_folders(machine, facts_)),
        has_system_files_(musl_ ? machine.disk.binary(facts_.interpreter).sound() : facts_.version.known()) {
    subfolders_.emplace_back();
  }

  Process start() const override {
    Process process{.architecture = host.architecture};
    load(process, {.name = host.program.empty() ? (musl_ ? "libc.so" : "libc.so.6") : host.program,
                   .timing = Timing::Program,
                   .global = true});
    return process;
  }

  int load(Process& process, const Request& request) const override {
    const size_t first_new = process.modules.size();
    const int link = process.add_link(request);
    if (is_path(request)) {
      open_path(process, link, request.name);
    } else {
      find_by_name(process, link, linux_search_order(machine, host, facts_, process, request.caller));
    }
    if (process.modules.size() > first_new && request.timing == Timing::Program) {
      load_interpreter(process, 0);
      load_preloads(process);
    }
    for (size_t module = first_new; module < process.modules.size(); ++module) {
      load_imports(process, static_cast<int>(module));
    }
    const std::vector<int> scope = process.closure(process.links[link].module);
    for (const int module : scope) process.modules[module].global |= request.global;
    bind_references(process, link, first_new);
    for (const std::string& symbol : request.symbols) {
      if (scope.empty()) {
        process.links[link].wanted_symbols.push_back(symbol);
      } else if (!defined_in(process, scope, {symbol})) {
        process.links[link].missing_symbols.push_back(symbol);
      }
    }
    return link;
  }

 private:
  // Returns true if the library loads when the process starts, and false if it loads through dlopen.
  static bool at_start(const Process& process, int link) {
    return process.links[process.start_of(link)].timing == Timing::Program;
  }

  static uint64_t late_static_tls(const Process& process) {
    uint64_t bytes = 0;
    for (const Module& module : process.modules) {
      if (module.binary != nullptr && !module.unloaded && !at_start(process, module.via))
        bytes += module.binary->static_tls;
    }
    return bytes;
  }

  // `binary` is that of the module that was just added.
  Refusal refusal_of(const Process& process, int link, const Binary& binary) const {
    if (!machine.noexec_mount_of(process.modules.back().path).empty()) return Refusal::NoExec;
    if (process.links[link].timing == Timing::Program) return Refusal::None;
    if (binary.for_another_unix && !musl_) return Refusal::OtherUnix;
    if (binary.refuses_dlopen && !musl_) return Refusal::NotALibrary;
    if (musl_ && imports_matching(binary, "libc.so.6|ld-linux*") && machine.find("/lib/libgcompat.so.0").empty()) {
      return Refusal::GlibcOnMusl;
    }
    if (!musl_ && has_system_files_ && imports_matching(binary, "libc.musl-*|libc.so")) return Refusal::MuslOnGlibc;
    if (binary.static_tls > 0 && !at_start(process, link) &&
        (musl_ || late_static_tls(process) > machine.spare_static_tls))
      return Refusal::StaticTls;
    const bool stack_is_executable = !host.program.empty() && machine.disk.binary(host.program).executable_stack;
    const bool changes_stack = binary.executable_stack && !stack_is_executable && !at_start(process, link);
    return changes_stack && facts_.version >= Version{{2, 41}} ? Refusal::ExecutableStack : Refusal::None;
  }

  bool open(Process& process, int link, const std::string& path, const SearchLocation& place) const {
    const size_t known = process.modules.size();
    const bool system = ships_with_linux(base_name(path)) && machine.disk.is_file(path) && machine.protects(path);
    const Candidate result = try_file(process, link, path, place, system);
    // musl takes the first file that it can open.
    if (result != Candidate::Settled) return musl_ && !process.links[link].other_architectures.empty();
    Link& settled = process.links[link];
    if (settled.module == kNone) return true;
    Module& module = process.modules[settled.module];
    add_once(module.names, settled.name);
    if (process.modules.size() == known) return true;
    if (!module.binary->own_name.empty() && !musl_) add_once(module.names, module.binary->own_name);
    if (const Refusal refusal = refusal_of(process, link, *module.binary); refusal != Refusal::None) {
      process.refuse(link, refusal);
    }
    return true;
  }

  void open_path(Process& process, int link, const std::string& path) const {
    const SearchLocation place{folder_of(path), "asked for by path", true};
    process.links[link].searched = std::make_shared<std::vector<SearchLocation>>(1, place);
    open(process, link, path, place);
    give_up(process.links[link]);
  }

  bool open_cached(Process& process, int link, const SearchLocation& place) const {
    const auto found = machine.library_cache().find(process.links[link].name);
    if (found == machine.library_cache().end()) return false;
    for (const std::string& subfolder : subfolders_) {
      for (const std::string& spelled : found->second) {
        if (subfolder.empty() ? contains(spelled, "/glibc-hwcaps/") : !contains(spelled, subfolder)) continue;
        const std::string path = machine.disk.locate(spelled);
        const Binary& binary = machine.disk.binary(path);
        if (binary.sound() && !binary.fits(process.architecture)) continue;
        // glibc takes only the first matching entry of the cache, even if that file no longer exists.
        return open(process, link, path, place);
      }
    }
    return false;
  }

  void search(Process& process, int link, const SearchOrder& places) const {
    const std::string name = process.links[link].name;
    std::string abandoned_list;
    for (const SearchLocation& place : *places) {
      if (place.role == kCacheRole && open_cached(process, link, place)) return;
      if (place.folder.empty() || place.role == abandoned_list) continue;
      for (const std::string& subfolder : subfolders_) {
        if (open(process, link, join_path(join_path(place.folder, subfolder), name), place)) return;
      }
      // Any error but "no such file" and "permission denied" makes glibc drop the rest of that list.
      const bool loops = machine.disk.look(place.folder, name).kind == Disk::Kind::Loop;
      if (loops && machine.disk.is_folder(place.folder)) abandoned_list = place.role;
    }
  }

  void find_by_name(Process& process, int link, const SearchOrder& places) const {
    const std::string name = process.links[link].name;
    process.links[link].searched = places;
    if (const int loaded = process.find(name); loaded != kNone) return process.resolve(link, loaded, "already loaded");
    // musl is a single file, which also satisfies requests for each of the libraries that glibc is split into.
    if (musl_ && matches(name, "libc.*|libpthread.*|librt.*|libm.*|libdl.*|libutil.*|libxnet.*")) {
      if (has_system_files_ && open(process, link, facts_.interpreter, {"", "the C library"})) return;
      return assume(process, link, "libc.so", "the C library");
    }
    if (name == base_name(facts_.interpreter) && open(process, link, facts_.interpreter, {"", "the loader"})) return;
    search(process, link, places);
    const bool expected = musl_ ? is_c_library(name) : ships_with_linux(name);
    if (process.links[link].outcome == Outcome::NotFound && !has_system_files_ && expected) {
      return assume(process, link, name, "part of the system");
    }
    give_up(process.links[link]);
  }

  void load_interpreter(Process& process, int module) const {
    if (host.program.empty() || process.modules[module].binary->interpreter.empty()) return;
    if (facts_.interpreter.empty() && machine.architecture == Architecture::Unknown && !machine.is_nixos()) return;
    const int link = process.add_link({process.modules[module].binary->interpreter, Timing::Import, module});
    if (!facts_.interpreter.empty()) return open_path(process, link, facts_.interpreter);
    if (machine.linux_loader(host.architecture).library == facts_.library) return;
    process.links[link].outcome = Outcome::Refused;
    process.links[link].refusal = musl_ ? Refusal::MuslOnGlibc : Refusal::GlibcOnMusl;
    process.links[link].file = host.program;
  }

  // The loader goes on without one that it cannot load.
  void load_preloads(Process& process) const {
    std::vector<Preload> preloads = machine.preloads;
    if (!host.loaded_first.empty()) preloads.push_back({host.loaded_first, "the message shows it"});
    for (const Preload& preload : preloads) {
      Process tried = process;
      const int link = tried.add_link({preload.name, Timing::Import, 0});
      contains(preload.name, "/") ? open_path(tried, link, preload.name)
                                  : find_by_name(tried, link, linux_search_order(machine, host, facts_, tried, 0));
      if (tried.links[link].outcome != Outcome::Loaded) continue;
      tried.links[link].reason = preload.source;
      process = std::move(tried);
    }
  }

  void load_imports(Process& process, int module) const {
    const Binary* binary = process.modules[module].binary;
    if (binary == nullptr) return;
    const SearchOrder places = linux_search_order(machine, host, facts_, process, module);
    for (const Import& import : binary->imports) {
      const int link = process.add_link({import.library, Timing::Import, module});
      if (contains(import.library, "/")) {
        open_path(process, link, expand_loader_path(machine, facts_, process.modules[module], import.library));
      } else {
        find_by_name(process, link, places);
      }
      const int found = process.links[link].module;
      const Binary* provider = found != kNone ? process.modules[found].binary : nullptr;
      // A library without any versions gets only a warning from glibc, and musl ignores them.
      if (provider == nullptr || provider->defined_versions.empty() || musl_) continue;
      for (const std::string& version : import.versions) {
        if (!has(provider->defined_versions, version)) process.links[link].missing_versions.push_back(version);
      }
    }
  }

  bool defined_in(const Process& process, const std::vector<int>& scope, const Reference& reference) const {
    const SymbolTable::Key key(reference.name);
    for (const int index : scope) {
      const Module& module = process.modules[index];
      if (module.binary == nullptr) {
        // Of the system libraries that are assumed rather than read, only musl and zlib define symbols without a
        // version.
        const bool unversioned = musl_ || module.path == "libz.so.1";
        if (reference.library.empty() ? unversioned : ships_with_linux(reference.library)) return true;
        continue;
      }
      for (const SymbolTable::Definition& definition : module.binary->exports.find(key)) {
        const bool any_version = reference.version.empty() || definition.detail.empty() || musl_;
        if (any_version ? !definition.hidden : definition.detail == reference.version) return true;
      }
    }
    return false;
  }

  // With no program given, a library that links only to the system and calls unknown functions is a plug-in.
  bool looks_like_a_plug_in(const Binary& binary) const {
    return host.program.empty() && host.kind == HostKind::Exe &&
           std::ranges::all_of(binary.imports, ships_with_linux, &Import::library);
  }

  void bind_references(Process& process, int link, size_t first_new) const {
    // If a library is missing, we cannot tell which symbols it would have defined, so none is reported.
    if (process.fails(link)) return;
    std::vector<int> scope = process.closure(process.links[link].module);
    for (int module = 0; module < static_cast<int>(first_new); ++module) {
      if (process.modules[module].global && !has(scope, module)) scope.push_back(module);
    }
    for (size_t index = first_new; index < process.modules.size(); ++index) {
      Module& module = process.modules[index];
      if (module.binary == nullptr || module.system) continue;
      const bool now =
          module.binary->bind_now || (process.links[link].request.bind_now && !looks_like_a_plug_in(*module.binary));
      for (const Reference& reference : module.binary->references) {
        if (defined_in(process, scope, reference)) continue;
        if (host.program.empty() && comes_from_an_interpreter(reference.name)) continue;
        module.unresolved.push_back(reference);
        module.unresolved_stops_load |= now || !reference.lazy;
      }
    }
  }

  const LinuxLoaderFacts& facts_;
  bool musl_;
  std::vector<std::string> subfolders_;
  bool has_system_files_;
};

}  // namespace

std::unique_ptr<Loader> create_linux_loader(const Machine& machine, const Host& host) {
  return std::make_unique<LinuxLoader>(machine, host);
}

}  // namespace loadstone::doctor
