// A jar has a build for each system and C library, and unpacks the one that fits.
#include <functional>

#include "base/format.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/target/application.h"

namespace loadstone::doctor {

std::vector<std::string> jni_libraries_in_jars(const Machine& machine, Application& application) {
  const Disk& disk = machine.disk;
  const Architecture architecture = application.host.architecture;
  const bool musl = machine.system == System::Linux && machine.linux_loader(architecture).library == CLibrary::Musl;
  const auto is_named = [](const std::string& file, std::string_view pattern) {
    return matches(lower_case(file.substr(file.rfind(".jar!"))), pattern);
  };
  const auto is_for_musl = [&](const std::string& file) { return is_named(file, "*musl*|*alpine*"); };
  const auto fits = [&](const std::string& file) {
    const Binary& binary = disk.binary(file);
    return binary.format == machine.binary_format() && binary.fits(architecture) && !binary.for_another_unix &&
           is_jni_library(binary) && !is_named(file, "*android*|*bsd*|*sunos*|*solaris*|*dragonfly*|*harmony*") &&
           (musl || !is_for_musl(file));
  };
  std::vector<std::string> libraries;
  for (const std::string& jar : application.file.empty() ? application.scan.others : std::vector{application.file}) {
    std::vector<std::string> files;
    try {
      if (jar.ends_with(".jar")) files = disk.libraries_in_jar(jar);
    } catch (const Error&) {
      application.notes.push_back(
          message("{} is damaged or too large, so its libraries were not checked.", disk.spell(jar)));
    }
    std::erase_if(files, std::not_fn(fits));
    if (std::ranges::any_of(files, is_for_musl)) std::erase_if(files, std::not_fn(is_for_musl));
    libraries.insert(libraries.end(), files.begin(), files.end());
  }
  return libraries;
}

}  // namespace loadstone::doctor
