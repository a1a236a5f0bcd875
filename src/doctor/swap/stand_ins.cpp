#include "doctor/swap/stand_ins.h"

#include "base/format.h"
#include "base/ort_release.h"
#include "base/strings.h"
#include "doctor/machine/file_digest.h"
#include "doctor/machine/paths.h"
#include "doctor/repair/changes.h"
#include "doctor/repair/step_content.h"
#include "doctor/swap/requirements.h"

namespace loadstone::doctor {
namespace {

constexpr std::string_view kStandInModule =
    R"("""This is Loadstone, not Microsoft's ONNX Runtime. `loadstone swap --undo` takes it away."""

from typing import TYPE_CHECKING

import loadstone

if TYPE_CHECKING:
    from loadstone import *

is_loadstone = True
loadstone.replace_onnxruntime()
)";

// The lines of a RECORD, by their first field.
class RecordLines {
 public:
  RecordLines(const Disk& disk, const std::string& packages) : disk_(disk), packages_(packages) {}

  void add(const std::string& path, std::string_view hash_and_size = ",") {
    std::string field = path.substr(packages_.size() + 1);
    if (field.find_first_of(",\"") != field.npos) field = message("\"{}\"", replace_all(field, "\"", "\"\""));
    lines_[field] = hash_and_size;
  }

  // Those of an installed distribution whose files are there, and stay as they are.
  void inherit(const Distribution& installed, const std::vector<Step>& steps) {
    for (const std::string& line : disk_.read_lines(join_path(installed.info_folder, "RECORD"))) {
      const size_t end = line.rfind(',', line.rfind(',') - 1);
      if (end == line.npos) continue;
      const std::string path = normal_path(join_path(packages_, trim(line.substr(0, end), "\"")));
      if (disk_.is_file(path) &&
          std::ranges::none_of(steps, [&](const Step& step) { return is_within(path, step.path); }))
        lines_[line.substr(0, end)] = trim(line.substr(end + 1));
    }
  }

  void add_set_aside(const std::string& path) { add_moved(path, path + free_aside_suffix(path)); }

  std::string text() const {
    std::string text;
    for (const auto& [path, rest] : lines_) text += message("{},{}\n", path, rest);
    return text;
  }

 private:
  void add_moved(const std::string& from, const std::string& to) {
    if (disk_.is_file(from)) add(to);
    for (const std::string& name : disk_.names_in(from)) add_moved(join_path(from, name), join_path(to, name));
  }

  const Disk& disk_;
  const std::string& packages_;
  std::map<std::string, std::string> lines_;
};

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

Step stand_in_module(const std::string& packages) {
  return {join_path(packages, "onnxruntime/__init__.py"), "", std::string(kStandInModule)};
}

std::vector<Step> stand_in_description(const Distribution& stand_in, std::string_view requirement) {
  const auto file = [&](std::string_view name, std::string content) {
    return Step{join_path(stand_in.info_folder, name), "", std::move(content)};
  };
  return {
      file("INSTALLER", "loadstone\n"),
      file("WHEEL", "Wheel-Version: 1.0\nGenerator: loadstone\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
      file("METADATA", message("Metadata-Version: 2.1\nName: {}\nVersion: {}\n"
                               "Summary: Loadstone, in place of ONNX Runtime. This is not Microsoft's package.\n"
                               "Requires-Dist: {}\n\n`loadstone swap` installed this, and its --undo takes it away.\n",
                               stand_in.spelled_name(), stand_in.version, requirement))};
}

Step stand_in_record(const Disk& disk, const std::string& packages, const Distribution& stand_in,
                     const std::vector<Step>& files, const std::vector<Distribution>& installed,
                     const std::vector<Step>& steps) {
  const std::string path = join_path(stand_in.info_folder, "RECORD");
  RecordLines lines(disk, packages);
  for (const Distribution& other : installed) lines.inherit(other, steps);
  for (const Step& step : steps) {
    const auto holds_it = [&](const Step& other) { return is_within(folder_of(step.path), other.path); };
    if (std::ranges::none_of(steps, holds_it)) lines.add_set_aside(step.path);
  }
  if (!steps.empty()) lines.add_set_aside(path);
  for (const Step& file : files)
    lines.add(file.path, message("{},{}", record_hash(content_digest(disk, file)), content_size(disk, file)));
  lines.add(path);
  return {path, "", lines.text()};
}

}  // namespace loadstone::doctor
