#include "doctor/swap/supply.h"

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

Supply find_supply(const std::string& folder) {
  const Disk disk(platform::this_system(), "", true);
  Supply supply{.command = absolute_path(platform::text_of_path(platform::own_program()))};
  const auto take = [&](const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      if (role_of(file) != Role::Ort || !has_library_name(file)) continue;
      const Binary& binary = disk.binary(file);
      if (binary.sound() && is_loadstone(binary))
        supply.libraries.try_emplace(platform_of(binary), disk.real_path(file));
    }
  };
  const auto take_packages = [&](const std::string& top, std::initializer_list<std::string_view> places) {
    for (const std::string_view place : places) {
      for (const std::string& file : disk.match(top, message("{}loadstone/_native.*", place))) {
        if (disk.binary(file).sound()) supply.python_extensions.push_back(file);
      }
    }
  };
  if (!folder.empty()) {
    if (!disk.is_folder(absolute_path(folder))) fail_argument("--from {} is not a folder.", in_quotes(folder));
    take(scan_folder(disk, absolute_path(folder)).libraries);
    if (supply.libraries.empty())
      fail_argument("--from {} holds no library of Loadstone's. Name a folder with an unpacked archive or wheel.",
                    in_quotes(folder));
    take_packages(absolute_path(folder), {"", "*/"});
  }
  // An archive has them beside the command, and an installation or a wheel in lib/loadstone.
  const std::string own = folder_of(supply.command);
  for (const std::string& place : {own, join_path(folder_of(own), "lib/loadstone")}) {
    take(disk.match(place, "*onnxruntime.*"));
    take(disk.match(place, "windows-*/onnxruntime.dll"));
  }
  // Where pip puts the package, in each of its schemes, and where our build does.
  take_packages(folder_of(own), {"lib/python3*/*-packages/", "Lib/site-packages/", "site-packages/", "", "python/"});
  return supply;
}

}  // namespace loadstone::doctor
