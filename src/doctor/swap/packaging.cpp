#include "doctor/swap/packaging.h"

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

struct Signature {
  std::string_view file;
  std::string_view consequence;
};

constexpr std::string_view kWindowsConsequence =
    "Windows checks every file of a package against its signature, and would not start the application. Add the NuGet "
    "package Loadstone.Native to its project, or swap in the build's output before it is packaged";

constexpr Signature kSignatures[] = {
    {"AppxSignature.p7x", kWindowsConsequence},
    {".signature.p7s",
     "It is a package in NuGet's cache, which every project on this machine shares. Add the package Loadstone.Native "
     "to the project instead"},
    {"Contents/_CodeSignature/CodeResources",
     "macOS checks every file of a bundle against its signature, and would call the application damaged. Swap before "
     "the bundle is signed"},
};

}  // namespace

void refuse_signed_package(const Machine& machine, const std::string& path) {
  const Disk& disk = machine.disk;
  const auto refuse = [&](const std::string& package, std::string_view consequence) {
    fail_argument("{} is a signed package, so nothing was changed. {}.", in_quotes(disk.spell(package)), consequence);
  };
  if (disk.is_file(path) && matches(lower_case(path), "*.msix|*.appx|*.msixbundle|*.appxbundle"))
    refuse(path, kWindowsConsequence);
  for (std::string folder = disk.real_path(path); folder != folder_of(folder); folder = folder_of(folder)) {
    for (const Signature& signature : kSignatures) {
      if (disk.is_file(join_path(folder, signature.file))) refuse(folder, signature.consequence);
    }
  }
}

std::string project_that_builds(const Disk& disk, const std::string& folder) {
  // As deep as bin/x64/Release/net8.0/publish/runtimes/win-x64/native.
  constexpr int kDeepestOutput = 8;
  std::string output = folder;
  for (int depth = 0; depth < kDeepestOutput; ++depth, output = folder_of(output)) {
    if (lower_case(last_name(output)) != "bin") continue;
    for (const std::string& file : disk.match(folder_of(output), "*proj")) {
      if (matches(lower_case(file), "*.csproj|*.vbproj|*.fsproj")) return file;
    }
  }
  return "";
}

}  // namespace loadstone::doctor
