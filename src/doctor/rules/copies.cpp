#include "doctor/rules/copies.h"

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"
#include "doctor/vendors/places.h"

namespace loadstone::doctor {
namespace {

// Returns the project whose build output is in this folder.
std::string project_above(const Disk& disk, std::string folder) {
  for (int up = 0; up < 6 && folder != disk.root(); ++up) {
    folder = folder_of(folder);
    if (!disk.match(folder, "*.*proj").empty()) return folder;
  }
  return "";
}

}  // namespace

void Copies::add_file(const std::string& path) const {
  // The libraries in a stubs folder are only for linking, and fail at the first call.
  if (!contains(path, "/stubs/")) add_once((*by_stem_)[identify(base_name(path)).stem], path);
}

void Copies::add_folder(const std::string& folder) const {
  const std::string path = machine_.disk.look(folder).path;
  for (const std::string& name : machine_.disk.names_in(folder)) {
    if (has_library_name(name)) add_file(join_path(path, name));
  }
}

void Copies::gather() const {
  const Disk& disk = machine_.disk;
  by_stem_.emplace();
  const auto add_tree = [&](const std::string& folder) {
    if (folder.empty() || machine_.protects_folder(folder) || folder == folder_of(folder) || folder == disk.root()) {
      return add_folder(folder);
    }
    for (const std::string& file : scan_folder(disk, folder, kMostNamesAtAGlance).libraries) add_file(file);
  };
  const auto add_matches = [&](const std::string& folder, std::span<const std::string_view> patterns) {
    for (const std::string_view pattern : patterns) {
      for (const std::string& found : disk.match(folder, pattern)) add_folder(found);
    }
  };
  const auto add_python = [&](const PythonEnvironment& python) {
    add_matches(python.packages, package_folders());
    for (const std::string& prefix : {python.prefix, python.conda_prefix}) add_matches(prefix, environment_folders());
  };

  for (const std::string& file : application_.scan.libraries) add_file(file);
  if (!application_.file.empty()) add_tree(application_.python ? folder_of(application_.file) : application_.folder);
  if (application_.python) add_python(*application_.python);
  // Any other package may have caused a failure in this one.
  if (application_.python && application_.failure.reason != nullptr && !application_.file.empty()) {
    for (const std::string& file : scan_folder(disk, application_.python->packages).libraries) add_file(file);
  }
  add_folder(application_.host.program_folder);
  if (!application_.jvm.empty()) {
    const std::string home = folder_of(folder_of(folder_of(application_.jvm)));
    for (const std::string& file : scan_folder(disk, home, kMostNamesAtAGlance).libraries) add_file(file);
  }
  if (base_name(application_.folder) == "bin") add_folder(join_path(folder_of(application_.folder), "lib"));
  for (const PathEntry& entry : machine_.path) add_folder(entry.meant.empty() ? entry.folder : entry.meant);
  if (!application_.python) add_tree(project_above(disk, application_.folder));
  for (const std::string_view pattern : install_folders(machine_.system)) {
    std::vector<std::string> folders = machine_.find(pattern);
    std::ranges::reverse(folders);  // The newest, as a rule.
    for (const std::string& folder : folders) add_folder(folder);
  }
  if (const std::optional<PythonEnvironment> active = active_python_environment(machine_)) add_python(*active);
  if (machine_.windows()) {
    for (const Architecture architecture : {Architecture::X64, Architecture::X86})
      add_folder(machine_.system_folder(architecture));
  } else if (machine_.system == System::Linux) {
    for (const std::string& folder : machine_.configured_folders()) add_folder(folder);
    for (const std::string& folder : machine_.linux_loader(application_.host.architecture).default_folders)
      add_folder(disk.locate(folder));
  }
}

// ONNX Runtime's libraries work only with those of the same build.
bool Copies::is_from_another_ort(const std::string& path) const {
  const Role role = role_of(path);
  if ((role != Role::Ort && role != Role::Provider) || is_within(path, application_.folder)) return false;
  const std::string folded = fold_case(path);
  if (!contains(folded, "/.nuget/")) return is_within(path, machine_.windows_folder) || contains(folded, "-packages/");
  return !application_.deps || std::ranges::none_of(application_.deps->packages, [&](const std::string& package) {
    return contains(folded, "/" + fold_case(package) + "/");
  });
}

std::vector<std::string> Copies::with_stem(const std::string& stem) const {
  if (!by_stem_) gather();
  std::vector<std::string> files;
  std::set<std::string> seen;
  for (const std::string& path : (*by_stem_)[stem]) {
    const bool repeated = !seen.insert(machine_.disk.look(path).physical + base_name(path)).second;
    if (machine_.disk.is_file(path) && !repeated && !is_from_another_ort(path)) files.push_back(path);
  }
  return files;
}

std::vector<std::string> Copies::named(const std::string& name) const {
  std::vector<std::string> files = with_stem(identify(name).stem);
  std::erase_if(files, [&](const std::string& path) {
    return machine_.windows() ? fold_case(base_name(path)) != fold_case(name) : base_name(path) != name;
  });
  return files;
}

std::vector<std::string> Copies::elsewhere(const std::string& name) const {
  if (!private_folders_) {
    private_folders_.emplace();
    for (const char* sibling : {"lib", "src", "build"})
      private_folders_->push_back(join_path(folder_of(application_.folder), sibling));
    for (const std::string_view pattern : private_folders(machine_.system)) {
      for (const std::string& folder : machine_.find(pattern)) {
        if (machine_.disk.is_folder(folder) && !contains(folder, "/stubs")) private_folders_->push_back(folder);
      }
    }
  }
  std::vector<std::string> files;
  for (const std::string& folder : *private_folders_) {
    if (const Disk::Entry& entry = machine_.disk.look(folder, name); entry.kind == Disk::Kind::File)
      files.push_back(entry.path);
  }
  return files;
}

std::vector<std::string> Copies::relatives(const std::string& name) const {
  const Identity wanted = identify(name);
  // msvcp140_1.dll is no version of msvcp140.dll.
  if (wanted.role() == Role::VisualCpp || wanted.renamed || (wanted.number < 0 && wanted.role() != Role::TensorRt))
    return {};
  std::vector<std::string> files;
  std::set<std::string> seen;
  for (const std::string& path : with_stem(wanted.stem)) {
    const int number = identify(base_name(path)).number;
    const bool is_a_version = number >= 0 || (wanted.role() == Role::TensorRt && machine_.windows());
    // libonnxruntime.so.1.20.1 is another version of libonnxruntime.so.1.17.1.
    const bool differs = number != wanted.number || (!machine_.windows() && !base_name(path).starts_with(name) &&
                                                     !name.starts_with(base_name(path)));
    if (is_a_version && differs && !identify(base_name(path)).renamed &&
        seen.insert(machine_.disk.look(path).physical).second)
      files.push_back(path);
  }
  return files;
}

Version product_version(const Disk& disk, const std::string& path) {
  const Identity identity = identify(base_name(path));
  const std::string real_name = base_name(disk.look(path).physical);
  const size_t suffix = real_name.find(".so.");
  const Version of_file = suffix != real_name.npos ? Version::in(real_name.substr(suffix)) : disk.binary(path).version;
  const Version of_name{{static_cast<uint32_t>(identity.release)}, identity.release > 0 ? 1 : 0};
  if (identity.role() == Role::Driver)
    return suffix != real_name.npos ? (of_file.count > 1 ? of_file : Version()) : driver_version_of(of_file);
  if (identity.role() != Role::Cuda) return of_file.known() ? of_file.first(3) : of_name;

  for (const std::string& name : split(lower_case(folder_of(disk.look(path).physical)), "/")) {
    const Version version = Version::in(name).first(2);
    if (matches(name, "v##.#*|cuda-##.#*") && (!of_name.known() || version.first(1) == of_name)) return version;
  }
  if (identity.stem != "cudart" || of_file.count < 3) return of_name;
  // On Windows, the file version encodes the release. For CUDA 12.2 it is 6.14.11.12020.
  return suffix != real_name.npos    ? of_file.first(2)
         : of_file.numbers[3] < 9000 ? of_name
                                     : Version{{of_file.numbers[3] / 1000, of_file.numbers[3] % 1000 / 10}, 2};
}

}  // namespace loadstone::doctor
