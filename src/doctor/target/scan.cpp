#include "doctor/target/scan.h"

#include <set>

#include "base/strings.h"
#include "base/utf8.h"
#include "doctor/machine/paths.h"

namespace loadstone::doctor {
namespace {

// Nearly all the files of a large environment match these patterns. Skipping them by name saves a system call for each.
constexpr std::string_view kNeverBinary =
    "*.py|*.pyc|*.pyi|*.h|*.hpp|*.cuh|*.c|*.cpp|*.ts|*.map|*.md|*.txt|*.html|*.png|*.pdb|*.lib|*.a|"
    "__pycache__|.git|*.loadstone-*";

}  // namespace

Scan scan_folder(const Disk& disk, const std::string& folder, int most_names) {
  Scan scan{.folder = folder};
  const std::string top = disk.real_path(folder);
  std::vector<std::string> folders{folder};
  std::set<std::string> seen{top};
  for (size_t next = 0; next < folders.size(); ++next) {
    const std::string current = folders[next];
    if (!disk.can_list(current)) scan.unreadable_folders.push_back(current);
    for (const std::string& name : disk.names_in(current)) {
      if (--most_names < 0) {
        scan.complete = false;
        return scan;
      }
      if (name == kUndoRecordName) scan.changed_folders.push_back(current);
      if (matches(lower_case(name), kNeverBinary)) continue;
      const Disk::Entry& entry = disk.look(current, name);
      if (entry.kind == Disk::Kind::File) {
        const bool is_model = matches(lower_case(name), "*.onnx|*.ort");
        (is_model ? scan.models : has_library_name(name) ? scan.libraries : scan.others).push_back(entry.path);
      }
      if (entry.kind != Disk::Kind::Folder) continue;
      // A link to a parent folder is not followed, since it would add everything beside the target.
      const std::string real = disk.real_path(entry.path);
      if (!is_within(top, real) && seen.insert(real).second) folders.push_back(entry.path);
    }
  }
  return scan;
}

}  // namespace loadstone::doctor
