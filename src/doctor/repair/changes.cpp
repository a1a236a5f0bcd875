#include "doctor/repair/changes.h"

#include "base/format.h"
#include "base/platform/files.h"
#include "base/strings.h"
#include "doctor/machine/file_digest.h"
#include "doctor/machine/paths.h"
#include "doctor/repair/python_undo.h"
#include "doctor/repair/signed_copy.h"
#include "doctor/repair/step_content.h"
#include "doctor/repair/undo_record.h"
#include "doctor/target/scan.h"

namespace loadstone::doctor {
namespace {

namespace fs = std::filesystem;
using platform::system_path_from_text;

constexpr std::string_view kAsideSuffix = ".loadstone-aside";
constexpr auto kLibraryPermissions = static_cast<fs::perms>(0755);

// Returns whether anything has this name, even a broken symbolic link.
bool is_taken(const std::string& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(system_path_from_text(path), error));
}

fs::path part_of(const std::string& path) { return system_path_from_text(path + ".loadstone-part"); }

// On a read-only disk, removing fails even for a file that is not there.
void remove_part_of(const std::string& path) {
  if (is_taken(platform::text_of_path(part_of(path)))) fs::remove(part_of(path));
}

[[noreturn]] void fail_on_file(const Machine& machine, const fs::filesystem_error& error, std::string_view state) {
  const fs::path& path = error.path2().empty() ? error.path1() : error.path2();
  fail_argument("{} cannot be written: {}. {}",
                in_quotes(machine.disk.spell(absolute_path(platform::text_of_path(path)))), error.code().message(),
                state);
}

// The latest of these changes that sets aside a folder above the path. Null if there is none.
const Change* change_of_folder_above(const std::string& path, std::span<const Change> changes) {
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (!change->aside.empty() && is_within(folder_of(path), change->path)) return &*change;
  }
  return nullptr;
}

// Whether a change has nothing to undo, since its original is not aside: it was cut short or undone, or pip has
// uninstalled the package. A file that was added to a new folder goes with the change to that folder.
bool is_spent(std::span<const Change> changes, size_t index) {
  const Change* decisive = !changes[index].aside.empty()
                               ? &changes[index]
                               : change_of_folder_above(changes[index].path, changes.first(index));
  return decisive != nullptr && !is_taken(decisive->aside);
}

void remove_parts_of(const Change& change) {
  remove_part_of(change.path);
  if (!change.aside.empty()) remove_part_of(change.aside);
}

// The names of their backups are then free for new ones.
UndoRecord without_spent_changes(UndoRecord record) {
  for (size_t index = record.changes.size(); index-- > 0;) {
    if (!is_spent(record.changes, index)) continue;
    remove_parts_of(record.changes[index]);
    record.changes.erase(record.changes.begin() + static_cast<ptrdiff_t>(index));
  }
  return record;
}

// The changes from `first` on have not been made yet.
void add_change(const Disk& disk, const Step& step, UndoRecord& record, size_t first) {
  // Only the folder is resolved. If the file is a symbolic link, the link itself is backed up, not its target.
  const std::string folder = disk.real_path(folder_of(step.path));
  const std::string spelled = disk.look(step.path).path;
  Change change{join_path(folder, last_name(spelled))};
  if (is_taken(change.path) && change_of_folder_above(change.path, std::span(record.changes).subspan(first)) == nullptr)
    change.aside = change.path + free_aside_suffix(change.path);
  if (platform::is_locked(system_path_from_text(change.path))) {
    fail_argument("{} is in use. Close the programs that have loaded it, and try again. Nothing was changed.",
                  in_quotes(disk.spell(change.path)));
  }
  change.sha256 = hexadecimal(content_digest(disk, step));
  if (change.sha256.empty() && !step.source.empty())
    fail_argument("{} cannot be read. Nothing was changed.", in_quotes(disk.spell(step.source)));
  std::vector<std::string> missing;
  for (std::string path = folder; !is_taken(path) && path != folder_of(path); path = folder_of(path)) {
    missing.insert(missing.begin(), path);
  }
  for (const std::string& path : missing) add_once(record.folders, path);
  record.changes.push_back(std::move(change));
}

