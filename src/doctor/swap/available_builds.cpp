#include "doctor/swap/available_builds.h"

#include "base/format.h"
#include "base/platform/files.h"
#include "base/strings.h"
#include "doctor/machine/paths.h"
#include "doctor/target/scan.h"
#include "doctor/vendors/products.h"

namespace loadstone::doctor {

std::string platform_name(Format format, Architecture architecture, CLibrary library) {
  const char* system = format == Format::Pe         ? "windows"
                       : format == Format::MachO    ? "macos"
                       : library == CLibrary::Glibc ? "linux"
                                                    : "linux-musl";
  return message("{}-{}", system, architecture_name(architecture));
}

std::string platform_of(const Binary& library) {
  if (library.format == Format::None || library.architecture == Architecture::Unknown) return "";
  const auto imports = [&](std::string_view pattern) {
    return std::ranges::any_of(library.imports, [&](const Import& import) { return matches(import.library, pattern); });
  };
  if (library.format == Format::Elf && imports("liblog.so|libandroid.so"))
    return "android-" + architecture_name(library.architecture);
  return platform_name(library.format, library.architecture,
                       imports("libc.so|libc.musl-*") ? CLibrary::Musl : CLibrary::Glibc);
}

bool is_released_platform(const std::string& platform) {
  return matches(platform, "linux-x64|linux-musl-x64|linux-arm64|windows-x64|windows-x86|windows-arm64|macos-arm64");
}

AvailableBuilds find_builds(const std::string& folder) {
  const Disk disk(platform::this_system(), "", true);
  AvailableBuilds builds{.command = absolute_path(platform::text_of_path(platform::own_program()))};
  const auto take = [&](const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      if (role_of(file) != Role::Ort || !has_library_name(file)) continue;
      const Binary& binary = disk.binary(file);
      if (binary.sound() && is_loadstone(binary))
        builds.libraries.try_emplace(platform_of(binary), disk.real_path(file));
    }
  };
  const auto take_packages = [&](const std::string& top, std::initializer_list<std::string_view> places) {
    for (const std::string_view place : places) {
      for (const std::string& file : disk.match(top, message("{}loadstone/_native.*", place))) {
        if (disk.binary(file).sound()) builds.python_extensions.push_back(file);
      }
    }
  };
  if (!folder.empty()) {
    if (!disk.is_folder(absolute_path(folder))) fail_argument("--from {} is not a folder.", in_quotes(folder));
    take(scan_folder(disk, absolute_path(folder)).libraries);
    if (builds.libraries.empty())
      fail_argument("--from {} holds no library of Loadstone's. Name a folder with an unpacked archive or wheel.",
                    in_quotes(folder));
    take_packages(absolute_path(folder), {"", "*/"});
  }
  // A release archive has the libraries beside the command. An installation or a wheel has them in lib/loadstone.
  const std::string own = folder_of(builds.command);
  for (const std::string& place : {own, join_path(folder_of(own), "lib/loadstone")}) {
    take(disk.match(place, "*onnxruntime.*"));
    take(disk.match(place, "windows-*/onnxruntime.dll"));
  }
  // These are the folders where pip's installation schemes, and our own build, put the package.
  take_packages(folder_of(own), {"lib/python3*/*-packages/", "Lib/site-packages/", "site-packages/", "", "python/"});
  return builds;
}

}  // namespace loadstone::doctor
