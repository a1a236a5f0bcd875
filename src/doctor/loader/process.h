// The result of a simulation, as a graph. A module is a loaded program or library. A link is one dependency on a
// library, from an import table or from a call such as dlopen, together with how it was resolved.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

inline constexpr int kNone = -1;

// A folder that a search goes through.
struct SearchLocation {
  std::string folder;
  std::string role;             // How reports describe it, such as "the program's folder".
  bool accepts_copies = false;  // The application can rely on this folder, so a fix may copy a library here.
  bool hidden = false;          // A clean machine would not search it.
};
using SearchOrder = std::shared_ptr<const std::vector<SearchLocation>>;

enum class Method {
  Plain,            // LoadLibrary or dlopen.
  OwnFolderFirst,   // On Windows, with the altered search path.
  PythonExtension,  // On Windows, with LOAD_LIBRARY_SEARCH_DEFAULT_DIRS and _DLL_LOAD_DIR.
  DllImport,        // .NET's probing.
  Unknown,          // The method is unknown, so every folder that any of the others searches is tried.
};

enum class Timing { Program, Start, Import, Forwarder, Assembly, Delayed, RunTime };

// A load that the host or a library asks for while it runs.
struct Request {
  std::string name;  // A path on this computer, or a bare name.
  Method method = Method::Plain;
  Timing timing = Timing::Start;
  int caller = kNone;
  bool optional = false;  // The program can do without it.
  bool bind_now = false;
  bool global = false;
  std::vector<std::string> symbols;  // The symbols that the caller looks up.
  std::string expected;              // The copy that the application ships for a bare name.
  std::string asker;                 // Names the caller when it is not a module, such as a .NET assembly.
  std::string imported_as;           // What DllImport names, if this is one of the names that .NET makes of it.
};

enum class Outcome { Loaded, NotFound, WrongArchitecture, Damaged, Refused };

enum class Refusal {
  None,
  ExecutableStack,
  NotALibrary,
  GlibcOnMusl,
  MuslOnGlibc,
  NewerMacOs,
  OtherUnix,
  StaticTls,
  NoExec
};

struct Link {
  std::string name;
  Timing timing = Timing::Import;
  int importer = kNone;
  bool optional = false;
  Request request;  // This is set only for a link that starts a load.

  Outcome outcome = Outcome::NotFound;
  int module = kNone;
  std::string reason;                                                      // Says where the file was found.
  SearchOrder searched = std::make_shared<std::vector<SearchLocation>>();  // Never null.
  std::string file;                                                        // The file at fault, if one was found.
  Refusal refusal = Refusal::None;
  std::vector<std::string> other_architectures;  // Files that the search skipped for their architecture.
  std::vector<std::string> unreadable;           // Files that the search skipped because it could not read them.
  std::string hidden_file;  // The file that this machine would load, but that a clean machine lacks.

  std::vector<std::string> wanted_symbols;  // Kept only when the library is not loaded.
  std::vector<std::string> missing_symbols;
  std::vector<std::string> missing_versions;
  bool tolerated = false;  // The load succeeds although those symbols are missing.
  bool abandoned = false;  // It failed, and the host went on to another candidate, which loaded.

  bool starts_a_load() const {
    return timing != Timing::Import && timing != Timing::Forwarder && timing != Timing::Assembly;
  }
  bool broken() const {
    return outcome != Outcome::Loaded || !missing_versions.empty() || (!missing_symbols.empty() && !tolerated);
  }
};

struct Module {
  std::string path;                // For a system library that is only assumed to exist, this is just its name.
  const Binary* binary = nullptr;  // This is null for an assumed library.
  int via = kNone;                 // The link that first asked for it.
  bool system = false;             // It is part of the operating system, and is assumed to work.
  bool unloaded = false;
  bool global = false;
  std::vector<std::string> names;  // The names by which a later request finds this module.
  std::vector<int> links;

  std::vector<Reference> unresolved;
  bool unresolved_stops_load = false;
};

class Process {
 public:
  // Returns the new link's index. It is optional if its importer is.
  int add_link(Link link);
  int add_link(const Request& request);
  // Adds a module and resolves the link to it. Returns the module's index.
  int add_module(int link, Module module, std::string reason);
  void resolve(int link, int module, std::string reason);
  // Removes the module that was just added for this link, because the loader rejects it.
  void refuse(int link, Refusal refusal);

  // Returns the index of the earliest loaded module with this name.
  int find(std::string_view name) const;

  // Returns the module and its transitive dependencies, breadth first.
  std::vector<int> closure(int module) const;
  // Whether the load that this link starts returns an error.
  bool fails(int link) const;
  // Returns the link that started the load which this link is part of.
  int start_of(int link) const;
  // File names from the first load down to the link's importer.
  std::vector<std::string> chain_to(int link) const;

  Architecture architecture = Architecture::Unknown;
  std::vector<Module> modules;
  std::vector<Link> links;
};

}  // namespace loadstone::doctor
