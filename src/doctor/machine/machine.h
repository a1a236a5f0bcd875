#pragma once

#include <optional>

#include "doctor/binary/system_tables.h"
#include "doctor/machine/disk.h"

namespace loadstone::doctor {

// An entry of PATH, LD_LIBRARY_PATH or DYLD_LIBRARY_PATH.
struct PathEntry {
  std::string text;
  std::string folder;  // Where the loader looks for it. Empty if that is nowhere we can see.
  std::string meant;   // Where its author meant, when the loader takes it otherwise.
  std::string flaw;    // Why the two differ.
};

enum class CLibrary { Glibc, Musl };

// The dynamic loader that a Linux process of one architecture gets.
struct LinuxLoaderFacts {
  CLibrary library = CLibrary::Glibc;
  std::string interpreter;  // Empty if the machine has none for this architecture.
  Version version;          // glibc's.
  std::vector<std::string> default_folders;
};

// The machine under examination: this computer, a copy of another under a root folder, or one that we know nothing of.
class Machine {
 public:
  struct Settings {
    System system;
    std::string root;
    std::optional<std::string> path;
    bool clean = false;
  };

  explicit Machine(const Settings& settings);

  bool windows() const { return system == System::Windows; }
  Format binary_format() const {
    return windows() ? Format::Pe : system == System::Linux ? Format::Elf : Format::MachO;
  }
  // "PATH" or its like.
  std::string path_name() const;
  // From the environment on this computer, and otherwise the usual value, with * for a user's name. May be empty.
  std::string variable(const std::string& name) const;
  // The existing paths for a spelling that may hold %VARIABLES% and *.
  std::vector<std::string> find(std::string_view pattern) const;
  // Whether the folder, or the one that the file is in, belongs to the system.
  bool protects_folder(const std::string& folder) const;
  bool protects(const std::string& file) const;
  // Whether it can run programs of this architecture, as far as we know.
  bool runs(Architecture process) const;

  // System32 as a process of this architecture sees it.
  std::string system_folder(Architecture process) const;
  // Whether that folder is there to be read. If not, what Windows 10 has is taken to be present.
  bool has_system_files(Architecture process) const;

  // For a program with this interpreter, or with none for one like the machine's own.
  const LinuxLoaderFacts& linux_loader(Architecture process, const std::string& interpreter = "") const;
  const LibraryCache& library_cache() const;
  // What ld.so.conf lists: the folders that the next ldconfig will put in the cache.
  std::vector<std::string> configured_folders() const;

  const System system;
  const bool live;     // It is this computer.
  const bool unknown;  // It is another kind of system, and there is no root.
  bool clean;          // Only the system's own files and the application's count.
  Disk disk;
  Architecture architecture = Architecture::Unknown;
  Version version;  // Of Windows or macOS.
  std::vector<PathEntry> path;
  std::string current_folder;  // Empty if it is not on that machine.
  std::string windows_folder;
  ApiSets api_sets;

 private:
  void read_path(const std::string& list);
  void read_windows();
  void read_linux();
  void read_macos();

  std::string own_interpreter_;
  std::vector<std::string> protected_;
  mutable std::map<std::pair<Architecture, std::string>, LinuxLoaderFacts> linux_loaders_;
  mutable std::optional<LibraryCache> library_cache_;
};

// The system whose root folder this is, if it shows.
std::optional<System> system_at(const std::string& root);

std::string system_name(System system);

}  // namespace loadstone::doctor
