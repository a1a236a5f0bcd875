#include "doctor/rules/owners.h"

#include "base/format.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

using Manager = Package::Manager;

void add_conda_owners(const Disk& disk, const std::string& file, std::vector<Package>& owners) {
  std::string prefix = folder_of(file);
  while (prefix != folder_of(prefix) && !disk.is_folder(join_path(prefix, "conda-meta"))) prefix = folder_of(prefix);
  if (prefix == folder_of(prefix)) return;
  // A record is NAME-VERSION-BUILD.json, and lists each file as a string.
  const std::string entry = "\"" + file.substr(prefix.size() + 1) + "\"";
  for (const std::string& record : disk.match(prefix, "conda-meta/*-*-*.json")) {
    if (!contains(disk.read(record), entry)) continue;
    const std::vector<std::string> parts = split(base_name(record), "-");
    owners.push_back({Manager::Conda, join({parts.begin(), parts.end() - 2}, "-"), parts[parts.size() - 2], prefix});
  }
}

void add_pip_owners(const Machine& machine, const std::string& file, std::vector<Package>& owners) {
  const std::optional<PythonEnvironment> python = python_environment_at(machine, file);
  if (!python || !is_within(file, python->packages)) return;
  const std::string entry = file.substr(python->packages.size() + 1) + ",";
  for (const std::string& folder : machine.disk.match(python->packages, "*-*.dist-info")) {
    const std::vector<std::string> lines = machine.disk.read_lines(join_path(folder, "RECORD"));
    if (std::ranges::none_of(lines, [&](const std::string& line) { return line.starts_with(entry); })) continue;
    const std::string name = base_name(folder.substr(0, folder.rfind('.')));
    owners.push_back(
        {Manager::Pip, replace_all(name.substr(0, name.rfind('-')), "_", "-"), name.substr(name.rfind('-') + 1)});
  }
}

void add_dpkg_owners(const Machine& machine, const std::string& file, std::vector<Package>& owners) {
  // /lib is a link to /usr/lib, and a list may have either.
  const std::string spelled = machine.disk.spell(machine.disk.look(file).physical);
  const std::string entry = spelled.substr(spelled.starts_with("/usr/") ? 4 : 0) + "\n";
  for (const std::string& list : machine.find("/var/lib/dpkg/info/*.list")) {
    const std::string name = base_name(list.substr(0, list.rfind('.')));
    if (contains(machine.disk.read(list), entry))
      return owners.push_back({Manager::Dpkg, name.substr(0, name.find(':'))});
  }
}

void add_npm_owner(const std::string& file, std::vector<Package>& owners) {
  constexpr std::string_view kModules = "/node_modules/";
  const size_t at = file.rfind(kModules);
  const std::vector<std::string> names = split(at == file.npos ? "" : file.substr(at + kModules.size()), "/");
  if (names.size() > 1)
    owners.push_back({Manager::Npm, names[0].starts_with('@') ? names[0] + "/" + names[1] : names[0]});
}

void add_nuget_owner(const Application& application, const std::string& file, std::vector<Package>& owners) {
  for (const NativeAsset& asset : application.deps ? application.deps->assets : std::vector<NativeAsset>()) {
    const size_t slash = asset.package.find('/');
    if (base_name(asset.path) == base_name(file) && is_within(file, application.folder) && slash != std::string::npos)
      return owners.push_back({Manager::NuGet, asset.package.substr(0, slash), asset.package.substr(slash + 1)});
  }
}

}  // namespace

std::string to_string(const Package& package) {
  return std::string(trim(message("the package {} {}", package.name, package.version)));
}

std::vector<Package> owners_of(const Evidence& evidence, const std::string& file) {
  std::vector<Package> owners;
  if (!evidence.disk().is_file(file)) return owners;
  // What conda installs for Python has pip's records too.
  add_conda_owners(evidence.disk(), file, owners);
  if (owners.empty()) add_pip_owners(evidence.machine, file, owners);
  if (owners.empty()) add_npm_owner(file, owners);
  if (owners.empty()) add_nuget_owner(evidence.application, file, owners);
  if (owners.empty() && evidence.machine.protects(file)) add_dpkg_owners(evidence.machine, file, owners);
  return owners;
}

std::string name_with_owner(const Evidence& evidence, const std::string& file) {
  const std::vector<Package> owners = owners_of(evidence, file);
  return owners.empty() ? base_name(file) : message("{} (of {})", base_name(file), owners[0]);
}

std::string reinstall_command(const Evidence& evidence, const Package& package) {
  switch (package.manager) {
    case Manager::Pip:
      return evidence.pip({"install", "--force-reinstall", "--no-deps", package.name + "==" + package.version});
    case Manager::Conda:
      return evidence.command(
          {"conda", "install", "--prefix", evidence.spell(package.prefix), "--force-reinstall", package.name});
    case Manager::Dpkg: return evidence.command({"sudo", "apt-get", "install", "--reinstall", package.name});
    case Manager::Npm: return "npm ci";
    case Manager::NuGet: break;
  }
  return "";
}

std::string install_command(const Evidence& evidence, const Package& beside, const std::string& requirement) {
  if (beside.manager == Manager::Pip) return evidence.pip({"install", "--upgrade", requirement});
  if (beside.manager != Manager::Conda) return "";
  return evidence.command({"conda", "install", "--prefix", evidence.spell(beside.prefix), requirement});
}

}  // namespace loadstone::doctor