void write_part(const Disk& disk, const Step& step, const Change& change) {
  const fs::path source = system_path_from_text(disk.look(step.source).physical);
  fs::create_directories(system_path_from_text(folder_of(change.path)));
  remove_part_of(change.path);
  if (step.content.empty()) {
    fs::copy_file(source, part_of(change.path));
    platform::flush_to_disk(part_of(change.path));
  } else {
    platform::write_to_disk(part_of(change.path), step.content);
    if (!step.source.empty()) fs::permissions(part_of(change.path), kLibraryPermissions);
  }
}

// Gives the original file its backup name. Where possible it also keeps its first name, so that a rename can then
// replace it atomically.
void set_aside(const Change& change) {
  const fs::path original = system_path_from_text(change.path);
  const fs::path aside = system_path_from_text(change.aside);
  const fs::file_status status = fs::symlink_status(original);
  // On Windows, a rename cannot replace a read-only file.
  const bool in_the_way =
      platform::this_system() == System::Windows && (status.permissions() & fs::perms::owner_write) == fs::perms::none;
  if (change.sha256.empty() || in_the_way || fs::is_directory(status)) return fs::rename(original, aside);
  if (fs::is_symlink(status)) return fs::copy_symlink(original, aside);
  std::error_code no_links_here;
  fs::create_hard_link(original, aside, no_links_here);
  if (!no_links_here) return;
  fs::copy_file(original, part_of(change.aside), fs::copy_options::overwrite_existing);
  fs::last_write_time(part_of(change.aside), fs::last_write_time(original));
  platform::flush_to_disk(part_of(change.aside));
  fs::rename(part_of(change.aside), aside);
}

bool are_alike(const std::string& a, const std::string& b) {
  std::error_code no_link;
  const fs::path target = fs::read_symlink(system_path_from_text(a), no_link);
  if (target != fs::read_symlink(system_path_from_text(b), no_link)) return false;
  const std::string digest = target.empty() ? file_digest(a) : "";
  return !target.empty() || (!digest.empty() && digest == file_digest(b));
}

bool is_folder_without_files(const fs::path& path) {
  const auto is_folder = [](const fs::directory_entry& entry) { return fs::is_directory(entry.symlink_status()); };
  return fs::is_directory(fs::symlink_status(path)) &&
         std::all_of(fs::recursive_directory_iterator(path), {}, is_folder);
}

// Returns false, and leaves the file alone, if it is no longer the one that we put there.
bool undo_change(const Change& change, Undone& undone) {
  const fs::path path = system_path_from_text(change.path);
  if (!change.aside.empty()) {
    // The change was cut short, or a build has put the same file back.
    if (are_alike(change.path, change.aside)) return fs::remove(system_path_from_text(change.aside));
    // What was added to the folder is gone by now, and Python writes bytecode anew.
    if (is_folder_without_files(path) || is_bytecode(change.path)) fs::remove_all(path);
  }
  const bool present = is_taken(change.path);
  if (present && !is_copy_with_digest(change.path, change.sha256)) return false;
  remove_bytecode_of(change.path);
  if (change.aside.empty()) {
    if (present && fs::remove(path)) undone.removed.push_back(change.path);
    return true;
  }
  if (fs::is_directory(fs::symlink_status(system_path_from_text(change.aside)))) fs::remove(path);
  fs::rename(system_path_from_text(change.aside), path);
  undone.restored.push_back(change.path);
  return true;
}

// Undoes changes, newest first, until only the changes and folders in `kept` remain.
Undone undo_down_to(const std::string& folder, UndoRecord record, const UndoRecord& kept) {
  Undone undone;
  for (size_t index = record.changes.size(); index-- > kept.changes.size();) {
    const Change& change = record.changes[index];
    remove_parts_of(change);
    const bool spent = is_spent(record.changes, index);
    if (!spent && belongs_to_changed_package(change.path, undone.changed_since) && !change.aside.empty()) continue;
    if (has(undone.changed_since, change.path) || (!spent && !undo_change(change, undone))) {
      add_once(undone.changed_since, change.path);
      continue;
    }
    // An earlier change to the same file must never be taken for this one's.
    const bool repeated = std::ranges::count(record.changes, change.path, &Change::path) > 1;
    record.changes.erase(record.changes.begin() + static_cast<ptrdiff_t>(index));
    if (repeated) write_undo_record(folder, record);
  }
  for (size_t index = record.folders.size(); index-- > kept.folders.size();) {
    std::error_code not_empty;
    const fs::path made = system_path_from_text(record.folders[index]);
    if (fs::is_directory(fs::symlink_status(made, not_empty))) fs::remove(made, not_empty);
  }
  if (undone.changed_since.empty()) record.folders = kept.folders;
  write_undo_record(folder, record);
  return undone;
}

