#pragma once

#include <optional>

#include "doctor/binary/system_tables.h"
#include "doctor/machine/disk.h"

namespace loadstone::doctor {

// An entry of PATH, LD_LIBRARY_PATH or DYLD_LIBRARY_PATH.
struct PathEntry {
  std::string text;
  std::string folder;  // The folder that the loader searches. It is empty if doctor cannot reach that folder.
  std::string meant;   // The folder that was probably intended, if the loader reads the entry differently.
  std::string flaw;    // Why `folder` and `meant` differ.
};

// A library that every process gets before those that it asks for.
struct Preload {
  std::string name;  // A path on this computer, or a bare name.
  std::string source;
};

// Where Windows' standard search has the current folder.
enum class CurrentFolderSearch { Late, Early, Never };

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
  // Returns "PATH", "LD_LIBRARY_PATH" or "DYLD_LIBRARY_PATH".
  std::string path_name() const;
  // Returns an environment variable, or an empty string. For another machine, it returns the variable's usual value,
  // with * in place of a user's name.
  std::string variable(const std::string& name) const;
  // Returns the existing paths that match a pattern, which may hold %VARIABLES% and *.
  std::vector<std::string> find(std::string_view pattern) const;
  // Whether the folder, or the one that the file is in, belongs to the system.
  bool protects_folder(const std::string& folder) const;
  bool protects(const std::string& file) const;
  // Whether it can run programs of this architecture, as far as we know.
  bool runs(Architecture process) const;

  // System32 as a process of this architecture sees it.
  std::string system_folder(Architecture process) const;
  // Returns whether that folder can be read. If it cannot, the DLLs of Windows 10 are assumed to be present.
  bool has_system_files(Architecture process) const;

  // The values of a key below HKEY_LOCAL_MACHINE, by their names in lower case. Of
  // another machine, only a Wine prefix's registry is read.
  std::map<std::string, std::string> registry(const std::string& key) const;
  // The same, below System\CurrentControlSet\Control.
  std::map<std::string, std::string> control_key(const std::string& key) const;
  // The names of NVIDIA's GPUs, as the driver has recorded them.
  const std::vector<std::string>& nvidia_gpus() const;

  bool is_nixos() const { return !find("/etc/NIXOS").empty(); }
  // The mount point of the file, if programs may not run from there. Otherwise it is empty.
  std::string noexec_mount_of(const std::string& file) const;
  // Describes the loader of a program with this ELF interpreter, or the machine's default loader if none is given.
  const LinuxLoaderFacts& linux_loader(Architecture process, const std::string& interpreter = "") const;
  const LibraryCache& library_cache() const;
  // What ld.so.conf lists: the folders that the next ldconfig will put in the cache.
  std::vector<std::string> configured_folders() const;

  const System system;
  const bool live;     // It is this computer.
  const bool unknown;  // It runs another operating system than this computer, and no root was given.
  bool clean;          // Only the system's own files and the application's count.
  Disk disk;
  Architecture architecture = Architecture::Unknown;
  Version version;  // Of Windows or macOS.
  std::vector<PathEntry> path;
  std::string current_folder;  // Empty if it is not on that machine.
  std::string windows_folder;
  ApiSets api_sets;
  bool lacks_media = false;             // It is an N edition of Windows.
  std::vector<std::string> known_dlls;  // Those that the registry lists, in lower case.
  CurrentFolderSearch current_folder_search = CurrentFolderSearch::Late;
  std::vector<Preload> preloads;
  uint64_t spare_static_tls = 0;  // The bytes that glibc keeps for libraries that are opened later.

 private:
  void read_path(const std::string& list);
  void read_windows();
  void read_linux();
  void read_macos();

  std::string own_interpreter_;
  std::string wine_registry_;
  std::vector<std::string> protected_;
  std::vector<std::pair<std::string, bool>> mounts_;  // Each mount point, and whether it is noexec.
  mutable std::map<std::pair<Architecture, std::string>, LinuxLoaderFacts> linux_loaders_;
  mutable std::optional<LibraryCache> library_cache_;
  mutable std::optional<std::vector<std::string>> nvidia_gpus_;
};

// Detects which operating system this is the root folder of.
std::optional<System> system_at(const std::string& root);

std::string system_name(System system);

}  // namespace loadstone::doctor
