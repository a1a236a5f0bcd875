// The outcome of loading, as a graph: modules, and the links by which each was asked for.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "doctor/binary/binary.h"

namespace loadstone::doctor {

inline constexpr int kNone = -1;

// A folder that a search goes through.
struct Place {
  std::string folder;
  std::string role;       // "the program's folder"
  bool receives = false;  // The application can count on it, so a library may be copied here.
  bool hidden = false;    // A clean machine would not search it.
};
using Places = std::shared_ptr<const std::vector<Place>>;

enum class Method {
  Plain,            // LoadLibrary or dlopen.
  OwnFolderFirst,   // On Windows, with the altered search path.
  PythonExtension,  // On Windows, with LOAD_LIBRARY_SEARCH_DEFAULT_DIRS and _DLL_LOAD_DIR.
  DllImport,        // .NET's probing.
  Unknown,          // We cannot know how it is loaded, so each folder that any way would search counts.
};

enum class Timing { Program, Start, Import, Forwarder, Assembly, Delayed, RunTime };

// A load that the host or a library asks for while it runs.
struct Request {
  std::string name;  // A path of ours, or a bare name.
  Method method = Method::Plain;
  Timing timing = Timing::Start;
  int caller = kNone;
  bool optional = false;  // The program can do without it.
  bool bind_now = false;
  bool global = false;
  std::vector<std::string> symbols;  // Those that the caller looks up.
  std::string expected;              // The copy that the application ships for a bare name.
  std::string asker;                 // Who asks, where that is no module: an assembly, for one.
};

enum class Outcome { Loaded, NotFound, WrongArchitecture, Damaged, Refused };

enum class Refusal { None, ExecutableStack, NotALibrary, GlibcOnMusl, MuslOnGlibc, NewerMacOs };

struct Link {
  std::string name;
  Timing timing = Timing::Import;
  int importer = kNone;
  bool optional = false;
  Request request;  // Only for a link that starts a load.

  Outcome outcome = Outcome::NotFound;
  int module = kNone;
  std::string reason;                                        // Why this file: where it was found.
  Places searched = std::make_shared<std::vector<Place>>();  // Never null.
  std::string file;                                          // The one at fault, unless none was found.
  Refusal refusal = Refusal::None;
  std::vector<std::string> other_architectures;  // Files that the search passed over.
  std::vector<std::string> unreadable;           // The same.
  std::string hidden_file;                       // What this machine would load, and a clean one lacks.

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
  std::string path;                // For one that is only assumed to be there, just its name.
  const Binary* binary = nullptr;  // Null for such a one.
  int via = kNone;                 // The link that first asked for it.
  bool system = false;             // Part of the operating system, and taken to be in order.
  bool unloaded = false;
  bool global = false;
  std::vector<std::string> names;  // Those by which a later request finds it.
  std::vector<int> links;

  std::vector<Reference> unresolved;
  bool unresolved_stops_load = false;
};

class Process {
 public:
  // Returns the new link's index. It is optional if its importer is.
  int add_link(Link link);
  int add_link(const Request& request);
  // Also makes it the link's outcome.
  int add_module(int link, Module module, std::string reason);
  void resolve(int link, int module, std::string reason);
  // Takes back the module that was added last, for this link.
  void refuse(int link, Refusal refusal);

  // The earliest loaded module of this name.
  int find(std::string_view name) const;

  // The module and all that it loads with it, breadth first.
  std::vector<int> closure(int module) const;
  // Whether the load that this link starts returns an error.
  bool fails(int link) const;
  // The link that started the load which this one is part of.
  int start_of(int link) const;
  // File names from the first load down to the link's importer.
  std::vector<std::string> chain_to(int link) const;

  Architecture architecture = Architecture::Unknown;
  std::vector<Module> modules;
  std::vector<Link> links;
};

}  // namespace loadstone::doctor