UndoRecord read_checked_record(const Machine& machine, const std::string& home) {
  UndoRecord record = read_undo_record(home);
  for (const Change& change : record.changes) {
    const bool beside = change.aside.empty() || (change.aside.starts_with(change.path + std::string(kAsideSuffix)) &&
                                                 folder_of(change.aside) == folder_of(change.path));
    if (beside && !machine.protects(change.path)) continue;
    fail_argument("{} has a change to {} that Loadstone would not have made. Nothing was changed.",
                  in_quotes(machine.disk.spell(undo_record_path(home))), in_quotes(machine.disk.spell(change.path)));
  }
  return record;
}

Undone undo_record_in(const Machine& machine, const std::string& home) {
  try {
    return undo_down_to(home, read_checked_record(machine, home), {});
  } catch (const fs::filesystem_error& error) {
    fail_on_file(machine, error, "Close the programs that use it, and run --undo again.");
  }
}

}  // namespace

std::string free_aside_suffix(const std::string& path) {
  std::string suffix(kAsideSuffix);
  for (int number = 2; is_taken(path + suffix); ++number) suffix = message("{}{}", kAsideSuffix, number);
  return suffix;
}

void apply_steps(const Machine& machine, const std::string& folder, const std::vector<Step>& steps,
                 const std::function<void()>& check) {
  const std::string home = machine.disk.real_path(folder);
  const UndoRecord before = without_spent_changes(read_checked_record(machine, home));
  UndoRecord record = before;
  for (const Step& step : steps) add_change(machine.disk, step, record, before.changes.size());
  const std::span<const Change> changes = std::span(record.changes).subspan(before.changes.size());
  try {
    write_undo_record(home, record);
  } catch (const fs::filesystem_error& error) {
    fail_on_file(machine, error, "Nothing was changed.");
  }
  const auto take_back = [&] {
    try {
      undo_down_to(home, record, before);
    } catch (const fs::filesystem_error& error) {
      fail_on_file(machine, error, "--undo puts back what was changed.");
    }
  };
  try {
    // All the slow work that can fail comes before the first change that the application would see, but for the files
    // of a folder that is not there yet.
    const auto waits = [&](size_t i) { return change_of_folder_above(changes[i].path, changes.first(i)) != nullptr; };
    for (size_t i = 0; i < steps.size(); ++i) {
      if (!changes[i].sha256.empty() && !waits(i)) write_part(machine.disk, steps[i], changes[i]);
    }
    for (size_t i = 0; i < steps.size(); ++i) {
      if (!changes[i].aside.empty()) set_aside(changes[i]);
      if (changes[i].sha256.empty()) continue;
      if (waits(i)) write_part(machine.disk, steps[i], changes[i]);
      fs::rename(part_of(changes[i].path), system_path_from_text(changes[i].path));
    }
    if (check) check();
  } catch (const fs::filesystem_error& error) {
    take_back();
    fail_on_file(machine, error, "Nothing was changed.");
  } catch (const Error&) {
    take_back();
    throw;
  }
}

Undone undo_changes(const Machine& machine, const std::string& folder) {
  const Disk& disk = machine.disk;
  const std::string home = disk.real_path(folder);
  // A change whose target was a program has its undo record beside that program, which may be in a subfolder.
  std::vector<std::string> homes = {home};
  for (const std::string& below : scan_folder(disk, home).changed_folders) {
    if (is_within(disk.real_path(below), home)) add_once(homes, disk.real_path(below));
  }
  const bool has_record = homes.size() > 1 || is_taken(undo_record_path(home));
  Undone all;
  for (const std::string& place : homes) {
    const Undone undone = undo_record_in(machine, place);
    for (const auto list : {&Undone::restored, &Undone::removed, &Undone::changed_since})
      (all.*list).insert((all.*list).end(), (undone.*list).begin(), (undone.*list).end());
  }
  if (has_record) return all;
  std::string above = home;
  while (above != folder_of(above) && !is_taken(undo_record_path(above))) above = folder_of(above);
  fail_argument("there is nothing to undo in {}.{}", in_quotes(disk.spell(folder)),
                is_taken(undo_record_path(above))
                    ? message(" Changes are recorded in {}: name that folder.", in_quotes(disk.spell(above)))
                    : "");
}

}  // namespace loadstone::doctor
