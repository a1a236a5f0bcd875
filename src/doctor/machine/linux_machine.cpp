// The members of Machine that concern Linux. The loaders' configuration files are read as raw bytes, as the loaders
// read them, so a byte-order mark makes a line invalid here too.
#include <cstdlib>

#include "base/platform/files.h"
#include "base/strings.h"
#include "doctor/binary/mentions.h"
#include "doctor/machine/machine.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

struct LinuxPort {
  Architecture architecture;
  std::string_view glibc;
  std::string_view musl;
  std::string_view multiarch;
  std::string_view own_folder;  // Where distributions without multiarch folders keep its libraries.
};

constexpr LinuxPort kPorts[] = {
    {Architecture::X64, "/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1", "x86_64-linux-gnu", "lib64"},
    {Architecture::Arm64, "/lib/ld-linux-aarch64.so.1", "/lib/ld-musl-aarch64.so.1", "aarch64-linux-gnu", "lib64"},
    {Architecture::X86, "/lib/ld-linux.so.2", "/lib/ld-musl-i386.so.1", "i386-linux-gnu", "lib32"},
    {Architecture::Arm, "/lib/ld-linux-armhf.so.3", "/lib/ld-musl-armhf.so.1", "arm-linux-gnueabihf", "lib"},
};

std::vector<std::string> musl_folders(const Disk& disk, std::string_view interpreter) {
  const std::string file = disk.locate("/etc/" + replace_all(base_name(interpreter), ".so.1", ".path"));
  if (!disk.is_file(file)) return {"/lib", "/usr/local/lib", "/usr/lib"};
  std::vector<std::string> folders = split(disk.read(file), ":\n");
  std::erase(folders, "");
  return folders;
}

// glibc's default folders are compiled into its loader. They are inferred here from where the distribution keeps libc.
std::vector<std::string> glibc_folders(const Disk& disk, const LinuxPort& port) {
  const auto has_libc = [&](const std::string& folder) {
    return disk.is_file(disk.locate(folder + "/libc.so.6")) ||
           disk.is_file(disk.locate("/usr" + folder + "/libc.so.6"));
  };
  const std::string own = "/" + std::string(port.own_folder);
  const std::string multiarch = "/lib/" + std::string(port.multiarch);
  if (!has_libc(multiarch) && has_libc(own)) return {own, "/usr" + own};
  return {multiarch, "/usr" + multiarch, "/lib", "/usr/lib"};
}

Version glibc_version(const Disk& disk, const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    const std::string file = disk.locate(folder + "/libc.so.6");
    if (!disk.is_file(file)) continue;
    Bytes bytes = disk.open(file);
    Version version = Version::in(text_after(bytes, disk.binary(file), "release version "));
    for (const std::string& name : disk.binary(file).defined_versions) {
      if (name.starts_with("GLIBC_2")) version = std::max(version, Version::in(name));
    }
    return version;
  }
  return {};
}

}  // namespace

void Machine::read_linux() {
  const Binary& shell = disk.binary(disk.locate("/bin/sh"));
  architecture = shell.architecture;
  own_interpreter_ = shell.interpreter;
  for (const LinuxPort& port : kPorts) {
    const bool present = disk.is_file(disk.locate(port.glibc)) || disk.is_file(disk.locate(port.musl));
    if (architecture == Architecture::Unknown && present) architecture = port.architecture;
  }

  const auto add_preloads = [&](const std::string& list, const char* source) {
    for (const std::string& name : split(list, ": \t\n")) {
      if (!name.empty()) preloads.push_back({contains(name, "/") ? disk.locate(name, current_folder) : name, source});
    }
  };
  if (!clean) add_preloads(variable("LD_PRELOAD"), "LD_PRELOAD");
  if (!clean) add_preloads(disk.read(disk.locate("/etc/ld.so.preload")), "/etc/ld.so.preload");

  // By default glibc keeps 1664 bytes, 512 of them by this tunable. Rounding the block up may add some more.
  const std::string tunables = variable("GLIBC_TUNABLES");
  const size_t tunable = tunables.find("glibc.rtld.optional_static_tls=");
  spare_static_tls = 1536 + (tunable == tunables.npos ? 512 : std::strtoull(&tunables[tunable + 31], nullptr, 0));

  for (const std::string& line : split(clean  ? ""
                                       : live ? platform::read_system_file("/proc/self/mounts")
                                              : disk.read(disk.locate("/etc/fstab")),
                                       "\n")) {
    std::vector<std::string> fields = split(line, " \t");
    std::erase(fields, "");
    if (fields.size() > 3 && !line.starts_with('#'))
      mounts_.emplace_back(replace_all(fields[1], "\\040", " "), has(split(fields[3], ","), "noexec"));
  }
}

std::string Machine::noexec_mount_of(const std::string& file) const {
  // A later mount covers the earlier ones.
  for (auto mount = mounts_.rbegin(); mount != mounts_.rend(); ++mount) {
    if (is_within(disk.spell(disk.look(file).physical), mount->first)) return mount->second ? mount->first : "";
  }
  return "";
}

const LinuxLoaderFacts& Machine::linux_loader(Architecture process, const std::string& interpreter) const {
  const auto [found, added] = linux_loaders_.try_emplace({process, interpreter});
  LinuxLoaderFacts& facts = found->second;
  const auto* port = std::ranges::find(kPorts, process, &LinuxPort::architecture);
  if (!added || port == std::end(kPorts)) return facts;

  const std::string& hint = interpreter.empty() ? own_interpreter_ : interpreter;
  const bool only_musl = !disk.is_file(disk.locate(port->glibc)) &&
                         (disk.is_file(disk.locate(port->musl)) || disk.is_file(disk.locate("/etc/alpine-release")));
  const bool musl = hint.empty() ? only_musl : contains(hint, "ld-musl");
  const std::string spelled(!interpreter.empty() ? interpreter : musl ? port->musl : port->glibc);
  facts.library = musl ? CLibrary::Musl : CLibrary::Glibc;
  if (disk.is_file(disk.locate(spelled))) facts.interpreter = disk.look(disk.locate(spelled)).path;
  facts.default_folders = musl ? musl_folders(disk, spelled) : glibc_folders(disk, *port);
  if (!musl) facts.version = glibc_version(disk, facts.default_folders);
  return facts;
}

const LibraryCache& Machine::library_cache() const {
  if (!library_cache_) {
    Bytes bytes = disk.open(disk.locate("/etc/ld.so.cache"));
    library_cache_ = read_library_cache(bytes);
  }
  return *library_cache_;
}

std::vector<std::string> Machine::configured_folders() const {
  std::vector<std::string> folders;
  std::vector<std::string> files = find("/etc/ld.so.conf");
  for (size_t next = 0; next < files.size(); ++next) {
    for (const std::string& line : split(disk.read(files[next]), "\n")) {
      const std::string text(trim(std::string_view(line).substr(0, line.find('#'))));
      if (text.starts_with('/')) add_once(folders, disk.locate(text));
      if (!text.starts_with("include")) continue;
      const std::string pattern(trim(std::string_view(text).substr(7)));
      for (const std::string& file : find(pattern.starts_with('/') ? pattern : "/etc/" + pattern))
        add_once(files, file);
    }
  }
  return folders;
}

}  // namespace loadstone::doctor
