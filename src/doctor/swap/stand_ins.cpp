#include "doctor/swap/stand_ins.h"

#include "base/format.h"
#include "base/ort_release.h"
#include "base/strings.h"
#include "doctor/machine/file_digest.h"
#include "doctor/machine/paths.h"
#include "doctor/repair/step_content.h"
#include "doctor/swap/requirements.h"

namespace loadstone::doctor {
namespace {

// The stand-in is a module rather than a package. If pip installs Microsoft's package again, the two then share no
// file, and Python imports Microsoft's.
constexpr std::string_view kStandInModule =
    R"("""This is Loadstone, not Microsoft's ONNX Runtime. `loadstone swap --undo` takes it away."""

from typing import TYPE_CHECKING

import loadstone

if TYPE_CHECKING:
    from loadstone import *

loadstone.replace_onnxruntime()
)";

// Adds the distribution's description to `files`, and a RECORD of them all.
void describe_stand_in(const Disk& disk, const std::string& packages, const Distribution& stand_in,
                       std::string_view requirement, std::vector<Step>& files) {
  const auto add = [&](std::string_view name, std::string content) {
    files.push_back({join_path(stand_in.info_folder, name), "", std::move(content)});
  };
  add("INSTALLER", "loadstone\n");
  add("WHEEL", "Wheel-Version: 1.0\nGenerator: loadstone\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
  add("METADATA", message("Metadata-Version: 2.1\nName: {}\nVersion: {}\n"
                          "Summary: Loadstone, in place of ONNX Runtime. This is not Microsoft's package.\n"
                          "Requires-Dist: {}\n\n`loadstone swap` installed this, and its --undo takes it away.\n",
                          stand_in.spelled_name(), stand_in.version, requirement));
  std::string record;
  for (const Step& file : files) {
    record += message("{},{},{}\n", file.path.substr(packages.size() + 1), record_hash(content_digest(disk, file)),
                      content_size(disk, file));
  }
  add("RECORD", message("{}{}/RECORD,,\n", record, last_name(stand_in.info_folder)));
}

}  // namespace

Distribution stand_in_for(const Disk& disk, const std::string& packages, const Distribution& installed) {
  const Version ours = Version::in(kOrtRelease);
  const Version theirs = Version::in(installed.version);
  // Ignore a specifier that the installed release does not satisfy either. It is for another Python, or was already
  // violated.
  const auto holds_back = [&](const std::string& specifier) {
    return satisfies(theirs, specifier) && !satisfies(ours, specifier);
  };
  const bool keeps_version =
      theirs.known() &&
      (theirs >= ours || std::ranges::any_of(specifiers_for(disk, packages, installed.name), holds_back));
  const std::string version =
      message("{}{}", keeps_version ? installed.version.substr(0, installed.version.find('+')) : kOrtRelease,
              Distribution::kStandInLabel);
  return {installed.name, version, join_path(packages, message("{}-{}.dist-info", installed.name, version))};
}

std::vector<Step> stand_in_files(const Disk& disk, const std::string& packages,
                                 const std::vector<Distribution>& stand_ins, std::vector<Step> copies) {
  std::vector<Step> files = std::move(copies);
  const bool has_copy = !files.empty();
  // A .pth file puts the copy after site-packages on sys.path, so a Loadstone that is installed later takes precedence.
  if (has_copy)
    files.push_back({join_path(packages, message("{}.pth", kCopyFolderName)), "", message("{}\n", kCopyFolderName)});
  files.push_back({join_path(packages, "onnxruntime.py"), "", std::string(kStandInModule)});
  describe_stand_in(disk, packages, stand_ins.front(), has_copy ? "numpy" : "loadstone", files);
  for (const Distribution& other : std::span(stand_ins).subspan(1)) {
    std::vector<Step> its_files;
    describe_stand_in(disk, packages, other, "onnxruntime", its_files);
    files.insert(files.end(), its_files.begin(), its_files.end());
  }
  return files;
}

}  // namespace loadstone::doctor
