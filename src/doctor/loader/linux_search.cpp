#include "doctor/loader/linux_search.h"

#include "base/format.h"
#include "base/platform/cpu.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {

std::string expand_loader_path(const Machine& machine, const LinuxLoaderFacts& facts, const Module& module,
                               const std::string& text) {
  const bool x64 = module.binary->architecture == Architecture::X64;
  const std::string library_folder = facts.default_folders.empty() ? "lib" : facts.default_folders[0].substr(1);
  std::string path = replace_all(text, "${ORIGIN}", "$ORIGIN");
  path = replace_all(replace_all(path, "${LIB}", library_folder), "$LIB", library_folder);
  path = replace_all(replace_all(path, "${PLATFORM}", "$PLATFORM"), "$PLATFORM", x64 ? "x86_64" : "aarch64");
  if (!path.starts_with("$ORIGIN")) return machine.disk.locate(path, machine.current_folder);
  // For a program, $ORIGIN is the folder of its real file, after symbolic links. For a library, it is the folder of the
  // path by which the library was found.
  return folder_of(module.binary->program ? machine.disk.look(module.path).physical : module.path) + path.substr(7);
}

std::vector<std::string> capability_folders(const Machine& machine, const LinuxLoaderFacts& facts) {
  std::vector<std::string> folders;
  if (!machine.live || facts.version < Version{{2, 33}}) return folders;
  const platform::Processor processor = platform::detect_processor();
  for (int level = processor.avx512 ? 4 : processor.avx2 ? 3 : processor.sse2 ? 2 : 0; level >= 2; --level) {
    folders.push_back(message("glibc-hwcaps/x86-64-v{}", level));
  }
  return folders;
}

SearchOrder linux_search_order(const Machine& machine, const Host& host, const LinuxLoaderFacts& facts,
                               const Process& process, int module) {
  auto places = std::make_shared<std::vector<SearchLocation>>();
  const auto add_own = [&](int owner, bool runpath) {
    const Module& holder = process.modules[owner];
    if (holder.binary == nullptr || runpath != holder.binary->runpath.has_value()) return;
    const std::string role = message("the {} of {}", runpath ? "RUNPATH" : "RPATH", base_name(holder.path));
    for (const std::string& text : runpath ? *holder.binary->runpath : holder.binary->rpath) {
      const std::string folder = expand_loader_path(machine, facts, holder, text);
      if (!folder.empty()) places->push_back({folder, role, contains(text, "ORIGIN"), !text.starts_with('$')});
    }
  };
  const auto add_variable = [&] {
    for (const std::string& folder : host.bundled_folders) places->push_back({folder, "the bundle's own folder", true});
    for (const PathEntry& entry : machine.path) {
      const bool skipped = entry.folder.empty() || (entry.text.empty() && facts.library == CLibrary::Musl);
      if (!skipped) places->push_back({entry.folder, machine.path_name(), false, true});
    }
  };
  // RPATH is inherited from the module, from the chain of modules that imported it, and from the program. A call to
  // dlopen ends that chain.
  const bool has_program = !host.program.empty() && process.links[0].module != kNone;
  std::vector<int> lineage;
  for (int next = module; next != kNone;) {
    lineage.push_back(next);
    const Link& via = process.links[process.modules[next].via];
    next = via.starts_a_load() ? kNone : via.importer;
  }
  if (has_program && !has(lineage, 0)) lineage.push_back(0);
  const Binary* asking = lineage.empty() ? nullptr : process.modules[lineage[0]].binary;

  if (facts.library == CLibrary::Musl) {
    add_variable();
    for (const int owner : lineage) add_own(owner, false), add_own(owner, true);
  } else {
    const bool has_runpath = asking != nullptr && asking->runpath;
    for (const int owner : has_runpath ? std::vector<int>() : lineage) add_own(owner, false);
    add_variable();
    if (has_runpath) add_own(lineage[0], true);
    if (asking != nullptr && asking->no_default_folders) return places;
    places->push_back({"", std::string(kCacheRole)});
  }
  for (const std::string& folder : facts.default_folders) {
    if (!machine.unknown) places->push_back({machine.disk.locate(folder), "a default folder"});
  }
  return places;
}

}  // namespace loadstone::doctor
